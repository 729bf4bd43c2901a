"""ndbridge-s3 writes to MinIO, with a heap smaller than its largest file. Every request has dummy
keys, a region and an endpoint on loopback.
"""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count

import numpy as np
import pytest
import safetensors.numpy

import ndbridge as nb
from support import servers, specs
from support.relays import request, serving
from support.sides import BucketSide

APPEND = {"mode": "append", "partition_by": ["day"]}


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        with servers.minio(tmp_path_factory.mktemp("minio")) as server:
            yield server


@pytest.fixture(scope="module")
def jvm(s3, tmp_path_factory):
    side = BucketSide(s3, tmp_path_factory.mktemp("cache"))
    yield side
    side.close()


@pytest.fixture
def url(s3, numbers=count()):  # noqa: B008
    return f"{s3.url}/{next(numbers)}/a b#%20+é"


def rows_of(*ns):
    return {"day": np.array(ns) // 100, "n": np.array(ns)}


def table(*ns):
    return specs.fields({name: specs.describe(v, None) for name, v in rows_of(*ns).items()})


def stored(s3, url):
    return sorted(nb.open(url, storage_options=s3.options)["n"].tolist())


def key_of(url):
    return url.split("/", 3)[3]


def files(s3, url):
    start = key_of(url) + "/"
    return {key.removeprefix(start) for key in s3.names() if key.startswith(start)}


@contextmanager
def relay(s3, answer):
    """`answer` gets each request as one line, its headers, and a function that passes it on."""

    def relayed(method, target, body, headers):
        line = f"{method} {target}"
        return answer(line, headers, lambda: request(s3.port, method, target, body, headers))

    with serving(relayed) as port:
        yield port


def is_commit(line):
    return line.startswith("PUT") and "/manifests/" in line and line.endswith(".json")


def error(status, code):
    return status, {}, f"<Error><Code>{code}</Code></Error>".encode()


def test_write_delete_and_vacuum(jvm, s3, url):
    rows = table(1, 2, 101)
    assert jvm.ask("write and send", url, spec=rows, compression="zstd", **APPEND) == rows
    with pytest.raises(FileExistsError):
        jvm.write(url, [table(3)])
    assert jvm.delete(url, [["day", "=", 0]]) == 2
    assert jvm.vacuum(url, 3600) == []
    before, planned = files(s3, url), jvm.vacuum(url, 0, dry_run=True)
    assert jvm.vacuum(url, 0) == planned and len(planned) == 1
    assert files(s3, url) == before - set(planned)
    assert stored(s3, url) == [101]


def test_racing_writers_and_vacuums_lose_and_repeat_no_row(jvm, s3, url, tmp_path):
    """There are enough commits for a log. Scala also replaces and deletes its own partitions."""
    rival, turns = BucketSide(s3, tmp_path), range(9)
    rival.write(f"{url}-warm", [table(0)])  # or the others would end before it has started

    def python(first):
        for n in turns:
            nb.write(rows_of(first + n), url, storage_options=s3.options, **APPEND)

    def appending():
        for n in turns:
            jvm.write(url, [table(200 + n)], **APPEND)
            assert jvm.vacuum(url, 3600) == []

    def editing():
        for n in turns[:5]:
            options = {"partition_by": ["day"], "replace_where": [["day", "in", [3, 4]]]}
            rival.write(url, [table(300 + n, 400)], mode="replace", **options)
            rival.delete(url, [["day", "=", 4]])

    try:
        with ThreadPoolExecutor(4) as pool:
            jobs = [(python, 0), (python, 100), (appending,), (editing,)]
            for done in [pool.submit(*job) for job in jobs]:
                done.result()
    finally:
        rival.close()
    assert len(nb.open(url, storage_options=s3.options).history) == 37
    assert "manifests/00000000000000000036.json" in jvm.vacuum(url, 0)
    assert stored(s3, url) == [first + n for first in (0, 100, 200) for n in turns] + [304]
    assert sum(name.startswith("shards/") for name in files(s3, url)) == 28
    assert jvm.ask("verify", url)


@pytest.mark.parametrize("fault", ["overtaken", "lost answer", "lost request", "conflict"])
def test_a_commit_lands_once(jvm, s3, url, fault):
    """Python commits just before Scala's put, or just after one that went wrong."""
    first = [True]

    def answer(line, headers, send):
        if not (is_commit(line) and first and first.pop()):
            return send()
        if fault == "lost answer":
            send()
        nb.write(rows_of(2), url, storage_options=s3.options, **APPEND)
        if fault == "conflict":
            return error(409, "ConditionalRequestConflict")
        return send() if fault == "overtaken" else None

    with relay(s3, answer) as port:
        version = jvm.write(url, [table(1)], port=port, **APPEND)
    assert (version, stored(s3, url)) == (1 if fault == "lost answer" else 2, [1, 2])


def test_a_commit_in_doubt_keeps_its_shards(jvm, s3, url):
    landed = []

    def answer(line, headers, send):
        if not landed and is_commit(line):
            landed.append(send())
        return None if landed else send()

    with relay(s3, answer) as port, pytest.raises(nb.StoreError, match=r"may have landed.*'job'"):
        jvm.write(url, [table(1)], port=port, storage={"retry_seconds": 0}, commit_id="job")
    assert jvm.write(url, [table(1)], commit_id="job") == 1 and stored(s3, url) == [1]


@pytest.mark.parametrize("refuses", [False, True])
def test_a_server_with_no_conditional_put(jvm, s3, url, refuses):
    def answer(line, headers, send):
        if "if-none-match" not in headers:
            return send()
        return error(501, "NotImplemented") if refuses else (200, {}, b"")

    with relay(s3, answer) as port:
        with pytest.raises(nb.StoreError, match="singleWriter"):
            jvm.write(url, [table(1)], port=port)
        jvm.write(url, [table(1, 101)], port=port, single_writer=True, **APPEND)
        jvm.ask("delete", url, port, filters=[["day", "=", 0]], single_writer=True)
    assert stored(s3, url) == [101]


def test_a_folder_of_other_folders_is_not_written_to(jvm, s3, url):
    s3.client.put_object(Bucket=s3.bucket, Key=f"{key_of(url)}/photos/cat", Body=b"")
    with pytest.raises(FileExistsError, match="'photos'"):
        jvm.write(url, [table(1)])


def test_a_vacuum_sees_every_page_of_what_a_first_write_left(jvm, s3, url):
    left = [f"manifests/{0:032}.tmp"] + [f"shards/{n:032}.safetensors" for n in range(1001)]
    with ThreadPoolExecutor(4) as pool:
        put, key = s3.client.put_object, key_of(url)
        list(pool.map(lambda name: put(Bucket=s3.bucket, Key=f"{key}/{name}", Body=b""), left))
    assert jvm.vacuum(url, 0, dry_run=True) == left


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    path = tmp_path_factory.mktemp("large") / "large.safetensors"
    nb.save(path, np.arange(8 << 20))
    return path


def test_a_large_file_goes_in_parts_through_lost_answers(jvm, s3, url, large, tmp_path):
    faults = {"partNumber=3", "POST uploadId="}

    def answer(line, headers, send):
        reply = send()
        for fault in list(faults):
            if all(word in line for word in fault.split()):
                return faults.remove(fault)
        return reply

    with relay(s3, answer) as port:
        jvm.ask("upload", url, port, file=str(large))
    jvm.ask("download", url, file=str(tmp_path / "back"))
    assert not faults and np.array_equal(nb.load(tmp_path / "back"), nb.load(large))


def test_a_put_whose_answer_was_lost_is_sent_again_as_one_part(jvm, s3, url, tmp_path):
    def answer(line, headers, send):
        reply = send()
        return None if line.startswith("PUT") and "?" not in line else reply

    nb.save(tmp_path / "file", np.arange(10_000))
    with relay(s3, answer) as port:
        jvm.ask("upload", url, port, file=str(tmp_path / "file"))
    s3.client.download_file(s3.bucket, key_of(url), tmp_path / "back")
    assert nb.load(tmp_path / "back").tolist() == list(range(10_000))


def test_a_failed_upload_leaves_the_old_file_and_no_parts(jvm, s3, url, large):
    def answer(line, headers, send):
        return error(403, "AccessDenied") if "partNumber=9" in line else send()

    jvm.save(url, table(1))
    with relay(s3, answer) as port, pytest.raises(PermissionError):
        jvm.ask("upload", url, port, file=str(large))
    assert jvm.load(url) == table(1)
    assert "Uploads" not in s3.client.list_multipart_uploads(Bucket=s3.bucket, Prefix=key_of(url))


@pytest.mark.parametrize("size", [1, 7 << 20])
def test_a_refusal_is_told_though_the_server_does_not_wait_for_the_body(jvm, url, tmp_path, size):
    nb.save(tmp_path / "file", np.ones(size, "u1"))
    refusing = serving(lambda *_: error(403, "AccessDenied"), most_bytes=64 << 10)
    with refusing as port, pytest.raises(PermissionError):
        jvm.ask("upload", url, port, {"retry_seconds": 0}, file=str(tmp_path / "file"))


@pytest.mark.parametrize("size", [10, 9 << 17, 10 << 17])
def test_a_load_never_mixes_two_saves(jvm, s3, url, tmp_path, size):
    """A plain safetensors file has no checksum that would show it."""
    replaced = []

    def save(values):
        body = safetensors.numpy.save({"w": values})
        s3.client.put_object(Bucket=s3.bucket, Key=key_of(url), Body=body)

    def answer(line, headers, send):
        if not replaced and headers.get("range", "").startswith(f"bytes={8 << 20}-"):
            replaced.append(save(np.ones(size)))
        return send()

    save(np.zeros(9 << 17))
    with relay(s3, answer) as port:
        jvm.ask("download", url, port, file=str(tmp_path / "back"))
    assert np.array_equal(nb.load(tmp_path / "back")["w"], np.ones(size))


def test_a_load_gives_the_last_save_and_fetches_damage_again(jvm, s3, url):
    for n in (1, 2):
        jvm.save(url, table(n))
        assert jvm.load(url) == table(n)
    first = [True]

    def answer(line, headers, send):
        status, headers, body = send()
        return status, headers, body[:-1] + b"!" if body and first and first.pop() else body

    with relay(s3, answer) as port:
        assert jvm.ask("load", url, port) == table(2) and not first


def test_advice_that_applies(jvm, s3, url, tmp_path):
    jvm.write(url, [table(1)])
    for do, path, message in [
        ("save", url, "is a dataset"),
        ("load", url, "is a dataset"),
        ("save", s3.url, "add the file's name"),
        ("save", f"{url}-new/", "add the file's name"),
        ("load", f"{url}-new", "no such file"),
        ("save npy", f"{url}.npy", "only NdDataset and NdFile do$"),
        ("save", (tmp_path / "x").as_uri(), "they need an s3:// URL$"),
    ]:
        with pytest.raises(nb.Error, match=message):
            jvm.ask(do, path, spec=specs.dense("int8", [1]))
