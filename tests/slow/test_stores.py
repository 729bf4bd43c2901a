"""Python and both engines on real stores."""

import pickle
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import timedelta

import pytest

import ndbridge as nb
from ndbridge.stores.locate import open_store
from support import servers, sessions, specs
from support.frames import assert_same, every_type
from support.sides import ROOT


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    with ExitStack() as stack:
        found = {"moto": stack.enter_context(servers.moto())}
        found["hdfs"] = stack.enter_context(servers.hdfs(tmp_path_factory.mktemp("hdfs")))
        if servers.MINIO.exists():
            found["minio"] = stack.enter_context(servers.minio(tmp_path_factory.mktemp("minio")))
        yield found


@pytest.fixture(params=["moto", "minio", "hdfs"])
def store(request, stores):
    if request.param not in stores:
        pytest.skip("MinIO, the second opinion, is installed only where there is micromamba")
    return stores[request.param]


@pytest.fixture(scope="module")
def spark(stores):
    s3a = {"access.key": servers.KEY, "secret.key": servers.SECRET, "path.style.access": "true"}
    s3a["aws.credentials.provider"] = "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider"
    s3a |= {"endpoint.region": "us-east-1", "endpoint": stores["moto"].endpoint}
    s3a |= {
        f"bucket.{s.bucket}.endpoint": s.endpoint for name, s in stores.items() if name != "hdfs"
    }
    settings = {f"spark.hadoop.fs.s3a.{key}": value for key, value in s3a.items()}
    settings["spark.driver.extraClassPath"] = (ROOT / ".build" / "s3a.classpath").read_text()
    with sessions.own_jvm("local[2]", settings, AWS_EC2_METADATA_DISABLED="true") as session:
        yield session


def test_python(store):
    url, options, spec = (
        f"{store.url}/python",
        {"storage_options": store.options},
        specs.every_column(),
    )
    nb.write({"n": [1]}, url, **options)
    nb.write(specs.build(spec), url, mode="overwrite", shard_bytes=1200, **options)
    ds = nb.open(url, masked=[name for name, _ in spec["fields"]], **options)
    assert specs.describe(pickle.loads(pickle.dumps(ds))[:], spec) == spec
    assert nb.vacuum(url, **options) == []
    time.sleep(1)  # S3 keeps times in whole seconds
    deleted = nb.vacuum(url, grace=timedelta(0), **options)
    assert sum(path.startswith("shards/") for path in deleted) == 1
    ds.verify()
    with pytest.raises(FileNotFoundError):
        nb.open(url, version=1, **options)["n"]
    with pytest.raises(FileNotFoundError, match="no dataset"):
        nb.open(f"{url}/nothing", **options)
    with pytest.raises(FileExistsError, match="not a dataset"):
        nb.write({"n": [1]}, store.url, **options)


def test_spark(spark, store, engine):
    url, options, df = (
        f"{store.url}/{engine}",
        {"storage_options": store.options},
        every_type(spark),
    )
    nb.write(df, url, engine=engine, **options)
    ds = nb.write(df, url, engine="arrow" if engine == "jvm" else "jvm", mode="append", **options)
    assert_same(ds.to_spark(spark, engine=engine), df.union(df))
    manifest = open_store(url, store.options).open(f"manifests/{2:020d}.json")
    assert b"dummy" not in manifest.read(0, manifest.size).tobytes()


def test_python_and_the_jvm_race(spark, store):
    def append(n):
        data = {"id": [n]} if n % 2 else spark.range(n, n + 1)
        return nb.write(
            data, f"{store.url}/race", mode="append", engine="jvm", storage_options=store.options
        )

    with ThreadPoolExecutor(6) as pool:
        latest = max(pool.map(append, range(12)), key=len)
    assert (latest.version, sorted(latest["id"])) == (12, list(range(12)))


def test_auto_does_not_hand_storage_options_to_hadoop(spark, stores, caplog):
    nb.write(spark.range(1), f"{stores['moto'].url}/auto", storage_options=stores["moto"].options)
    assert "arrow engine: Hadoop does not see storage_options" in caplog.text


def test_the_jvm_engine_refuses_a_server_that_ignores_the_condition(spark, stores):
    url, options = f"{stores['moto'].url}/careless", {"storage_options": stores["moto"].options}
    with pytest.raises(nb.Error, match="single_writer"):
        nb.write(spark.range(1), url, engine="jvm", **options)
    assert len(nb.write(spark.range(1), url, engine="jvm", single_writer=True, **options)) == 1


@pytest.mark.parametrize("store", ["minio"], indirect=True)
def test_errors_show_no_credentials(store):
    secret = "hunter" + "2"
    for wrong in ({"secret_access_key": secret}, {"access_key_id": secret}):
        with pytest.raises(PermissionError) as caught:
            nb.write({"n": [1]}, f"{store.url}/denied", storage_options=store.options | wrong)
        shown = "".join(traceback.format_exception(caught.value))
        assert secret not in shown
        assert "dummy" not in shown
