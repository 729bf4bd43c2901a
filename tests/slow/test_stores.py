"""Both engines on real stores."""

import logging
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache

import pyspark
import pytest

import ndbridge as nb
from ndbridge.spark import hadoop
from ndbridge.stores.locate import open_store
from support import servers, sessions
from support.frames import assert_same, every_type
from support.sides import ROOT

pytestmark = pytest.mark.spark_version


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    """Starts a server when it is first asked for."""
    with ExitStack() as stack:

        @cache
        def start(name):
            folder = () if name == "moto" else (tmp_path_factory.mktemp(name),)
            return stack.enter_context(getattr(servers, name)(*folder))

        yield start


@pytest.fixture(params=["minio", "hdfs"])
def store(request, started):
    return started(request.param)


def on(name):
    return pytest.mark.parametrize("store", [name], indirect=True)


@pytest.fixture(scope="module")
def spark():
    """Hadoop is told of no server but through `storage_options`. Its own keys lead nowhere."""
    s3a = {"access.key": "none", "secret.key": "none", "endpoint.region": "us-east-1"}
    s3a["aws.credentials.provider"] = "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider"
    s3a |= {"endpoint": f"http://127.0.0.1:{servers.free_port()}", "path.style.access": "true"}
    s3a |= {"attempts.maximum": "1", "retry.limit": "1"}
    settings = {f"spark.hadoop.fs.s3a.{key}": value for key, value in s3a.items()}
    client = "s3a" if pyspark.__version__ >= "4" else "s3a35"
    settings["spark.driver.extraClassPath"] = (ROOT / ".build" / f"{client}.classpath").read_text()
    with sessions.own_jvm("local[2]", settings, AWS_EC2_METADATA_DISABLED="true") as session:
        yield session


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
        options = {"engine": "auto" if n % 2 else "jvm", "storage_options": store.options}
        return nb.write(data, f"{store.url}/race", mode="append", **options)

    with ThreadPoolExecutor(6) as pool:
        latest = max(pool.map(append, range(12)), key=len)
    assert (latest.version, sorted(latest["id"])) == (12, list(range(12)))


def test_auto_takes_the_jvm_engine_with_storage_options(spark, store, caplog):
    url, options = f"{store.url}/a%41#1", {"storage_options": store.options}
    with caplog.at_level(logging.INFO, "ndbridge"):
        ds = nb.write(spark.range(3), url, **options)
        assert ds.to_spark(spark).count() == 3
    assert [r.message for r in caplog.records if r.name == "ndbridge"] == [
        "using the jvm engine"
    ] * 2
    assert ds["id"].tolist() == [0, 1, 2]


@on("minio")
def test_a_store_that_hadoop_cannot_reach_is_found_before_the_job(
    spark, store, monkeypatch, caplog
):
    monkeypatch.setattr(hadoop, "settings", lambda _: {})
    url, options = f"{store.url}/far", {"storage_options": store.options}
    trap = spark.range(1).selectExpr("cast(raise_error('the job ran') as int) as trap")
    with pytest.raises(nb.Error, match="Hadoop cannot reach"):
        nb.write(trap, url, engine="jvm", **options)
    assert nb.write(spark.range(1), url, **options).version == 1
    assert "arrow engine: Spark's Hadoop cannot reach" in caplog.text


@on("minio")
def test_hadoop_logs_in_with_the_profile_that_was_named(spark, store, tmp_path, monkeypatch):
    keys = f"aws_access_key_id = {servers.KEY}\naws_secret_access_key = {servers.SECRET}"
    (tmp_path / "credentials").write_text(f"[research]\n{keys}")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "credentials"))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    options = {key: store.options[key] for key in ("endpoint", "region", "client_options")}
    options["profile"] = "research"
    ds = nb.write(spark.range(2), f"{store.url}/profile", engine="jvm", storage_options=options)
    assert ds["id"].tolist() == [0, 1]


@on("minio")
def test_the_data_source_commits_where_hadoop_has_a_conditional_put(spark, store):
    url, options = f"{store.url}/source", store.options
    nb.write(spark.range(1), url, engine="jvm", storage_options=options)
    store = open_store(url, options)
    writer = (
        spark.range(1).write.format("ndbridge").mode("append").options(**hadoop.settings(store))
    )
    if pyspark.__version__ < "4":
        with pytest.raises(Exception, match="single_writer"):
            writer.save(store.hadoop_url())
        writer = writer.option("single_writer", True)
    writer.save(store.hadoop_url())
    assert len(nb.open(url, storage_options=options)) == 2


def test_both_languages_read_and_extend_the_log_that_the_data_source_wrote(spark, store):
    url, options = f"{store.url}/log", {"storage_options": store.options}
    files = open_store(url, store.options)
    settings = dict(hadoop.settings(files))
    settings["single_writer"] = pyspark.__version__ < "4" and url.startswith("s3")
    note = {"comment": "x" * 70_000}  # a large manifest starts the log 31 commits sooner
    nb.register(spark)

    def append(n):
        df = spark.range(n, n + 1, numPartitions=1).withMetadata("id", note)
        writer = df.write.format("ndbridge").options(**settings, commit_id=f"n{n}")
        writer.save(files.hadoop_url(), mode="append")

    def check(rows, commits):
        ds = nb.open(url, **options)
        assert [commit["commit_id"] for commit in ds.history] == [f"n{n}" for n in range(commits)]
        df = spark.read.format("ndbridge").options(**hadoop.settings(files))
        df = df.load(files.hadoop_url())
        assert [row.id for row in df.collect()] == ds["id"].tolist() == list(range(rows))
        assert df.schema["id"].metadata == note
        return set(files.list("log"))

    for n in range(9):
        append(n)
    of_the_jvm = check(rows=9, commits=9)
    assert len(of_the_jvm) == 3  # of commits, of shards, and of Spark's fields
    nine_shards = {"id": list(range(9, 18))}
    nb.write(nine_shards, url, mode="append", commit_id="n9", shard_bytes=1, **options)
    append(0)  # which only a log file shows to have landed
    assert check(rows=18, commits=10) > of_the_jvm


@on("moto")
def test_the_jvm_engine_refuses_a_server_that_ignores_the_condition(spark, store):
    url, options = f"{store.url}/careless", {"storage_options": store.options}
    with pytest.raises(nb.Error, match="single_writer"):
        nb.write(spark.range(1), url, engine="jvm", **options)
    assert len(nb.write(spark.range(1), url, engine="jvm", single_writer=True, **options)) == 1


@on("minio")
def test_errors_show_no_credentials(store):
    secret = "hunter" + "2"
    for wrong in ({"secret_access_key": secret}, {"access_key_id": secret}):
        with pytest.raises(PermissionError) as caught:
            nb.write({"n": [1]}, f"{store.url}/denied", storage_options=store.options | wrong)
        shown = "".join(traceback.format_exception(caught.value))
        assert secret not in shown
        assert "dummy" not in shown
