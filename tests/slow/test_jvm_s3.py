"""The module ndbridge-s3, with a heap of less than half the dataset. Every request has dummy keys,
a region and an endpoint on loopback.
"""

import os
import re
import threading
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import ndbridge as nb
from support import servers
from support.relays import request, serving
from support.sides import BucketSide

ROWS, ROW_BYTES = 16_384, 8192
SIZE = ROWS * ROW_BYTES
SMALL_SUM = sum(range(80_000))


class Trainer(BucketSide):
    def ask(self, do, path, *more, **arguments):
        self.s3.served.clear()
        url = path if "://" in path else f"{self.s3.url}/{path}"
        return super().ask(do, url, *more, **arguments)

    def cached_bytes(self):
        regions = Path(f"/proc/{self.process.pid}/smaps").read_text()
        pattern = rf"{re.escape(str(self.folder))}/ndbridge-\d+ \(deleted\).*?\nRss: +(\d+)"
        return 1024 * sum(map(int, re.findall(pattern, regions, re.DOTALL)))


@pytest.fixture(scope="module")
def s3():
    with servers.moto() as server:
        large = {"x": np.arange(ROWS, dtype="f8").repeat(ROW_BYTES // 8).reshape(ROWS, -1)}
        plain = {"shard_bytes": 4 << 20, "compression": "none"}
        for name, options in (("large", plain), ("packed", {})):
            nb.write(large, f"{server.url}/{name}", storage_options=server.options, **options)
        small = {"x": np.arange(80_000.0).reshape(-1, 100), "day": np.arange(800) // 100}
        for name, compression in (("small", "none"), ("a b#%20", "zstd")):
            options = {"compression": compression, "storage_options": server.options}
            nb.write(small, f"{server.url}/{name}", partition_by=["day"], **options)
        yield server


@pytest.fixture
def fresh(s3, tmp_path):
    side = Trainer(s3, tmp_path)
    yield side
    side.close()


@pytest.fixture(scope="module")
def trainer(s3, tmp_path_factory):
    side = Trainer(s3, tmp_path_factory.mktemp("cache"))
    yield side
    side.close()


@contextmanager
def relay(s3, change):
    """Gives a port on which `change` may alter each answer with bytes of a shard."""

    def answer(method, target, body, headers):
        reply = request(s3.port, method, target, body, headers)
        return change(*reply) if method == "GET" and "/shards/" in target else reply

    with serving(answer) as port:
        yield port


def test_a_window_larger_than_the_heap(trainer, s3):
    assert trainer.ask("sum", "large") == sum(range(ROWS)) * ROW_BYTES // 8
    assert sum(s3.served) < 1.01 * SIZE
    assert not [name for name in os.listdir(trainer.folder) if name.startswith("ndbridge")]


def test_a_compressed_window_larger_than_the_heap(fresh):
    assert fresh.ask("sum", "packed") == sum(range(ROWS)) * ROW_BYTES // 8


def test_compressed_partitions(trainer, s3):
    url = "s3a://moto//a b#%20/"
    assert trainer.ask("sum", url, filters=[["day", "=", 0]]) == sum(range(10_000))
    assert trainer.ask("verify", url)


def test_a_rank_fetches_only_its_share(trainer, s3):
    options = {"batch_size": 64, "seed": 7, "streams": 8, "rank": 3, "world_size": 8}
    batches = trainer.ask("batches", "large", **options)
    assert len({row for batch in batches for row in batch}) == ROWS // 8
    assert SIZE / 8 < sum(s3.served) < 1.25 * SIZE / 8


def test_the_cache_keeps_its_bound(fresh, s3):
    bound, window, seen = 40 << 20, 16 << 20, []

    def measure(*reply):
        seen.append(fresh.cached_bytes())
        return reply

    with relay(s3, measure) as port:
        fresh.ask("batches", "large", port, batch_size=64, streams=8, cache_bytes=bound)
    assert window < max(seen) < bound + window


def test_ranges_come_side_by_side(trainer, s3):
    all_eight = threading.Barrier(8, timeout=60)

    def hold(*reply):
        all_eight.wait()
        return reply

    with relay(s3, hold) as port:
        assert trainer.ask("sum", "small", port, {"retry_seconds": 0}) == SMALL_SUM


def test_the_next_window_comes_ahead(fresh, s3):
    sizes, enough = [], threading.Event()

    def count(status, headers, body):
        sizes.append(len(body))
        if sum(sizes) >= 2 * 16 << 20:  # stored order reads 16 MiB at a time
            enough.set()
        return status, headers, body

    with relay(s3, count) as port:
        fresh.ask("batches", "large", port, batch_size=1, limit=1)
        assert enough.wait(60)


def cut(status, headers, body):
    return status, headers, body[:-1]


def flipped(status, headers, body):
    return status, headers, bytes(b ^ 1 for b in body)


def busy(*reply):
    return 503, {}, b""


@pytest.mark.parametrize("fault", [cut, flipped, busy])
def test_a_fault_is_survived_once_and_reported_if_it_stays(trainer, s3, fault):
    faults = [fault]
    with relay(s3, lambda *reply: faults.pop()(*reply) if faults else reply) as port:
        assert trainer.ask("sum", "small", port, filters=[["day", "=", 0]]) == sum(range(10_000))
    error = nb.DamagedError if fault is flipped else nb.StoreError
    with relay(s3, fault) as port, pytest.raises(error, match="s3://moto/small/shards/"):
        trainer.ask("sum", "small", port, {"retry_seconds": 0})


@pytest.mark.parametrize(
    ("path", "storage", "message"),
    [
        ("absent", {}, "no dataset at s3://moto/absent"),
        ("s3://absent/small", {}, "NoSuchBucket"),
        (f"s3://key:{servers.SECRET}@moto/small", {}, "no password"),
        ("small", {"secret": servers.SECRET}, "no storage option 'secret'"),
        ("small", {"endpoint": f"http://key:{servers.SECRET}@127.0.0.1"}, "no password"),
        ("small", {"skip_signature": "true"}, "sends no keys"),
        ("small", {"retry_seconds": "soon"}, "a whole number"),
    ],
)
def test_refusals(trainer, path, storage, message):
    with pytest.raises(nb.Error, match=message) as refusal:
        trainer.ask("sum", path, storage=storage)
    assert servers.SECRET not in str(refusal.value)


def test_denied_access(trainer, s3):
    with relay(s3, lambda *_: (403, {}, b"")) as port, pytest.raises(PermissionError):
        trainer.ask("sum", "small", port)
