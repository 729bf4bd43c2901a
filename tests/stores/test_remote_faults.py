"""S3 behind a relay that fails on demand, and the ways to log in to it."""

import itertools
import json
import multiprocessing
import os
import pickle
import subprocess
import sys
import threading
import time
import uuid
from functools import partial
from hashlib import sha1
from types import SimpleNamespace

import numpy as np
import pytest

import ndbridge as nb
from ndbridge.runtime.locks import BOOKKEEPING
from ndbridge.stores import objects, remote
from ndbridge.stores.locate import open_store
from ndbridge.stores.shared_cache import SharedCache
from support import relays, servers

ROWS = np.arange(100_000)
forks = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


@pytest.fixture(scope="module")
def s3():
    with servers.moto() as server:
        nb.write(
            {"n": ROWS}, f"{server.url}/ds", storage_options=server.options, compression="none"
        )
        yield server


@pytest.fixture(autouse=True)
def no_real_aws(s3, tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("HOME", str(tmp_path))


@pytest.fixture
def clock(monkeypatch):
    """Time passes only in our pauses, and at once."""
    clock = SimpleNamespace(now=1.0, monotonic=lambda: clock.now)
    clock.sleep = lambda seconds: setattr(clock, "now", clock.now + seconds)
    monkeypatch.setattr(remote, "time", clock)
    return clock


@pytest.fixture
def relay(s3):
    """`fault` gets the method, target and true answer, and gives the answer to send."""
    relay = SimpleNamespace(fault=lambda method, target, answer: answer, seen=[])

    def answer(method, target, body, headers):
        relay.seen.append(headers)
        return relay.fault(method, target, relays.request(s3.port, method, target, body, headers))

    with relays.serving(answer) as port:
        relay.endpoint = f"http://127.0.0.1:{port}"
        relay.options = s3.options | {"endpoint": relay.endpoint}
        relay.open = lambda **more: nb.open(f"{s3.url}/ds", storage_options=relay.options | more)
        yield relay


def spoiling(times, applies, spoil):
    def fault(method, target, answer):
        if fault.left and applies(method, target, answer[2]):
            fault.left -= 1
            return spoil(*answer)
        return answer

    fault.left = times
    return fault


@pytest.mark.parametrize("failure", [None, (503, {}, b""), (429, {}, b"")])
def test_an_outage_of_a_minute_does_not_end_an_epoch(relay, clock, failure):
    pickled = pickle.dumps(relay.open())
    for start in (relay.open, lambda: pickle.loads(pickled).subset(slice(None))):
        ds, end = relay.open(), clock.now + 65
        relay.fault = lambda _, __, answer, end=end: answer if clock.now > end else failure
        ds = ds if start is relay.open else start()
        assert np.array_equal(np.concatenate([b["n"] for b in ds.batches(9999)]), ROWS)
        assert clock.now > end


def test_an_upload_waits_too(s3, relay, clock):
    relay.fault = spoiling(3, lambda method, target, _: "partNumber" in target, lambda *_: None)
    rows = np.arange(1_500_000)
    url = f"{s3.url}/{uuid.uuid4()}"
    ds = nb.write({"n": rows}, url, storage_options=relay.options, compression="none")
    assert (ds[-1:]["n"][0], relay.fault.left) == (rows[-1], 0)


# The last part fails in `close`, which the obstore of Python 3.10 does not abort.
@pytest.mark.parametrize("part", [1, 7] if sys.version_info >= (3, 11) else [1])
def test_a_failed_upload_is_aborted(s3, relay, part):
    relay.fault = lambda _, target, answer: (
        (400, {}, b"") if f"partNumber={part}&" in target else answer
    )
    with pytest.raises(OSError, match="400"):
        relay.open()._reader.reader.store.put("shards/x", [bytes(61 << 20)])
    assert not s3.client.list_multipart_uploads(Bucket=s3.bucket).get("Uploads")


def test_a_slow_link_is_only_slow(s3, monkeypatch):
    monkeypatch.setattr(objects, "_SILENCE_SECONDS", 0.5)
    with relays.wire(s3.port, bytes_per_second=ROWS.nbytes) as port:
        options = s3.options | {"endpoint": f"http://127.0.0.1:{port}", "retry_seconds": 5}
        ds = nb.write({"n": ROWS}, f"{s3.url}/{uuid.uuid4()}", storage_options=options)
        assert np.array_equal(ds["n"], ROWS)


def test_a_request_is_limited_by_silence_unless_the_caller_says_otherwise(s3, relay, monkeypatch):
    def limits(**options):
        bucket = relay.open(**options)._reader.reader.store._connection._client._bucket
        return {n: v for n, v in bucket.client_options.items() if "timeout" in n}

    assert limits() == {"timeout": "1d", "read_timeout": "30000ms"}
    assert limits(client_options={"allow_http": True, "timeout": "9s"}) == {"timeout": "9s"}
    monkeypatch.setenv("AWS_ALLOW_HTTP", "true")
    monkeypatch.setenv("AWS_READ_TIMEOUT", "7s")
    assert limits(client_options=None) == {"timeout": "1d", "read_timeout": "7s"}


def test_a_cache_may_be_emptied_during_an_epoch(s3, tmp_path, monkeypatch):
    """Before each call in turn by which the cache touches the disk."""

    def emptying(call):
        def changed(*arguments, **options):
            if next(calls) == moment:
                subprocess.run(["rm", "-rf", folder], check=True)
            return call(*arguments, **options)

        return changed

    store, folder = open_store(f"{s3.url}/ds", s3.options), tmp_path / "cache"
    opened = partial(store.open, f"shards/{min(store.list('shards'))}")
    expected = opened().read(0, 99).tobytes()
    for name in ("open", "mkdir", "replace", "pwrite", "listdir", "scandir", "utime"):
        monkeypatch.setattr(os, name, emptying(getattr(os, name)))
    for moment in range(30):
        calls = itertools.count()
        file = SharedCache(folder, 1 << 20).file(str(moment))
        assert [opened(cached=file).read(0, 99).tobytes() for _ in "12"] == [expected] * 2
    assert next(calls) < 30


def test_the_setting_bounds_the_wait(relay, clock):
    ds = relay.open(retry_seconds=20)
    relay.fault = lambda *_: None
    with pytest.raises(OSError, match=r"after 20 s.*retry_seconds"):
        ds["n"]
    assert 20 < clock.now < 27
    with pytest.raises(nb.Error, match="retry_seconds must be"):
        relay.open(retry_seconds="long")


def test_a_wrong_endpoint_fails_soon(relay, clock):
    with pytest.raises(OSError, match="check its address"):
        relay.open(endpoint=f"http://127.0.0.1:{servers.free_port()}")
    assert clock.now < 10


@pytest.mark.parametrize("status", [400, 403, 404])
def test_a_refusal_is_not_retried(s3, relay, clock, status):
    ds = relay.open()
    relay.fault = lambda *_: (status, {}, b"")
    with pytest.raises(OSError, match=str(status)):
        ds["n"]
    with pytest.raises(OSError, match=str(status)):
        ds._reader.reader.store.put("shards/x", [b"x"])
    assert clock.now == 1


@pytest.mark.parametrize("announced", [True, False])
def test_a_cut_listing_is_retried(relay, clock, announced):
    def cut(status, headers, body):
        return status, headers if announced else {}, body[: len(body) // 2]

    relay.fault = spoiling(2, lambda _, target, __: "list-type" in target, cut)
    assert (len(relay.open()), relay.fault.left) == (len(ROWS), 0)


@pytest.mark.parametrize("ending", [".tmp", ".json"])
def test_a_put_that_lands_and_times_out_commits_once(s3, relay, ending):
    def is_the_put(method, target, _):
        return method == "PUT" and target.endswith(ending)

    relay.fault = spoiling(1, is_the_put, lambda *answer: time.sleep(1.2) or answer)
    options = relay.options | {"client_options": {"allow_http": True, "timeout": "1s"}}
    ds = nb.write({"n": [7]}, f"{s3.url}/{uuid.uuid4()}", mode="append", storage_options=options)
    assert (ds.version, ds["n"].tolist(), relay.fault.left) == (1, [7], 0)


@pytest.mark.parametrize(
    "mark",
    [b'"history"', b"__metadata__", ROWS[10:12].tobytes(), ROWS[-2:].tobytes()],
    ids=range(4),
)
def test_damaged_bytes_are_fetched_once_more_and_not_kept(relay, mark):
    def flip(status, headers, body):
        return status, headers, body.replace(mark, mark[:2] + b"?" + mark[3:], 1)

    relay.fault = spoiling(1, lambda _, __, body: mark in body, flip)
    assert np.array_equal(relay.open()["n"], ROWS)
    assert relay.fault.left == 0
    relay.fault, ds = spoiling(2, lambda _, __, body: mark in body, flip), None
    with pytest.raises(nb.DamagedError, match=r"checksum|'dtype'"):
        (ds := relay.open())["n"]
    assert np.array_equal((ds or relay.open())["n"], ROWS)


def in_a_fork(work):
    worker = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    worker.start()
    worker.join(30)
    worker.kill()
    assert worker.exitcode == 0


@forks
def test_a_fork_while_another_thread_downloads_or_holds_the_lock(relay):
    ds, waiting, locked = relay.open(), threading.Event(), threading.Event()
    ds.take([0])
    relay.fault = spoiling(1, lambda *_: True, lambda *a: waiting.set() or time.sleep(0.5) or a)

    def hold():
        with BOOKKEEPING:
            locked.set()
            time.sleep(0.1)

    reading = threading.Thread(target=lambda: ds["n"])
    reading.start()
    assert waiting.wait(30)
    threading.Thread(target=hold).start()
    locked.wait()
    in_a_fork(lambda: np.testing.assert_array_equal(ds["n"], ROWS))
    reading.join()


@forks
def test_a_fork_refuses_options_that_do_not_pickle(relay):
    keys = {"access_key_id": servers.KEY, "secret_access_key": servers.SECRET, "expires_at": None}
    ds = relay.open(credential_provider=lambda: keys)

    def read():
        with pytest.raises(nb.Error, match="that pickle"):
            ds.take([0])

    in_a_fork(read)


@pytest.fixture
def profiles(s3, relay, tmp_path):
    """Gives the signature with which a dataset was opened. Every profile points to the relay."""
    common = f"endpoint_url = {relay.endpoint}\naws_secret_access_key = dummy"
    (tmp_path / ".aws").mkdir()
    (tmp_path / ".aws" / "config").write_text(
        f"[default]\nregion = eu-west-1\naws_access_key_id = usual\n{common}\n"
        f"[profile work]\nregion = ap-south-1\naws_access_key_id = work\n{common}\n"
        f"[profile none]\nendpoint_url = {relay.endpoint}\n"
        f"[profile renewed]\nendpoint_url = {relay.endpoint}\n"
        f"credential_process = cat {tmp_path / 'issued'}\n"
        f"[profile sso]\nendpoint_url = {relay.endpoint}\nsso_start_url = {relay.endpoint}\n"
        "sso_region = us-east-1\nsso_account_id = 123456789012\nsso_role_name = reader\n"
    )

    def signed(**options):
        assert len(nb.open(f"{s3.url}/ds", storage_options=options)) == len(ROWS)
        key, _, region = relay.seen[-1]["authorization"].split("=")[1].split("/")[:3]
        return key, region

    return signed


def test_profiles_and_their_regions(profiles, monkeypatch):
    assert profiles() == ("usual", "eu-west-1")
    assert profiles(profile="work") == ("work", "ap-south-1")
    monkeypatch.setenv("AWS_PROFILE", "work")
    assert profiles() == ("work", "ap-south-1")
    assert profiles(config={"AWS_REGION": "us-west-2"}) == ("work", "us-west-2")
    assert profiles(aws_access_key_id="own", secret_access_key="dummy") == ("own", "ap-south-1")
    with pytest.raises(PermissionError, match="no AWS credentials"):
        profiles(profile="none")
    with pytest.raises(nb.Error, match="mistyped"):
        profiles(profile="mistyped")


def test_explicit_options_win_over_the_environment(s3, relay, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", relay.endpoint)
    assert len(nb.open(f"{s3.url}/ds", storage_options=s3.options)) == len(ROWS)
    assert relay.seen == []
    monkeypatch.setenv("AWS_SESSION_TOKEN", "of-other-keys")
    relay.open()
    assert "x-amz-security-token" not in relay.seen[-1]


def test_single_sign_on(profiles, relay, tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", relay.endpoint)
    cache = tmp_path / ".aws" / "sso" / "cache"
    monkeypatch.setattr("botocore.credentials.SSOProvider._SSO_TOKEN_CACHE_DIR", str(cache))
    with pytest.raises(PermissionError, match="SSO"):
        profiles(profile="sso")
    cache.mkdir(parents=True)
    token = {"accessToken": "dummy", "expiresAt": "2999-01-01T00:00:00Z"}
    (cache / f"{sha1(relay.endpoint.encode()).hexdigest()}.json").write_text(json.dumps(token))
    role = {"accessKeyId": "sso", "secretAccessKey": "dummy", "sessionToken": "dummy"}
    issued = json.dumps({"roleCredentials": role | {"expiration": int(time.time() + 3600) * 1000}})
    relay.fault = lambda _, target, a: (200, {}, issued.encode()) if "federation" in target else a
    assert profiles(profile="sso")[0] == "sso"


def test_credentials_are_renewed(s3, profiles, relay, tmp_path):
    def issue(key):
        soon = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + 300))
        keys = {"Version": 1, "AccessKeyId": key, "SecretAccessKey": "dummy", "Expiration": soon}
        (tmp_path / "issued").write_text(json.dumps(keys))

    issue("first")
    rows = np.arange(1_500_000)  # its parts go up on obstore's threads, which call back
    ds = nb.write({"n": rows}, f"{s3.url}/renewed", storage_options={"profile": "renewed"})
    issue("second")
    time.sleep(1.1)
    assert ds[-1:]["n"][0] == rows[-1]
    assert "=second/" in relay.seen[-1]["authorization"]


def test_a_pickle_holds_no_secret_and_workers_still_read(s3):
    ds = nb.open(f"{s3.url}/ds", storage_options=s3.options)
    for handle in (ds, ds.subset([1, 2, 3]), ds.batches(9), nb.mix([ds], [1])):
        data = pickle.dumps(handle)
        assert servers.SECRET.encode() not in data and servers.KEY.encode() not in data
        assert len(pickle.loads(data)) == len(handle)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply(len, [ds]) == len(ROWS)
