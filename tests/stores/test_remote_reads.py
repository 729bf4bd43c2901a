"""What travels from an object store, counted by the server."""

import gc
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import ndbridge as nb
from ndbridge.stores import mirror
from support import relays, servers
from support.orders import order_from_the_specification

ROWS = 40_000
BYTES = ROWS * 2052


@pytest.fixture(scope="module")
def s3():
    with servers.moto() as server:
        wide = np.arange(ROWS * 512, dtype=np.float32).reshape(ROWS, 512)
        columns = {"wide": wide, "n": np.arange(ROWS, dtype=np.int32)}
        options = {"shard_bytes": 21 << 20, "compression": "none"}
        nb.write(columns, f"{server.url}/ds", storage_options=server.options, **options)
        yield server


def opened(s3, **options):
    s3.served.clear()
    return nb.open(f"{s3.url}/ds", storage_options=s3.options, **options)


def wait_until(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_only_the_columns_and_rows_asked_for_are_fetched(s3):
    assert opened(s3)["n"].tolist() == list(range(ROWS))
    assert sum(s3.served) < 300_000
    assert opened(s3).take([5, 30_000])["wide"][:, 0].tolist() == [5 * 512, 30_000 * 512]
    assert sum(s3.served) < 400_000


@pytest.fixture
def space(monkeypatch, request):
    """Gives the bytes of the cache's files. They have no name, and last while they are mapped."""
    files, real = [], mirror.map_growing_file

    def map_and_watch(descriptor, size):
        files.append(os.dup(descriptor))
        request.addfinalizer(partial(os.close, files[-1]))
        return real(descriptor, size)

    def measure():
        mapped = {int(line.split()[4]) for line in Path("/proc/self/maps").read_text().splitlines()}
        return sum(s.st_blocks * 512 for s in map(os.fstat, files) if s.st_ino in mapped)

    monkeypatch.setattr(mirror, "map_growing_file", map_and_watch)
    gc.disable()  # the bound must not wait for a collection
    request.addfinalizer(gc.enable)
    return measure


def test_a_shuffled_epoch_downloads_each_byte_about_once(s3, space):
    ds, rows = opened(s3, cache_bytes=10 << 20), []
    for batch in ds.batches(1000, seed=0, window=20_000, prefetch=0):
        assert np.array_equal(batch["wide"][:, 0], batch["n"].astype(np.float32) * 512)
        rows += batch["n"].tolist()
    assert sorted(rows) == list(range(ROWS))
    assert 1 <= sum(s3.served) / BYTES < 1.2
    del ds
    assert space() == 0


@pytest.mark.parametrize("cache_bytes", [0, 25 << 20])
def test_the_cache_holds_at_most_its_bound_and_a_window(s3, space, cache_bytes):
    batches = opened(s3, cache_bytes=cache_bytes).batches(2000, seed=0, window=10_000, prefetch=0)
    window = 10_000 * 2052 + 128 * (128 << 10)  # each of its 128 blocks is read in whole chunks
    assert cache_bytes / 2 <= max(space() for _ in batches) <= cache_bytes + window < BYTES
    assert sum(s3.served) < 1.6 * BYTES


def test_a_rank_fetches_only_its_share(s3):
    rows = []
    for rank in range(8):
        batches = opened(s3).batches(500, seed=0, rank=rank, world_size=8)
        rows += [n for batch in batches for n in batch["n"].tolist()]
        assert sum(s3.served) < 1.25 / 8 * BYTES
    assert sorted(rows) == list(range(ROWS))


def test_a_new_dataset_in_a_bucket_is_compressed_and_shared_out(s3):
    rng, url = np.random.default_rng(0), f"{s3.url}/default"
    columns = {"ids": rng.integers(0, 200, (300_000, 60)), "n": np.arange(300_000)}
    (shard, _) = nb.write(columns, url, storage_options=s3.options)._reader.reader.shards
    assert shard.bytes < shard.decoded_bytes / 7
    s3.served.clear()
    rank = nb.open(url, storage_options=s3.options).batches(999, seed=0, world_size=4)
    assert all(np.array_equal(batch["ids"], columns["ids"][batch["n"]]) for batch in rank)
    assert sum(s3.served) < 0.5 * columns["ids"].size
    for compression in ("none", None):
        options = {"mode": "overwrite", "compression": compression, "storage_options": s3.options}
        assert nb.write({"n": [1]}, url, **options)._reader.reader.manifest.compression == "none"


def test_a_bare_start_is_refused_where_a_default_changes_the_order(s3):
    options = {"seed": 0, "columns": ["n"], "start": 8, "world_size": 2}
    with pytest.raises(nb.Error, match="window=1048576, streams=1"):
        opened(s3).batches(4, **options)
    first = next(iter(opened(s3).batches(4, window=2**20, streams=1, **options)))
    assert first["n"].tolist() == order_from_the_specification(ROWS, 0, 0, 2**20)[8:12]


def test_a_shuffled_read_joins_near_ranges(s3):
    assert len(list(opened(s3).batches(1000, seed=0, window=10_000))) == 40
    assert len(s3.served) < 100  # for 512 blocks in each of two columns


def test_the_next_window_is_fetched_while_this_one_is_used(s3):
    batches = iter(opened(s3).batches(10, seed=0, streams=1, window=10_000))
    next(batches)
    wait_until(lambda: sum(s3.served) > BYTES / 2)
    batches.close()
    wait_until(lambda: not any(thread.name == "ndbridge" for thread in threading.enumerate()))
    assert sum(s3.served) < BYTES * 0.8


def test_threads_share_each_download(s3):
    ds = opened(s3)
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda _: ds["wide"][-1, 0], range(8))) == {(ROWS - 1) * 512}
    assert sum(s3.served) < 1.05 * BYTES


