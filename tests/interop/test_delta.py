"""A Delta table gives the rows of its current version."""

import datetime
import json
import os
from contextlib import nullcontext

import deltalake
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ndbridge as nb
from ndbridge.arrow.spark_types import VECTOR
from ndbridge.interop.sources import size_of
from support import servers
from support.converted import converted


@pytest.fixture(scope="module")
def s3():
    with servers.moto() as server, pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        yield server


def upload(s3, folder, key, bucket=None):
    for file in filter(lambda path: path.is_file(), folder.rglob("*")):
        s3.client.upload_file(str(file), bucket or s3.bucket, f"{key}/{file.relative_to(folder)}")


def clone(source, target, place):
    (target / "_delta_log").mkdir(parents=True)
    for log in source.glob("_delta_log/*.json"):
        text = log.read_text().replace('"path":"', f'"path":"{place}/')
        assert place in text
        (target / "_delta_log" / log.name).write_text(text)


def test_deleted_rows_stay_deleted_and_appends_come_in_order(tmp_path):
    for mode, n in (("error", 9), ("overwrite", 0), *(("append", n) for n in range(1, 6))):
        rows = pa.table({"n": [n], "shop": [f"a b/{9 - n}"]})
        deltalake.write_deltalake(tmp_path, rows, mode=mode, partition_by=["shop"])
    deltalake.DeltaTable(tmp_path).delete("n = 2")
    kept = [0, 1, 3, 4, 5]
    assert converted(tmp_path) == {"n": kept, "shop": [f"a b/{9 - n}" for n in kept]}
    assert converted(tmp_path, columns=["n"]) == {"n": kept}
    assert size_of(str(tmp_path)) == 5 * next(tmp_path.glob("*/*.parquet")).stat().st_size
    with pytest.raises(nb.Error, match="Delta table"):
        converted(tmp_path, format="parquet")
    deltalake.DeltaTable(tmp_path).delete()
    assert converted(tmp_path) == {"n": [], "shop": []}


def test_a_table_with_deletion_vectors_enabled(tmp_path):
    rows = pa.table({"n": [1, 2], "day": [datetime.date(2026, 1, 1), datetime.date(1000, 1, 1)]})
    deltalake.write_deltalake(tmp_path, rows, configuration={"delta.enableDeletionVectors": "true"})
    with pytest.raises(nb.Error, match="legacy calendar"):
        converted(tmp_path)
    deltalake.DeltaTable(tmp_path).delete("n = 2")
    assert converted(tmp_path) == {"n": [1], "day": [datetime.date(2026, 1, 1)]}


def test_in_a_bucket(s3, tmp_path):
    for n in (1, 2):
        deltalake.write_deltalake(tmp_path, pa.table({"n": [n]}), mode="overwrite")
    upload(s3, tmp_path, "t")
    assert converted(f"{s3.url}/t", storage_options=s3.options) == {"n": [2]}


def test_a_table_with_spark_s_vectors_is_refused_with_advice(tmp_path):
    deltalake.write_deltalake(tmp_path, pa.table({"v": [1]}))
    log = next(tmp_path.glob("_delta_log/*.json"))
    log.write_text(log.read_text().replace('\\"long\\"', json.dumps(json.dumps(VECTOR))[1:-1]))
    with pytest.raises(nb.Error, match="read it in Spark"):
        converted(tmp_path)


def test_a_damaged_log(tmp_path):
    deltalake.write_deltalake(tmp_path, pa.table({"n": [1]}))
    next(tmp_path.glob("_delta_log/*.json")).write_text("{")
    with pytest.raises(nb.DamagedError):
        converted(tmp_path)


def test_a_url_is_literal_and_a_profile_logs_in(s3, tmp_path, monkeypatch):
    for n, key in enumerate(["run", "run#1", "my run", "r%75n"]):
        deltalake.write_deltalake(tmp_path / str(n), pa.table({"n": [n]}))
        upload(s3, tmp_path / str(n), key)
    (tmp_path / "config").write_text(
        f"[profile lab]\nregion = us-east-1\nendpoint_url = {s3.endpoint}\n"
        f"aws_access_key_id = {servers.KEY}\naws_secret_access_key = {servers.SECRET}\n"
    )
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    by_profile = {"profile": "lab", "metadata_endpoint": s3.endpoint, "retry_seconds": 1}
    for options in (s3.options, by_profile):
        assert converted(f"{s3.url}/run#1", storage_options=options) == {"n": [1]}
    assert converted(f"{s3.url}/my run", storage_options=s3.options) == {"n": [2]}
    with pytest.raises(nb.Error, match="decode the %"):
        converted(f"{s3.url}/r%75n", storage_options=s3.options)


@pytest.mark.parametrize("deletion_vectors", ["false", "true"])
def test_a_shallow_clone(s3, tmp_path, deletion_vectors):
    rows, source = {"n": [1], "shop": ["a b%"]}, tmp_path / "source"
    settings = {"delta.enableDeletionVectors": deletion_vectors}
    deltalake.write_deltalake(source, pa.table(rows), partition_by="shop", configuration=settings)
    clone(source, tmp_path / "local", f"file:{source}")
    assert converted(tmp_path / "local") == rows
    s3.client.create_bucket(Bucket="other")
    for bucket in (s3.bucket, "other"):
        upload(s3, source, key := f"{bucket}-{deletion_vectors}", bucket)
        clone(source, tmp_path / key, f"s3://{bucket}/{key}")
        upload(s3, tmp_path / key, f"{key}-clone")
        is_refused = (bucket, deletion_vectors) == ("other", "true")
        with pytest.raises(nb.Error, match="clone") if is_refused else nullcontext():
            assert converted(f"{s3.url}/{key}-clone", storage_options=s3.options) == rows
    upload(s3, tmp_path / "local", key := f"of-a-disk-{deletion_vectors}")
    with pytest.raises(nb.Error, match="another kind of store"):
        converted(f"{s3.url}/{key}", storage_options=s3.options)


@pytest.mark.parametrize("deletion_vectors", ["false", "true"])
def test_the_end_of_time_in_old_timestamps(tmp_path, deletion_vectors):
    end = datetime.datetime(9999, 12, 31)
    kind = pa.timestamp("us", "UTC")
    rows = pa.table({"at": pa.array([end], kind), "all": pa.array([[end]], pa.list_(kind))})
    settings = {"delta.enableDeletionVectors": deletion_vectors}
    deltalake.write_deltalake(tmp_path, rows, configuration=settings)
    file, log = next(tmp_path.glob("*.parquet")), next(tmp_path.glob("_delta_log/*.json"))
    size = f'"size":{file.stat().st_size}'
    pq.write_table(rows, file, use_deprecated_int96_timestamps=True, store_schema=False)
    log.write_text(log.read_text().replace(size, f'"size":{file.stat().st_size}'))
    assert converted(tmp_path) == {"at": [end], "all": [[end]]}


def test_an_unnamed_pandas_index_is_left_out(tmp_path):
    deltalake.write_deltalake(tmp_path, pa.table(pd.DataFrame({"x": [0.5, 1.5, 2.5]}, [7, 3, 4])))
    assert list(converted(tmp_path)) == ["x"]
    assert converted(tmp_path, columns=["__index_level_0__"]) == {"__index_level_0__": [7, 3, 4]}
