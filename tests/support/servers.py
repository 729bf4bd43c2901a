"""Real servers on loopback."""

import base64
import hmac
import json
import os
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from email.utils import formatdate
from urllib.parse import urlencode
from xml.etree import ElementTree

from support.relays import GcsUploads, request, serving
from support.sides import ROOT

KEY, SECRET = "dummy-access-key", "dummy-secret-key"
MINIO = ROOT / ".build" / "minio" / "bin" / "minio"
AZURITE = ROOT / ".build" / "azurite" / "node_modules" / ".bin" / "azurite-blob"
FAKE_GCS = ROOT / ".build" / "gcs" / "fake-gcs-server"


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
        self.bucket, self.port = bucket, port
        keys = {"aws_access_key_id": KEY, "aws_secret_access_key": SECRET}
        self.client = boto3.client("s3", "us-east-1", endpoint_url=self.endpoint, **keys)
        self.client.create_bucket(Bucket=bucket)
        self.options = {"access_key_id": KEY, "secret_access_key": SECRET, "region": "us-east-1"}
        self.options |= {"endpoint": self.endpoint, "client_options": {"allow_http": True}}
        self.options["metadata_endpoint"] = self.endpoint

    def names(self):
        """The keys in the bucket, as boto3 sees them."""
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=self.bucket)
        return [item["Key"] for page in pages for item in page.get("Contents", [])]


@contextmanager
def moto():
    """Also counts the bytes that it serves, and ignores If-None-Match in folders named careless."""
    from moto.server import DomainDispatcherApplication, create_backend_app
    from werkzeug.serving import make_server

    app, lock, served = DomainDispatcherApplication(create_backend_app), threading.Lock(), []

    def watch(environ, start_response):
        if "/careless/" in environ["PATH_INFO"]:
            environ.pop("HTTP_IF_NONE_MATCH", None)
        with lock:  # moto checks the condition and writes in two steps
            body = b"".join(app(environ, start_response))
        served.append(len(body))
        return [body]

    server = make_server("127.0.0.1", 0, watch, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    s3 = S3(server.port, "moto")
    s3.served = served
    yield s3
    request(server.port, "POST", "/moto-api/reset")  # its buckets belong to the process
    server.shutdown()


@contextmanager
def minio(folder):
    port = free_port()
    command = [MINIO, "server", "--address", f"127.0.0.1:{port}", folder]
    keys = {"MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET}
    with running(command, MINIO_UPDATE="off", MINIO_BROWSER="off", **keys):
        wait_for(port)
        for _ in range(600):  # it listens before it is ready
            if request(port, "GET", "/minio/health/cluster")[0] == 200:
                break
            time.sleep(0.1)
        yield S3(port, "second")


class Azure:
    account, key = "dummyaccount", base64.b64encode(SECRET.encode()).decode()
    url = f"abfss://box@{account}.dfs.core.windows.net"

    def __init__(self, port):
        self.port, self.endpoint = port, f"http://127.0.0.1:{port}/{self.account}"
        self.options = {"account_key": self.key, "endpoint": self.endpoint}
        self.options["client_options"] = {"allow_http": True}
        self._on_container("PUT", restype="container")

    def names(self):
        listing = self._on_container("GET", comp="list", restype="container")
        return [name.text for name in ElementTree.fromstring(listing).iter("Name")]

    def _on_container(self, method, **query):
        headers = {"x-ms-date": formatdate(usegmt=True), "x-ms-version": "2023-11-03"}
        lines = [method, *[""] * 11, *map(":".join, headers.items())]
        lines += [f"/{self.account}/{self.account}/box", *map(":".join, query.items())]
        signature = hmac.digest(SECRET.encode(), "\n".join(lines).encode(), "sha256")
        headers["Authorization"] = (
            f"SharedKey {self.account}:{base64.b64encode(signature).decode()}"
        )
        target = f"/{self.account}/box?{urlencode(query)}"
        status, _, body = request(self.port, method, target, headers=headers)
        assert status < 300, body
        return body


@contextmanager
def azurite(folder):
    port = free_port()
    command = [AZURITE, "--blobHost", "127.0.0.1", "--blobPort", str(port), "--location", folder]
    command += ["--disableTelemetry", "--skipApiVersionCheck", "--silent"]
    with running(command, AZURITE_ACCOUNTS=f"{Azure.account}:{Azure.key}"):
        wait_for(port)
        yield Azure(port)


class Gcs:
    url = "gs://box"

    def __init__(self, port, relay_port):
        self.port, self.endpoint = port, f"http://127.0.0.1:{relay_port}"
        account = {"gcs_base_url": self.endpoint, "disable_oauth": True}
        account |= {"client_email": "", "private_key": "", "private_key_id": ""}
        self.options = {"service_account_key": json.dumps(account)}
        self.options["client_options"] = {"allow_http": True}
        assert request(port, "POST", "/storage/v1/b", b'{"name": "box"}')[0] == 200

    def names(self):
        listing = json.loads(request(self.port, "GET", "/storage/v1/b/box/o")[2])
        return [item["name"] for item in listing["items"]]


@contextmanager
def fake_gcs(folder):
    port = free_port()
    command = [FAKE_GCS, "-scheme", "http", "-host", "127.0.0.1", "-port", str(port)]
    command += ["-backend", "memory", "-public-host", f"127.0.0.1:{port}", "-data", folder]
    with running(command), serving(GcsUploads(port)) as relay_port:
        wait_for(port)
        yield Gcs(port, relay_port)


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
