"""Small servers that stand between a client and an emulator, on loopback."""

import json
import select
import socket
import socketserver
import threading
import time
import uuid
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlencode


def request(port, method, target, body=None, headers=None):
    """The status, headers and body of the answer."""
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        connection.request(method, target, body, headers or {})
        answer = connection.getresponse()
        return answer.status, {k.lower(): v for k, v in answer.getheaders()}, answer.read()


@contextmanager
def serving(answer, most_bytes=1 << 40):
    """Gives the port of a server that calls `answer`. For None, it hangs up.

    It reads at most `most_bytes` of a request's body.
    """

    class Handler(BaseHTTPRequestHandler):
        def relay(self):
            size = min(int(self.headers.get("content-length", 0)), most_bytes)
            body = self.rfile.read(size)
            if len(body) < size:  # the client gave up, and the emulator would wait for the rest
                return
            headers = {name.lower(): value for name, value in self.headers.items()}
            if reply := answer(self.command, self.path, body, headers):
                status, headers, body = reply
                with suppress(ConnectionError):
                    self.send_response_only(status)
                    for name, value in ({"content-length": len(body)} | headers).items():
                        if name not in ("transfer-encoding", "connection"):
                            self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write(body)

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


@contextmanager
def wire(port, is_cut=lambda: False, bytes_per_second=None):
    """Gives a port that leads to `port`, and hangs up on whoever speaks while `is_cut()`."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)) as far:
                other = {far: self.request, self.request: far}
                while True:
                    end = select.select(other, [], [])[0][0]
                    if not (data := end.recv(1 << 16)) or is_cut():
                        return
                    other[end].sendall(data)
                    time.sleep(len(data) / bytes_per_second if bytes_per_second else 0)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


class GcsUploads:
    """fake-gcs-server lacks the XML uploads that obstore sends, so these become JSON uploads."""

    def __init__(self, port):
        self.port, self.parts = port, {}

    def __call__(self, method, target, body, headers):
        path, _, query = target.partition("?")
        query = dict(parse_qsl(query, keep_blank_values=True))
        if "uploads" in query:
            upload = uuid.uuid4().hex
            self.parts[upload] = {}
            return 200, {}, f"<Result><UploadId>{upload}</UploadId></Result>".encode()
        if "partNumber" in query:
            self.parts[query["uploadId"]][int(query["partNumber"])] = body
            return 200, {"etag": query["partNumber"]}, b""
        if "uploadId" in query and method == "POST":
            parts = sorted(self.parts.pop(query["uploadId"]).items())
            status = self.upload(path, b"".join(part for _, part in parts), headers)
            return status, {}, b"<Result><ETag>whole</ETag></Result>"
        if method == "PUT":
            return self.upload(path, body, headers), {"etag": "whole"}, b""
        return request(
            self.port, method, target, body, headers | {"host": f"127.0.0.1:{self.port}"}
        )

    def upload(self, path, body, headers):
        _, bucket, name = unquote(path).split("/", 2)
        query = {"uploadType": "multipart", "name": name}
        if "x-goog-if-generation-match" in headers:
            query["ifGenerationMatch"] = headers["x-goog-if-generation-match"]
        edge = uuid.uuid4().hex
        start = f"--{edge}\r\n\r\n{json.dumps({'name': name})}\r\n--{edge}\r\n\r\n"
        body = start.encode() + body + f"\r\n--{edge}--".encode()
        target = f"/upload/storage/v1/b/{bucket}/o?{urlencode(query)}"
        kind = {"content-type": f"multipart/related; boundary={edge}"}
        return request(self.port, "POST", target, body, kind)[0]
