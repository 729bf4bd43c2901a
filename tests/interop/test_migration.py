"""`convert` moves a table in and out with its partitions, labels and dates."""

import json
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ndbridge as nb
from support.converted import converted, listed
from support.specs import numbers

pytestmark = pytest.mark.libraries

DAYS = [date(2026, 3, 1), date(2026, 3, 1), date(2026, 3, 2)]
TABLE = pa.table({"n": [1, 2, 3], "x": [0.5, 1.5, 2.5], "day": DAYS})


def write_delta(path):
    pytest.importorskip("deltalake").write_deltalake(path, TABLE, partition_by=["day"])


@pytest.mark.parametrize(
    "write",
    [
        lambda path: pq.write_to_dataset(TABLE, path, partition_cols=["day"]),
        write_delta,
        lambda path: nb.write(TABLE, path, partition_by=["day"]),
    ],
)
def test_a_new_dataset_keeps_the_partitions(tmp_path, write):
    write(source := tmp_path / "source")
    for name, options, expected in [
        ("kept", {}, [{"day": day} for day in DAYS[1:]]),
        ("none", {"partition_by": []}, []),
        ("other", {"partition_by": ["n"]}, [{"n": n} for n in (1, 2, 3)]),
        ("lacking", {"columns": ["n"]}, []),
    ]:
        nb.convert(source, tmp_path / name, **options)
        ds = nb.open(tmp_path / name)
        assert (ds.partitions, sorted(ds["n"]), ds.version) == (expected, [1, 2, 3], 1)
    nb.convert(source, tmp_path / "none", mode="append")
    assert nb.open(tmp_path / "none").partitions == []


def test_keys_that_cannot_be_partitions_stay_columns(tmp_path):
    pq.write_to_dataset(TABLE, tmp_path / "source", partition_cols=["x"])
    nb.convert(tmp_path / "source", tmp_path / "ds")
    ds = nb.open(tmp_path / "ds")
    assert (ds.partitions, ds["x"].tolist()) == ([], [0.5, 1.5, 2.5])


@pytest.mark.parametrize(
    "keys", [DAYS, ["7", "7", "8"], ["a/b=c", "..", None], np.int8([1, 1, 2]), [True, False, None]]
)
def test_partitions_go_to_folders_and_back(tmp_path, keys):
    ds = nb.write({"n": [1, 2, 3], "key": keys}, tmp_path / "ds", partition_by=["key"])
    nb.convert(ds.path, tmp_path / "out", to="parquet")
    assert len([*tmp_path.glob("out/key=*/*.parquet")]) == len(ds.partitions)
    assert sorted(pq.read_table(tmp_path / "out", partitioning=None)["n"].to_pylist()) == [1, 2, 3]
    nb.convert(tmp_path / "out", tmp_path / "back")
    back = nb.open(tmp_path / "back")
    assert nb.compare(ds, back).ok
    assert back.partitions == ds.partitions


def test_a_folder_is_replaced_only_if_convert_wrote_it(tmp_path):
    ds, options = nb.write(TABLE, tmp_path / "ds"), {"to": "parquet", "mode": "overwrite"}
    for name in ("n", "day"):
        nb.convert(ds, tmp_path / "out", partition_by=[name], **options)
    assert sorted(path.name for path in tmp_path.glob("out/*=*")) == [f"day={d}" for d in DAYS[1:]]
    with pytest.raises(FileExistsError):
        nb.convert(ds, tmp_path / "ds", partition_by=["day"], **options)
    with pytest.raises(nb.Error, match="leave partition_by= out"):
        nb.convert(ds, tmp_path / "x.npz", partition_by=["day"])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["ds", "out"]


def test_a_day_or_a_tagged_version_goes_to_parquet(tmp_path):
    ds = nb.write(TABLE, tmp_path / "ds", partition_by=["day"])
    nb.tag(ds.path, "first")
    nb.write(TABLE, ds.path, mode="append")
    nb.convert(nb.open(ds.path, version="first"), tmp_path / "all.parquet")
    assert pq.read_table(tmp_path / "all.parquet").to_pydict() == TABLE.to_pydict()
    day = nb.open(ds.path, filters=[("day", "=", DAYS[2])], dtypes={"n": "int8"}).select(["n"])
    nb.convert(day, tmp_path / "day.parquet")
    assert pq.read_table(tmp_path / "day.parquet") == pa.table({"n": np.int8([3, 3])})


