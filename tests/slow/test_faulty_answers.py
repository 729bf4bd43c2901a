"""Each request of a write, a save and a vacuum is spoiled in turn, and no row is lost."""

import re
from contextlib import suppress
from datetime import timedelta
from itertools import count

import numpy as np
import pytest

import ndbridge as nb
from support import servers
from support.days import table
from support.relays import request, serving
from support.sides import BucketSide


def error(status, code):
    return status, {}, f"<Error><Code>{code}</Code></Error>".encode()


def without_keys(status, headers, body):
    headers.pop("content-length", None)
    return status, headers, re.sub(rb"(?s)<Contents>.*</Contents>", b"", body)


# By name: a pattern for the requests that it applies to, and what it makes of the true answer.
FAULTS = {
    "no body": ("GET|POST", lambda status, headers, body: (status, headers, b"")),
    "half a body": ("GET|POST", lambda s, headers, body: (s, headers, body[: len(body) // 2])),
    "no answer": ("", lambda *_: None),
    "conflict": ("PUT|POST", lambda *_: error(409, "OperationAborted")),
    "late error": ("POST.*uploadId", lambda *_: error(200, "SlowDown")),
    "short listing": ("GET.*list-type", without_keys),
}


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


def each_request(s3, fault, urls=count()):  # noqa: B008
    """Gives a fresh URL and a relay's port, until a run has had no further request to spoil."""
    pattern, spoil = FAULTS[fault]

    def answer(method, target, body, headers):
        reply = request(s3.port, method, target, body, headers)
        return (
            spoil(*reply)
            if re.match(pattern, f"{method} {target}") and next(seen) == turn
            else reply
        )

    with serving(answer) as port:
        for turn in count():
            seen = count()
            yield f"{s3.url}/{next(urls)}", port
            if next(seen) <= turn:
                assert turn, "the fault applies to no request"
                return


def through(s3, port):
    return {"storage_options": s3.options | {"endpoint": f"http://127.0.0.1:{port}"}}


def stored(s3, url):
    return nb.open(url, storage_options=s3.options)["n"].tolist()


@pytest.mark.parametrize("language", ["python", "scala"])
@pytest.mark.parametrize("single_writer", [False, True])
@pytest.mark.parametrize("fault", ["no body", "no answer", "conflict", "short listing"])
def test_an_append_lands_once(s3, jvm, language, single_writer, fault):
    for url, port in each_request(s3, fault):
        nb.write({"n": [1]}, url, storage_options=s3.options)
        options = {"mode": "append"} | ({"single_writer": True} if single_writer else {})
        if language == "python":
            nb.write({"n": [2]}, url, **options, **through(s3, port))
        else:
            jvm.write(url, [table(n=[2])], port=port, **options)
        assert stored(s3, url) == [1, 2]


@pytest.mark.parametrize("language", ["python", "scala"])
@pytest.mark.parametrize("fault", ["no body", "half a body", "no answer", "short listing"])
def test_a_vacuum_frees_nothing_that_is_needed(s3, jvm, language, fault):
    for url, port in each_request(s3, fault):
        for n, mode in enumerate(["error", "overwrite", "append"]):
            nb.write({"n": [n]}, url, mode=mode, storage_options=s3.options)
        with suppress(*[nb.StoreError, nb.DamagedError] * (fault == "short listing")):
            if language == "python":
                nb.vacuum(url, grace=timedelta(0), **through(s3, port))
            else:
                jvm.ask("vacuum", url, port, seconds=0)
        assert stored(s3, url) == [1, 2]


@pytest.mark.parametrize("language", ["python", "scala"])
@pytest.mark.parametrize("fault", ["no body", "half a body", "no answer", "conflict", "late error"])
def test_an_upload_in_parts_has_landed_when_it_returns(s3, jvm, tmp_path, language, fault):
    values = np.arange(11 << 17)
    nb.save(tmp_path / "file", {"n": values})
    for url, port in each_request(s3, fault):
        if language == "python":
            ds = nb.write({"n": values}, url, compression="none", **through(s3, port))
            assert np.array_equal(nb.open(ds.path, storage_options=s3.options)["n"], values)
        else:
            jvm.ask("upload", url, port, file=str(tmp_path / "file"))
            found = s3.client.get_object(Bucket=s3.bucket, Key=url.split("/")[-1])["Body"].read()
            assert found == (tmp_path / "file").read_bytes()


@pytest.mark.parametrize("language", ["python", "scala"])
def test_an_end_of_an_upload_that_never_happened_is_sent_again(s3, jvm, language, tmp_path):
    ends = []

    def answer(method, target, body, headers):
        if method == "POST" and "uploadId" in target and len(ends) < 2:
            ends.append((200, {"content-length": 99}, b"") if ends else error(200, "SlowDown"))
            return ends[-1]
        return request(s3.port, method, target, body, headers)

    url, rows = f"{s3.url}/end-{language}", {"n": np.arange(11 << 17)}
    nb.save(tmp_path / "file", rows)
    with serving(answer) as port:
        if language == "python":
            nb.write(rows, url, compression="none", **through(s3, port))
        else:
            jvm.ask("upload", url, port, file=str(tmp_path / "file"))
    assert len(ends) == 2 and any(name.startswith(f"end-{language}") for name in s3.names())


@pytest.mark.parametrize("language", ["python", "scala"])
def test_each_put_has_the_checksum_that_object_lock_needs(s3, jvm, language):
    def answer(method, target, body, headers):
        if method == "PUT" and not headers.keys() & {"content-md5", "x-amz-checksum-sha256"}:
            return error(400, "InvalidRequest")
        return request(s3.port, method, target, body, headers)

    url = f"{s3.url}/lock-{language}"
    with serving(answer) as port:
        if language == "python":
            nb.write({"n": [1]}, url, **through(s3, port))
        else:
            jvm.write(url, [table(n=[1])], port=port)
    assert stored(s3, url) == [1]


@pytest.mark.parametrize("language", ["python", "scala"])
def test_a_writer_that_may_not_delete_is_not_held_up(s3, jvm, language):
    def answer(method, target, body, headers):
        if method == "DELETE" or "delete" in target:
            denied.append(method)
            return error(403, "AccessDenied")
        return request(s3.port, method, target, body, headers)

    url, denied = f"{s3.url}/denied-{language}", []
    with serving(answer) as port:
        if language == "python":
            nb.write({"n": [1]}, url, **through(s3, port))
        else:
            jvm.write(url, [table(n=[1])], port=port)
    assert denied == ["DELETE"]
    assert len(nb.vacuum(url, grace=timedelta(0), storage_options=s3.options)) == 1  # its marker
