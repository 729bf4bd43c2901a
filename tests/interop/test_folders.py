"""Tables that are folders of parts, on a disk and in a bucket."""

import bz2
import datetime
import gzip
import json
import sys
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ndbridge as nb
from ndbridge.cli import main
from ndbridge.serializers import serialize
from support import servers
from support.converted import converted

MARKERS = {"_SUCCESS": b"", ".part-0.crc": b"crc", "_temporary/0/part-9": b"x", "_metadata": b"x"}


def parquet(**columns):
    pq.write_table(pa.table(columns), sink := pa.BufferOutputStream())
    return sink.getvalue().to_pybytes()


def one_row(extension, n):
    if extension == ".parquet":
        return parquet(label=[n])
    if extension == ".tfrecord":
        return serialize({"label": [n]}, "application/x-tfrecord")
    return gzip.compress(b"label\n%d\n" % n) if extension == ".csv.gz" else b"%d 1:1\n" % n


@pytest.fixture
def folder(tmp_path):
    def folder(files):
        for name, data in files.items():
            (tmp_path / "t" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "t" / name).write_bytes(data)
        return tmp_path / "t"

    return folder


@pytest.fixture(scope="module")
def s3():
    pytest.importorskip("moto", reason="only the development environment has this server")
    with servers.moto() as server:
        yield server


@pytest.mark.parametrize("extension", [".parquet", ".csv.gz", ".libsvm", ".tfrecord"])
@pytest.mark.parametrize("in_bucket", [False, True])
def test_parts_in_the_order_of_their_numbers(folder, request, extension, in_bucket):
    files = {f"day={n // 6 + 9}/part.{n}{extension}": one_row(extension, n) for n in range(12)}
    files |= MARKERS | {f"day=9/part.99{extension}": b""}
    source, options = folder(files), {}
    if in_bucket:
        s3 = request.getfixturevalue("s3")
        source, options = f"{s3.url}/t {extension}", {"storage_options": s3.options}
        for name, data in files.items():
            s3.client.put_object(Bucket=s3.bucket, Key=f"t {extension}/{name}", Body=data)
    found = converted(source, **options)
    assert (found["label"], found["day"]) == (list(range(12)), [9] * 6 + [10] * 6)
    assert converted(source, columns=["day"], **options) == {"day": found["day"]}
    assert converted(f"{source}/day=10/part.7{extension}", **options)["label"] == [7]


@pytest.mark.parametrize(
    ("names", "values"),
    [
        (["-1", "5", "__HIVE_DEFAULT_PARTITION__"], [5, -1, None]),
        (["007", "12"], ["007", "12"]),
        (["1.10", "1.5"], ["1.5", "1.10"]),
        (["0.5", "2.0"], [0.5, 2.0]),
        (["false", "true"], [False, True]),
        (["2026-01-02"], [datetime.date(2026, 1, 2)]),
        (["NA", "a%2Fb%3Dc é"], ["NA", "a/b=c é"]),
    ],
)
def test_the_type_of_a_partition(folder, names, values):
    source = folder({f"_key={name}/a.csv": b"n\n1\n" for name in names})
    assert converted(source)["_key"] == values
    assert isinstance(converted(source, dtypes={"_key": "text"})["_key"][0], str)


def test_a_partition_is_read_as_the_type_that_is_asked_for(folder):
    source = folder({"hour=07/at=2026-01-02 09%3A30/a.csv": b"n\n1\n"})
    found = converted(source, dtypes={"hour": "int8", "at": "datetime64[us]"})
    assert found == {"n": [1], "hour": [7], "at": [datetime.datetime(2026, 1, 2, 9, 30)]}
    with pytest.raises(nb.Error, match="column 'at': a folder's name is no int64"):
        converted(source, dtypes={"at": "int64"})


def test_spark_s_text_may_hold_another_delimiter_unquoted(folder):
    source = folder({"part-00000-0123abcd-c000.csv": b"1,a;b;c\n2,d;e;f\n", "_SUCCESS": b""})
    with pytest.raises(nb.Error, match="',' or at ';'; give delimiter="):
        converted(source)
    assert converted(source, delimiter=",") == {"c0": [1, 2], "c1": ["a;b;c", "d;e;f"]}


def test_columns_are_matched_by_name_and_typed_by_all_parts(folder, tmp_path):
    expected = {"x": [1, 2.5, None], "note": [None, "a", None], "y": [None, 20, 30]}
    parts = [parquet(x=[1], note=[None]), parquet(y=[20], note=["a"], x=[2.5]), parquet(y=[30])]
    source = folder({f"p/{n}.parquet": part for n, part in enumerate(parts)})
    folder({"c/0.csv": b"x,note\n1,\n", "c/1.csv": b"y,note,x\n20,a,2.5\n", "c/2.csv": b"y\n30\n"})
    folder({"c/3.csv": b"x,y\n"})
    assert converted(source / "p") == converted(source / "c") == expected
    assert converted(source / "p", columns=["note"]) == {"note": expected["note"]}
    folder({"l/a.libsvm": b"1 1:5\n", "l/b.libsvm": b"0 0:1 2:3\n"})
    assert converted(source / "l", index_base=0)["features"] == [[0, 5, 0], [1, 0, 3]]


