"""A real S3 server on loopback, behind a relay that slows its traffic down and counts it."""

import asyncio
import math
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import numpy as np

MINIO = Path(__file__).parent.parent / ".build" / "minio" / "bin" / "minio"
KEY, SECRET = "dummy-access-key", "dummy-secret-key"
_REQUEST = re.compile(rb"[A-Z]+ /\S* HTTP/1\.1\r\n")
_REQUESTS, _BYTES_DOWN = range(2)


class Link:
    """`options` are the `storage_options` that lead to the server."""

    def __init__(self, port: int, counts: Path) -> None:
        self._counts = np.memmap(counts, np.int64, "w+", shape=2)  # which the relay writes
        self.options: dict[str, Any] = {
            "access_key_id": KEY,
            "secret_access_key": SECRET,
            "region": "us-east-1",
            "endpoint": f"http://127.0.0.1:{port}",
            "client_options": {"allow_http": True},
        }

    @property
    def requests(self) -> int:
        return int(self._counts[_REQUESTS])

    @property
    def bytes_down(self) -> int:
        """All that the server has sent, HTTP headers included."""
        return int(self._counts[_BYTES_DOWN])


@contextmanager
def s3_server(
    bucket: str, bytes_per_second: float = math.inf, latency: float = 0
) -> Iterator[Link]:
    """Each direction is held to that speed, and each request waits `latency` seconds."""
    near, far = _free_port(), _free_port()
    variables = {"MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET}
    variables |= {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "buckets" / bucket).mkdir(parents=True)
        link = Link(near, folder / "counts")
        server = [MINIO, "server", "--address", f"127.0.0.1:{far}", folder / "buckets"]
        relay = [sys.executable, __file__, near, far, bytes_per_second, latency, folder / "counts"]
        for command in (server, relay):
            quiet = subprocess.DEVNULL
            process = subprocess.Popen(
                list(map(str, command)), env=os.environ | variables, stdout=quiet, stderr=quiet
            )
            stack.callback(process.wait)
            stack.callback(process.terminate)
        _wait_until_ready(near)
        yield link


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def _wait_until_ready(port: int) -> None:
    for _ in range(300):
        with suppress(OSError), closing(HTTPConnection("127.0.0.1", port, timeout=1)) as server:
            server.request("GET", "/minio/health/cluster")
            if server.getresponse().status == 200:
                return
        time.sleep(0.1)
    raise SystemExit("MinIO did not start.")


async def _relay(near: int, far: int, bytes_per_second: float, latency: float, counts: Any) -> None:
    busy_until = {"up": 0.0, "down": 0.0}  # all connections share the link

    async def carry(way: str, source: asyncio.StreamReader, target: asyncio.StreamWriter) -> None:
        with suppress(OSError):
            while block := await source.read(1 << 20):
                if way == "down":
                    counts[_BYTES_DOWN] += len(block)
                elif _REQUEST.match(block):
                    counts[_REQUESTS] += 1
                    await asyncio.sleep(latency)
                # Sleeping overshoots, so the link may make up for a few milliseconds.
                start = max(busy_until[way], time.monotonic() - 0.005)
                busy_until[way] = start + len(block) / bytes_per_second
                await asyncio.sleep(busy_until[way] - time.monotonic())
                target.write(block)
                await target.drain()
        target.close()

    async def connect(from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        with closing(to_client):
            from_server, to_server = await asyncio.open_connection("127.0.0.1", far, limit=1 << 20)
            await asyncio.gather(
                carry("up", from_client, to_server), carry("down", from_server, to_client)
            )

    server = await asyncio.start_server(connect, "127.0.0.1", near, limit=1 << 20)
    await server.serve_forever()


if __name__ == "__main__":
    near, far, speed, latency, counts = sys.argv[1:]
    shared = np.memmap(counts, np.int64, "r+")
    asyncio.run(_relay(int(near), int(far), float(speed), float(latency), shared))
