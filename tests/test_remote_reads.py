"""What travels from an object store, counted by the server."""

import gc
import os
import tempfile
from pathlib import Path

import numpy as np
import pytest

import ndbridge as nb
from ndbridge.stores import mirror
from support import servers

ROWS = 40_000


@pytest.fixture(scope="module")
def s3():
    with servers.moto() as server:
        wide = np.arange(ROWS * 512, dtype=np.float32).reshape(ROWS, 512)
        columns = {"wide": wide, "n": np.arange(ROWS, dtype=np.int32)}
        nb.write(columns, f"{server.url}/ds", storage_options=server.options, shard_bytes=21 << 20)
        yield server


def opened(s3, **options):
    s3.served.clear()
    return nb.open(f"{s3.url}/ds", storage_options=s3.options, **options)


def test_only_the_columns_and_rows_asked_for_are_fetched(s3):
    assert opened(s3)["n"].tolist() == list(range(ROWS))
    assert sum(s3.served) < 300_000
    assert opened(s3).take([5, 30_000])["wide"][:, 0].tolist() == [5 * 512, 30_000 * 512]
    assert sum(s3.served) < 400_000


def test_a_shuffled_epoch_downloads_each_byte_about_once_through_a_bounded_cache(
    s3, tmp_path, monkeypatch, request
):
    gc.disable()  # the bound must not wait for a collection
    request.addfinalizer(gc.enable)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    ds, rows, cached = opened(s3, cache_bytes=10 << 20), [], []
    for batch in ds.batches(1000, seed=0, window=20_000, prefetch=0):
        assert np.array_equal(batch["wide"][:, 0], batch["n"].astype(np.float32) * 512)
        rows += batch["n"].tolist()
        cached.append(sum(file.stat().st_blocks * 512 for file in tmp_path.iterdir()))
    assert sorted(rows) == list(range(ROWS))
    assert 1 <= sum(s3.served) / (ROWS * 2052) < 1.2
    assert max(cached) < 16 << 20  # of 82 MB; the file system rounds each range up
    del ds
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("cache_bytes", [0, 25 << 20])
def test_the_cache_holds_at_most_its_bound_and_a_window(s3, monkeypatch, request, cache_bytes):
    """A deleted file takes space for as long as it is mapped, so this counts those too."""
    files, real = [], mirror.map_growing_file

    def map_and_watch(path):
        files.append(open(path, "rb"))  # noqa: SIM115
        request.addfinalizer(files[-1].close)
        return real(path)

    def space():
        mapped = {int(line.split()[4]) for line in Path("/proc/self/maps").read_text().splitlines()}
        states = [os.fstat(file.fileno()) for file in files]
        return sum(s.st_blocks * 512 for s in states if s.st_nlink or s.st_ino in mapped)

    monkeypatch.setattr(mirror, "map_growing_file", map_and_watch)
    batches = opened(s3, cache_bytes=cache_bytes).batches(2000, seed=0, window=10_000, prefetch=0)
    window = 10_000 * 2052 + 128 * (128 << 10)  # each of its 128 blocks is read in whole chunks
    assert window / 2 < max(space() for _ in batches) <= cache_bytes + window < ROWS * 2052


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
