"""Real servers on loopback."""

import os
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress

from support.sides import ROOT

KEY, SECRET = "dummy-access-key", "dummy-secret-key"
MINIO = ROOT / ".build" / "minio" / "bin" / "minio"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_for(port):
    for _ in range(600):
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.1)
    raise TimeoutError(f"nothing listens on port {port}")


@contextmanager
def running(command, **variables):
    quiet = subprocess.DEVNULL
    process = subprocess.Popen(command, env=os.environ | variables, stdout=quiet, stderr=quiet)
    try:
        yield
    finally:
        process.terminate()
        process.wait()


class S3:
    """With keys given, no client asks a metadata service for any."""

    def __init__(self, port, bucket):
        import boto3

        self.url, self.endpoint = f"s3://{bucket}", f"http://127.0.0.1:{port}"
        self.bucket = bucket
        keys = {"aws_access_key_id": KEY, "aws_secret_access_key": SECRET}
        client = boto3.client("s3", "us-east-1", endpoint_url=self.endpoint, **keys)
        client.create_bucket(Bucket=bucket)
        self.options = {"access_key_id": KEY, "secret_access_key": SECRET, "region": "us-east-1"}
        self.options |= {"endpoint": self.endpoint, "client_options": {"allow_http": True}}
        self.options["metadata_endpoint"] = self.endpoint


@contextmanager
def moto():
    """Also counts the bytes that it serves, and ignores If-None-Match in folders named careless."""
    from moto.server import DomainDispatcherApplication, create_backend_app
    from werkzeug.serving import make_server

    app, lock, served = DomainDispatcherApplication(create_backend_app), threading.Lock(), []

    def watch(request, start_response):
        if "/careless/" in request["PATH_INFO"]:
            request.pop("HTTP_IF_NONE_MATCH", None)
        with lock:  # moto checks the condition and writes in two steps
            body = b"".join(app(request, start_response))
        served.append(len(body))
        return [body]

    server = make_server("127.0.0.1", 0, watch, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    s3 = S3(server.port, "moto")
    s3.served = served
    yield s3
    server.shutdown()


@contextmanager
def minio(folder):
    port = free_port()
    command = [MINIO, "server", "--address", f"127.0.0.1:{port}", folder]
    keys = {"MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET}
    with running(command, MINIO_UPDATE="off", MINIO_BROWSER="off", **keys):
        wait_for(port)
        yield S3(port, "second")


@contextmanager
def hdfs(folder):
    from support.sides import java

    class Hdfs:
        options = None

    command = [*java("hdfs", "Hdfs", "--add-opens=java.base/java.lang=ALL-UNNAMED"), folder]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd=folder
    ) as process:
        Hdfs.url = next(line for line in process.stdout if line.startswith("hdfs://")).strip()
        yield Hdfs