def test_a_stream_s_folder_has_only_the_files_that_its_log_lists(folder):
    log = "v1\n" + json.dumps({"path": "file:///elsewhere/part-a.parquet", "action": "add"})
    files = {"part-a.parquet": parquet(n=[1]), "part-b.parquet": parquet(n=[1])}
    assert converted(folder(files | {"_spark_metadata/0": log.encode()})) == {"n": [1]}


@pytest.mark.parametrize(
    ("files", "inner", "message"),
    [
        ({"b.parquet": parquet(n=["a"])}, "", "b.parquet: column 'n' is string, and int64"),
        ({"b.parquet": parquet(n=[0.5]), "c.parquet": parquet(n=[2**60 + 1])}, "", "c.parquet"),
        ({"b.parquet": parquet(n=[2])[:-9]}, "", "b.parquet: it is damaged"),
        ({"b.parquet": parquet(n=[0.5]), "a.parquet": parquet(n=[Decimal("0.1")])}, "", "decimal"),
        ({"z/a.csv.bz2": bz2.compress(b"n\n1\n")}, "z", "compressed, but not by gzip"),
        ({"notes.txt": b"some notes"}, "", "one format.*notes.txt"),
        ({"old/b.parquet": b""}, "", "the folder old"),
        ({"k=1/b.parquet": b""}, "", "not partitioned alike"),
        ({".hoodie/hoodie.properties": b""}, "", "Hudi"),
        ({"metadata/v1.metadata.json": b"", "data/a.parquet": b""}, "", "Iceberg"),
        ({"metadata/v1.metadata.json": b"", "data/k=1/a.parquet": b""}, "data/k=1", "Iceberg"),
        ({"_delta_log/0.json": b"", "k=1/a.parquet": b""}, "k=1", "Delta"),
        ({"k=1/_SUCCESS": b""}, "k=1", "files of rows"),
    ],
)
def test_refusals(folder, files, inner, message):
    with pytest.raises(nb.Error, match=message):
        converted(folder({"a.parquet": parquet(n=[1])} | files) / inner)


def test_inspect_and_verify(folder, monkeypatch, capsys):
    files = {"k=1/a.csv": b"n\n1\n2\n", "k=2/a.csv": b"n\n3\n"}
    for command in ("inspect", "verify"):
        monkeypatch.setattr(sys, "argv", ["", command, "--json", str(folder(files | MARKERS))])
        with pytest.raises(SystemExit, match=r"None|0|^$"):
            main()
    inspected, verified = map(json.loads, capsys.readouterr().out.splitlines())
    assert inspected["bytes"] == 10
    assert [(column["name"], column["rows"]) for column in inspected["columns"]] == [
        ("n", 3),
        ("k", 3),
    ]
    assert verified == {"ok": True, "checksums": False}


@pytest.mark.parametrize("claimed", [0, 50])
def test_a_footer_with_a_wrong_count_of_rows(folder, claimed):
    data = parquet(n=list(range(37)))
    count = b"\x16%c\x19"  # Thrift's field for it, twice its value, and the next field
    assert data.count(count % 74) == 1
    source = folder({"a.parquet": data.replace(count % 74, count % (2 * claimed))})
    assert pq.read_metadata(source / "a.parquet").num_rows == claimed
    assert converted(source) == {"n": list(range(37))}


def test_an_unsupported_column_matters_only_if_it_is_selected(folder):
    source = folder({"a.parquet": parquet(n=[1], at=[datetime.time(9, 30)])})
    assert converted(source, columns=["n"]) == {"n": [1]}
    with pytest.raises(nb.Error, match=r"column 'at'.*cannot be stored"):
        converted(source)
    with pytest.raises(nb.Error, match=r"no column 'm'; the columns are \['n', 'at'\]"):
        converted(source, columns=["m"])


def test_only_what_databricks_committed_counts(tmp_path):
    (folder := tmp_path / "day=1").mkdir()
    jobs = ["vacuumed", "overwritten", "good", "good", "running", "closing"]
    names = [f"part-{n:05}-tid-{job}-uuid-{n}-c000.csv" for n, job in enumerate(jobs)]
    for n, name in enumerate(names):
        (folder / name).write_text(f"n\n{n}\n")
    markers = {f"_started_{job}": "" for job in jobs[2:]} | {
        "_committed_overwritten": json.dumps({"added": [names[1]], "removed": []}),
        "_committed_good": json.dumps({"added": [names[3]], "removed": [names[1]]}),
        "_committed_closing": "",
        "_committed_vacuum1": json.dumps({"added": [], "removed": ["_committed_vacuumed"]}),
    }
    for name, text in markers.items():
        (folder / name).write_text(text)
    assert converted(tmp_path) == {"n": [0, 3], "day": [1, 1]}
    (folder / "_committed_good").write_text('{"added": [')
    with pytest.raises(nb.DamagedError, match="_committed_good"):
        converted(tmp_path)
