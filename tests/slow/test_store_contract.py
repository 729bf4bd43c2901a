"""What every store must do."""

import gc
import multiprocessing
import os
import pickle
import tempfile
import time
import traceback
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta
from types import SimpleNamespace

import numpy as np
import pytest

import ndbridge as nb
from ndbridge.stores.locate import open_store
from ndbridge.table import next_manifest
from support import relays, servers, specs

pytestmark = [
    pytest.mark.spark_version,
    pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning"),
]


@contextmanager
def local(folder):
    def names():
        return [str(file.relative_to(folder)) for file in folder.rglob("*")]

    yield SimpleNamespace(url=str(folder), options=None, names=names)


@contextmanager
def hdfs(folder):
    from hdfs_native import Client

    def names():
        return [status.path[1:] for status in Client(server.url).list_status("/", recursive=True)]

    with servers.hdfs(folder) as server:
        yield SimpleNamespace(url=server.url, options=None, names=names)


SERVERS = {
    "local": (local, None),
    "moto": (lambda _: servers.moto(), None),
    "minio": (servers.minio, servers.MINIO),
    "azure": (servers.azurite, servers.AZURITE),
    "gcs": (servers.fake_gcs, servers.FAKE_GCS),
    "hdfs": (hdfs, None),
}


@pytest.fixture(scope="module", params=SERVERS)
def server(request, tmp_path_factory):
    start, program = SERVERS[request.param]
    if program and not program.exists():
        pytest.skip(f"{program.name} is not installed; see tools/emulators.py")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        with start(tmp_path_factory.mktemp(request.param)) as running:
            running.name = request.param
            yield running


@pytest.fixture
def url(server):
    return f"{server.url}/{uuid.uuid4().hex}"


@pytest.fixture
def options(server):
    return {"storage_options": server.options}


@pytest.fixture
def store(url, options):
    return open_store(url, **options)


def content(store, path):
    source = store.open(path)
    return source.read(0, source.size).tobytes()


def test_files_are_listed_read_and_deleted(store):
    assert store.list("") == store.list("shards") == {}
    store.put("shards/a", iter([b"012", memoryview(b"3456")]))
    store.put("shards2/b", [b"x"])
    assert set(store.list("")) == {"shards", "shards2"}
    ((name, entry),) = store.list("shards").items()
    assert (name, entry.size) == ("a", 7)
    assert abs(entry.modified - time.time()) < 60
    assert store.open("shards/a").read(2, 5).tobytes() == b"234"
    store.delete("shards/a")
    store.delete("shards/a")
    assert store.list("shards") == {}
    with pytest.raises(FileNotFoundError):
        store.open("shards/a")


def test_a_file_is_measured_and_replaced(store):
    assert store.size("manifests/m") is None
    for data in (b"first", b"2nd"):
        store.replace("manifests/m", data)
        assert store.size("manifests/m") == len(data)
        assert store.open("manifests/m", len(data)).read(0, len(data)).tobytes() == data
    assert not store.put_if_absent("manifests/m", b"late")
    assert list(store.list("manifests")) == ["m"]


def test_a_long_history(url, options, monkeypatch):
    monkeypatch.setattr(next_manifest, "MOST_COMMITS_WITHOUT_LOG", 1)
    for days in (range(10), [0], [9]):
        nb.write({"day": days}, url, mode="append", partition_by=["day"], **options)
    nb.delete(url, filters=[("day", "<", 8)], **options)
    nb.compact(url, **options)
    time.sleep(1)  # buckets keep times in whole seconds
    nb.vacuum(url, grace=timedelta(0), **options)
    assert nb.open(url, **options)["day"].tolist() == [8, 9, 9]
    with pytest.raises(FileNotFoundError, match="expired"):
        nb.open(url, version=4, **options)


def test_a_file_that_goes_up_in_parts(store):
    data = np.random.default_rng(0).bytes(21 << 20)
    store.put("shards/large", [data[:5], memoryview(data)[5:]])
    assert bool(content(store, "shards/large") == data)


def test_one_of_many_creates_a_file(store):
    with ThreadPoolExecutor(6) as pool:
        won = list(pool.map(lambda n: store.put_if_absent("manifests/m", bytes([n])), range(6)))
    assert sum(won) == 1
    assert content(store, "manifests/m") == bytes([won.index(True)])
    assert list(store.list("manifests")) == ["m"]