def test_class_names_are_labels(tmp_path):
    def write(name, names):
        about = {"info": {"features": {"y": {"names": names, "_type": "ClassLabel"}}}}
        table = pa.table({"y": [0, 1]}).replace_schema_metadata({"huggingface": json.dumps(about)})
        pq.write_table(table, tmp_path / name)

    write("a.parquet", ["ham", "spam"])
    nb.convert(tmp_path / "a.parquet", tmp_path / "_ds")
    assert nb.open(tmp_path / "_ds").labels("y") == ["ham", "spam"]
    write("b.parquet", ["spam", "ham"])
    with pytest.raises(nb.SchemaError, match="'y'"):
        nb.convert(tmp_path, tmp_path / "_both")


@pytest.fixture
def csv_of(tmp_path):
    def write(*cells):
        lines = (f'{n},"{cell}"\n' if cell else f"{n},\n" for n, cell in enumerate(cells, 5))
        (tmp_path / "in.csv").write_text("n,x\n" + "".join(lines))
        return tmp_path / "in.csv"

    return write


@pytest.mark.parametrize(
    "cells",
    [
        ("2026-03-01", "2026-03-13"),
        ("2026/3/1", "2026/3/13"),
        ("01/03/2026", "13/03/2026"),
        ("3/1/2026", "3/13/2026"),
        ("1.3.2026", "13.3.2026"),
        ("1 Mar 2026", "13-MAR-2026"),
        ("March 1st, 2026", "Fri, 13 March 2026"),
    ],
)
def test_dates_however_they_are_spelled(csv_of, cells):
    assert converted(csv_of(*cells, ""))["x"] == [date(2026, 3, 1), date(2026, 3, 13), None]


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (("01/03/2026", "02/03/2026"), "day and month cannot be told apart"),
        (("13/03/2026", "03/14/2026"), "day first, and others the month"),
        (("13/03/26", "14/03/26"), "century"),
    ],
)
def test_unclear_dates_are_refused(csv_of, cells, cause):
    with pytest.raises(nb.Error, match=cause):
        converted(csv_of(*cells))
    assert converted(csv_of(*cells), dtypes={"x": "text"})["x"] == list(cells)


def test_a_date_format_settles_it(csv_of):
    assert converted(csv_of("01/03/26"), date_format="%d/%m/%y")["x"] == [date(2026, 3, 1)]


@pytest.mark.parametrize("cells", [("1.2.3", "1.2.4"), ("1 Mar 2026", "soon"), ("31/02/2026",)])
def test_what_is_no_date_is_text(csv_of, cells):
    assert converted(csv_of(*cells))["x"] == list(cells)


def test_a_dataset_that_has_dates_as_text_keeps_taking_them(csv_of, tmp_path):
    nb.write({"n": [1], "x": ["01/02/2026"]}, tmp_path / "ds")
    nb.convert(csv_of("01/03/2026"), tmp_path / "ds", mode="append")
    assert listed(nb.open(tmp_path / "ds")["x"]) == ["01/02/2026", "01/03/2026"]


def test_codes_with_letters_are_text(tmp_path):
    codes = [f"QX {n}" if n % 4 == 0 else str(5000 + n) for n in range(40)]
    (tmp_path / "in.csv").write_text("code,fare\n" + "".join(f"{code},7.5\n" for code in codes))
    assert converted(tmp_path / "in.csv")["code"] == codes


@pytest.mark.parametrize("text", ["0,1,2\n5,25,1\n", "2024,2025\n7,9\n", "1,2,3\n0.5,7,9\n"])
def test_a_header_of_numbers_is_not_guessed(tmp_path, text):
    (file := tmp_path / "in.csv").write_text(text)
    with pytest.raises(nb.Error, match="give header="):
        converted(file)
    assert list(converted(file, header=True)) == text.split()[0].split(",")


@pytest.mark.parametrize("name", ["x.npy", "x.NPZ", "x.parquet", "x.csv.gz"])
def test_no_file_is_saved_under_another_extension(side, tmp_path, name):
    with pytest.raises(nb.Error, match="is named like"):
        side.save(tmp_path / name, numbers(1))
    assert not [*tmp_path.iterdir()]
    with pytest.raises(nb.Error, match="is named like"):
        nb.convert(nb.write({"n": [1]}, tmp_path / "ds"), tmp_path / name, to="tfrecord")