def size_of(folder):
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def reading(s3, port=None, **options):
    """Starts a process that checks a shuffled epoch."""
    options["storage_options"] = s3.options | {"endpoint": f"http://127.0.0.1:{port or s3.port}"}
    script = f"""if True:
        import ndbridge as nb, signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        for batch in nb.open("{s3.url}/ds", **{options!r}).batches(1000, seed=0):
            assert (batch["wide"][:, 0] == batch["n"] * 512.0).all()
    """
    return subprocess.Popen([sys.executable, "-c", script])


def test_processes_share_a_cache_that_outlives_them(s3, tmp_path):
    s3.served.clear()
    readers = [reading(s3, cache_dir=str(tmp_path)) for _ in range(3)]
    assert [reader.wait() for reader in readers] == [0, 0, 0]
    assert sum(s3.served) < 1.05 * BYTES
    assert opened(s3, cache_dir=tmp_path)["wide"][-1, 0] == (ROWS - 1) * 512
    assert sum(s3.served) < 100_000


def test_a_shared_cache_keeps_its_bound_and_mends_itself(s3, tmp_path):
    expected = opened(s3)["wide"]
    options = {"cache_dir": tmp_path, "cache_bytes": 30 << 20}
    assert np.array_equal(opened(s3, **options)["wide"], expected)
    assert 10 << 20 < size_of(tmp_path) <= 30 << 20
    for number, file in enumerate(path for path in tmp_path.rglob("*") if path.is_file()):
        file.write_bytes(bytes(file.stat().st_size // (1 + number % 2)))  # as a power cut would
    assert np.array_equal(opened(s3, verify=False, **options)["wide"], expected)
    assert size_of(tmp_path) <= 30 << 20


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_ends_a_download_and_leaves_nothing_in_the_way(s3, tmp_path, monkeypatch, stop):
    stalled, done = threading.Event(), threading.Event()

    def relay(method, target, body, headers):
        first, _, last = headers.get("range", "bytes=0-0")[6:].partition("-")
        if int(last) - int(first) < 1 << 20:
            return relays.request(s3.port, method, target, body, headers)
        stalled.set()
        done.wait()  # so the process ends only if it gives the download up

    (temporary := tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    with relays.serving(relay) as port:
        process = reading(s3, port, cache_dir=str(tmp_path / "cache"))
        try:
            assert stalled.wait(60)
            process.send_signal(stop)
            assert process.wait(25) == -stop
        finally:
            done.set()
            process.kill()
    assert not list(temporary.iterdir())
    assert opened(s3, cache_dir=tmp_path / "cache")[:]["n"].tolist() == list(range(ROWS))


def test_of_a_compressed_shard_only_the_chunks_asked_for_are_fetched(s3):
    values = np.random.default_rng(0).integers(0, 200, (ROWS, 100))
    nb.write({"x": values}, f"{s3.url}/zstd", storage_options=s3.options, compression="zstd")
    s3.served.clear()
    ds = nb.open(f"{s3.url}/zstd", storage_options=s3.options)
    assert np.array_equal(ds.take([5, 30_000])["x"], values[[5, 30_000]])
    assert sum(s3.served) < 300_000  # of 4 MB


def test_what_fits_the_cache_is_not_fetched_again(s3):
    ds = opened(s3)
    ds["n"]
    s3.served.clear()
    assert ds[:]["n"][-1] == ROWS - 1
    s3.served.clear()
    assert len(list(ds.batches(10_000, seed=1))) == 4
    assert s3.served == []


def test_a_server_that_ignores_the_condition_is_refused(s3):
    url, options = f"{s3.url}/careless", {"storage_options": s3.options}
    with pytest.raises(nb.Error, match="single_writer=True"):
        nb.write({"n": [1]}, url, **options)
    assert nb.write({"n": [1]}, url, single_writer=True, **options)["n"].tolist() == [1]


@pytest.mark.parametrize(
    "url", ["s3://key:hunter2@bucket/x", "s3://key:hun/ter2@b/x", "abfs://c@account/x?sig=hunter2"]
)
def test_a_url_with_a_secret_is_refused_and_not_shown(url):
    with pytest.raises(nb.Error, match="no password or query") as caught:
        nb.open(url)
    assert "ter2" not in str(caught.value)


def test_mixes_groups_and_buckets_read_as_from_a_disk(s3, tmp_path):
    rows = np.arange(3000)
    columns = {"q": rows // 7, "h": nb.Ragged(np.cumsum([0, *rows % 9]), rows.repeat(rows % 9))}
    write = partial(nb.write, columns, shard_bytes=30_000, compression="zstd")

    def epochs(ds):
        mixed = nb.mix(ds.split([0.1, 0.9]), [0.5, 0.5])
        for source, more in (
            (mixed, {"streams": None}),
            (ds.groups("q"), {}),
            (ds, {"bucket_by": "h"}),
        ):
            more = {"streams": 2} | more  # which is the default only in a bucket
            batches = partial(source.batches, 50, seed=1, window=200, world_size=2, rank=1, **more)
            next(running := iter(batches()))
            yield list(batches(resume=running.checkpoint()))

    remote = epochs(write(f"{s3.url}/ranked", storage_options=s3.options))
    for found, expected in zip(remote, epochs(write(tmp_path)), strict=True):
        assert len(found) > 2 and nb.compare(found, expected).ok