def test_a_dataset_through_its_life(server, url, options):
    spec = specs.every_column()
    nb.write({"n": [1]}, url, single_writer=True, **options)
    nb.write(specs.build(spec), url, mode="overwrite", shard_bytes=1200, **options)
    ds = nb.open(url, masked=[name for name, _ in spec["fields"]], **options)
    assert specs.describe(pickle.loads(pickle.dumps(ds))[:], spec) == spec
    assert nb.vacuum(url, **options) == []
    time.sleep(1)  # buckets keep times in whole seconds
    deleted = nb.vacuum(url, grace=timedelta(0), **options)
    assert sum(path.startswith("shards/") for path in deleted) == 1
    ds.verify()
    with pytest.raises(FileNotFoundError):
        nb.open(url, version=1, **options)["n"]
    with pytest.raises(FileNotFoundError, match="no dataset"):
        nb.open(f"{url}/nothing", **options)
    with pytest.raises(FileExistsError, match="not a dataset"):
        nb.write({"n": [1]}, server.url, **options)


def test_racing_appends_lose_no_commit(url, options):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: nb.write({"n": [n]}, url, mode="append", **options), range(4)))
    assert sorted(nb.open(url, **options)["n"]) == [0, 1, 2, 3]


def test_a_name_is_literal_text(server, url, options):
    names = ["run#1", "run#2", "a%41", "aA", "a b+é=[*]%2F"]
    for number, name in enumerate(names):
        nb.write({"n": [number]}, f"{url}/{name}", **options)
    assert [nb.open(f"{url}/{name}", **options)["n"][0] for name in names] == [0, 1, 2, 3, 4]
    folder = url.rpartition("/")[2]
    assert {f"{folder}/{name}/manifests/{1:020d}.json" for name in names} <= set(server.names())


def test_forked_workers_read_and_write(url, options, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    rows = np.arange(100_000)
    held = [nb.write({"n": rows}, url, shard_bytes=300_000, **options)]
    assert held[0].take([0, 99_999])["n"].tolist() == [0, 99_999]  # a cache with holes in it
    context = multiprocessing.get_context("fork")
    parent_is_done = context.Event()

    def work():
        parent_is_done.wait()
        batches = held[0].batches(5000, seed=1)
        assert np.array_equal(np.sort(np.concatenate([b["n"] for b in batches])), rows)
        last = nb.write({"n": [-1]}, url, mode="append", **options)
        assert last["n"][-1] == -1
        with pytest.raises(FileNotFoundError):
            nb.open(url, version=2, **options)._reader.reader.store.open("shards/none")
        del batches
        held.clear()
        gc.collect()
        os._exit(0)  # as abruptly as a pool ends its workers

    worker = context.Process(target=work, daemon=True)
    worker.start()
    held.clear()
    gc.collect()
    parent_is_done.set()
    worker.join(60)
    worker.kill()
    assert worker.exitcode == 0
    assert len(nb.open(url, **options)) == len(rows) + 1
    deadline = time.monotonic() + 10
    while list(tmp_path.iterdir()) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not list(tmp_path.iterdir())


def test_an_outage_of_the_name_node_is_waited_out(server, url):
    if server.name != "hdfs":
        pytest.skip("stores/test_remote_faults.py cuts off a bucket")
    nb.write({"n": [1, 2]}, url)
    back = 0
    with relays.wire(int(server.url.rpartition(":")[2]), lambda: time.monotonic() < back) as port:
        ds = nb.open(url.replace(server.url, f"hdfs://127.0.0.1:{port}"))
        back = time.monotonic() + 4  # longer than the library tries by itself
        assert ds["n"].tolist() == [1, 2]
        assert time.monotonic() > back
    with pytest.raises(OSError, match="check its address"):
        nb.open(f"hdfs://127.0.0.1:{servers.free_port()}/x")


def test_a_wrong_key_fails_at_once_and_is_not_shown(server, url):
    if server.name not in ("minio", "azure"):
        pytest.skip("this server checks no keys")
    name, secret = "account_key" if server.name == "azure" else "secret_access_key", "hunter22"
    started = time.monotonic()
    with pytest.raises(PermissionError) as caught:
        nb.write({"n": [1]}, url, storage_options=server.options | {name: secret})
    assert time.monotonic() - started < 2
    assert secret not in "".join(traceback.format_exception(caught.value))
