"""A Delta table gives the rows of its current version."""

import datetime
import json

import deltalake
import pyarrow as pa
import pytest

import ndbridge as nb
from ndbridge.arrow.spark_types import VECTOR
from ndbridge.interop.sources import size_of
from support import servers
from support.converted import converted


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


def test_in_a_bucket(tmp_path):
    for n in (1, 2):
        deltalake.write_deltalake(tmp_path, pa.table({"n": [n]}), mode="overwrite")
    with servers.moto() as s3:
        for file in filter(lambda path: path.is_file(), tmp_path.rglob("*")):
            s3.client.upload_file(str(file), s3.bucket, f"t/{file.relative_to(tmp_path)}")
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
