"""A real S3 server on loopback, behind a relay that holds each direction to one speed."""

import asyncio
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

MINIO = Path(__file__).parent.parent / ".build" / "minio" / "bin" / "minio"
KEY, SECRET = "dummy-access-key", "dummy-secret-key"
_REQUEST = re.compile(rb"[A-Z]+ /\S* HTTP/1\.1\r\n")


@contextmanager
def s3_server(
    bucket: str, bytes_per_second: float, counter: Path | str = os.devnull
) -> Iterator[dict[str, Any]]:
    """Gives the `storage_options` that lead to it. `counter` grows by a byte for each request."""
    near, far = _free_port(), _free_port()
    variables = {"MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET}
    variables |= {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        (Path(folder) / bucket).mkdir()
        server = [str(MINIO), "server", "--address", f"127.0.0.1:{far}", folder]
        relay = [sys.executable, __file__, str(near), str(far), str(bytes_per_second), str(counter)]
        for command in (server, relay):
            quiet = subprocess.DEVNULL
            process = subprocess.Popen(
                command, env=os.environ | variables, stdout=quiet, stderr=quiet
            )
            stack.callback(process.wait)
            stack.callback(process.terminate)
        yield {
            "access_key_id": KEY,
            "secret_access_key": SECRET,
            "region": "us-east-1",
            "endpoint": f"http://127.0.0.1:{near}",
            "client_options": {"allow_http": True},
        }


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


async def _relay(near: int, far: int, bytes_per_second: float, counter: int) -> None:
    busy_until = {"up": 0.0, "down": 0.0}  # all connections share the link

    async def carry(way: str, source: asyncio.StreamReader, target: asyncio.StreamWriter) -> None:
        with suppress(OSError):
            while block := await source.read(1 << 20):
                if way == "up" and _REQUEST.match(block):
                    os.write(counter, b".")
                # Sleeping overshoots, so the link may make up for a few milliseconds.
                start = max(busy_until[way], time.monotonic() - 0.005)
                busy_until[way] = start + len(block) / bytes_per_second
                await asyncio.sleep(busy_until[way] - time.monotonic())
                target.write(block)
                await target.drain()
        target.close()

    async def connect(from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        from_server, to_server = await asyncio.open_connection("127.0.0.1", far, limit=1 << 20)
        await asyncio.gather(
            carry("up", from_client, to_server), carry("down", from_server, to_client)
        )

    server = await asyncio.start_server(connect, "127.0.0.1", near, limit=1 << 20)
    await server.serve_forever()


if __name__ == "__main__":
    requests = os.open(sys.argv[4], os.O_WRONLY | os.O_APPEND)
    asyncio.run(_relay(int(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3]), requests))
