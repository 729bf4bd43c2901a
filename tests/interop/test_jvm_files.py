"""Scala's readers and writers of IDX, npz, TFRecord and CSV, against Python's and others'."""

import gzip
import io
import json
import os
import struct
import subprocess
import zipfile
from decimal import Decimal

import google_crc32c
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import ndbridge as nb
from support import golden, specs
from support.converted import converted, listed
from support.sides import ROOT, ScalaSide, java

TENSORFLOW = ROOT / "tests" / "data" / "golden" / "tensorflow"
MATRIX = np.array([[0, 1.5, 0, -2], [0, 0, 0, 0], [3, 0, 4, 0]], np.float32)
TEXTS = ["plain", "", " é 🙂 ", 'a,"b"\r\nc', "=1+1", "'=1", "-x", "@", "\tx", "'tis", "NA", "#"]


class Jvm(ScalaSide):
    """Its small heap makes the limits small: 32 MiB for a file."""

    def __init__(self, has_csv=True):
        # Only the core's own classpath has its optional library.
        core = java("core", "")[-2].split(os.pathsep)
        self.jars = [jar for jar in core if has_csv and "commons-csv" in jar]
        super().__init__()

    def command(self):
        *start, classpath, main = java("tensorflow", "peer.OtherFormats", "-Xmx96m")
        return [*start, os.pathsep.join([classpath, *self.jars]), main]

    def load(self, kind, path, **options):
        self.ask(f"load {kind}", os.path.abspath(path), ours=os.path.abspath("scala"), **options)
        return nb.load("scala")

    def parse(self, kind, data, **options):
        return self.load(kind, put(data), **options)

    def save(self, kind, path, value, **options):
        nb.save("value", value)
        self.ask(f"save {kind}", os.path.abspath(path), ours=os.path.abspath("value"), **options)

    def agrees(self, kind, path, **options):
        """Both sides read the same, with the same types and bits."""
        found = self.load(kind, path, **options)
        nb.convert(path, "python.safetensors", format=kind, mode="overwrite", **options)
        assert exact(found) == exact(nb.load("python.safetensors"))
        return found


@pytest.fixture(scope="module")
def jvm():
    side = Jvm()
    yield side
    side.close()


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def exact(value):
    if isinstance(value, dict):
        return [(name, exact(column)) for name, column in value.items()]
    if isinstance(value, nb.Masked):
        return [exact(value.values[i]) if valid else None for i, valid in enumerate(value.valid)]
    if isinstance(value, nb.Ragged):
        return value.offsets.tolist(), exact(value.values)
    if sp.issparse(value):
        return specs.describe(value, None)
    array = np.asarray(value)
    if array.dtype.kind in "OSU":
        return array.shape, array.tolist()
    return array.shape, array.dtype.name, array.astype(array.dtype.name).tobytes()


def put(data, name="file"):
    with open(name, "wb") as stream:
        stream.write(data.encode() if isinstance(data, str) else data)
    return name


def read(path):
    with open(path, "rb") as stream:
        return stream.read()


def saved(save, *values, **named):
    save(stream := io.BytesIO(), *values, **named)
    return stream.getvalue()


def zipped(files):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return stream.getvalue()


def idx(array, code=0x0D):
    header = bytes([0, 0, code, array.ndim]) + np.array(array.shape, ">u4").tobytes()
    return header + array.astype(array.dtype.newbyteorder(">")).tobytes()


def sealed(data):
    crc = google_crc32c.value(data)
    return data + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def framed(record):
    return sealed(struct.pack("<Q", len(record))) + sealed(record)


def example(name, feature):
    def field(number, data):
        return bytes([number << 3 | 2, len(data)]) + data

    return framed(field(1, field(1, field(1, name.encode()) + field(2, feature))))


def refused(message, call, *arguments, **options):
    with pytest.raises(nb.Error, match=message):
        call(*arguments, **options)


def test_idx(jvm):
    codes = {"uint8": 8, "int8": 9, "int16": 11, "int32": 12, "float32": 13, "float64": 14}
    for dtype, code in codes.items():
        for shape in ([2, 3, 4], [0, 2], [7]):
            array = specs.build(specs.dense(dtype, shape))
            assert exact(jvm.agrees("idx", put(idx(array, code)))) == exact(array)
    plain = idx(MATRIX)
    packed = gzip.compress(plain[:20]) + gzip.compress(plain[20:])
    for data in (packed, zipped({"a": plain}), zipped({"a.gz": packed, "__MACOSX/._a": "x"})):
        assert exact(jvm.agrees("idx", put(data))) == exact(jvm.parse("idx stream", data))
    both = zipped({"images": plain, "in/labels.gz": gzip.compress(idx(MATRIX[0]))})
    assert exact(jvm.parse("idx", both, entry="in/labels.gz")) == exact(MATRIX[0])
    refused("2 files.*'images'.*IdxFile.load", jvm.parse, "idx", both)
    refused("'x' is not among", jvm.parse, "idx", both, entry="x")
    refused("no zip", jvm.parse, "idx", plain, entry="x")
    refused("cut short", jvm.parse, "idx", plain[:-1])
    refused("more follows", jvm.parse, "idx", plain + b"\0")
    refused("expected an IDX header", jvm.parse, "idx", "a,b\n")
    refused("no such file", jvm.load, "idx", "absent")


def test_named_arrays(jvm):
    dtypes = [*specs.SPARSE_DTYPES, "float16", *specs.TIMES]
    arrays = {dtype: specs.build(specs.dense(dtype, [2, 3])) for dtype in dtypes} | {
        "fortran": np.asfortranarray(MATRIX.astype(">f8")),
        "scalar": np.array(5),
        "é/empty": np.zeros((0, 2)),
        "text": np.array(["\ufeffa", "", "é🙂", "a\0b"]),
        "grid": np.array([["a", "bc", "d"], ["e", "", "f"]], ">U2", order="F"),
        "bytes": np.array([b"\xff", b"abc"]),
    }
    for save in (np.savez, np.savez_compressed):
        assert exact(jvm.agrees("npz", put(saved(save, **arrays)))) == exact(arrays)
    assert exact(jvm.load("npz stream", "file")) == exact(arrays)
    for kind in ("npz", "npz stream"):
        jvm.save(kind, "x.npz", arrays)
        with np.load("x.npz") as loaded:
            assert exact(dict(loaded)) == exact(arrays)
    jvm.save("npz", "x.npz", MATRIX)
    assert exact(jvm.agrees("npz", "x.npz")) == exact(MATRIX)


def test_zip64(jvm, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 1)
    data = saved(np.savez, a=MATRIX, b=MATRIX)
    assert b"PK\x06\x06" in data
    assert exact(jvm.parse("npz", data)) == exact({"a": MATRIX, "b": MATRIX})


def test_sparse_matrices(jvm):
    unsorted = sp.csr_matrix(([1, 0, 3], [2, 0, 1], [0, 2, 3]), (2, 3))
    matrices = [make(MATRIX) for make in (sp.csr_matrix, sp.csc_matrix, sp.coo_matrix)]
    matrices += [unsorted, sp.csr_matrix((0, 3)), sp.csr_matrix((2, 2**40), dtype=bool)]
    for matrix in matrices:
        found = jvm.agrees("npz", put(saved(sp.save_npz, matrix)))
        jvm.save("npz", "x.npz", matrix)
        assert exact(sp.load_npz("x.npz")) == exact(found)
    for shape in [(12,), (3, 2, 2)] * specs.SPARSE_OF_ANY_RANK:
        jvm.agrees("npz", put(saved(sp.save_npz, sp.coo_array(MATRIX.reshape(shape)))))
    folder, cases = golden.cases("sagemaker")
    for name in (name for name in cases if name.startswith("npz")):
        jvm.agrees("npz", folder / f"{name}.npz")


def test_npz_that_is_refused(jvm):
    csr = {"format": "csr", "shape": [1, 2], "data": [1.0], "indices": [1], "indptr": [0, 1]}
    for arrays, message in (
        ({"x": np.array([{}])}, "'x.npy'.*nothing is unpickled"),
        (csr | {"indices": [2]}, "outside the shape"),
        (csr | {"indptr": [0, 5]}, "indptr must rise"),
        (csr | {"shape": [-1, 2]}, "its shape"),
        (csr | {"format": "coo"}, "no numbers named row"),
        (csr | {"format": "dia"}, "tocsr"),
        (csr | {"data": [1, 2], "indices": [1, 1], "indptr": [0, 2]}, "two values at one position"),
        (csr | {"format": "coo", "shape": [2**40, 2], "row": [0], "col": [0]}, "over the limit"),
    ):
        refused(message, jvm.parse, "npz", saved(np.savez, **arrays))
    data = saved(np.savez, MATRIX)
    refused("fails its checksum", jvm.parse, "npz", data.replace(MATRIX.tobytes(), bytes(48)))
    refused("damaged, or of another format", jvm.parse, "npz", data[:-30])
    put(b"old", "x.npz")
    for value, message in (
        ({"x": nb.Masked(np.ones(2), [True, False])}, "'x'.*no nulls"),
        ({"x": sp.csr_matrix(MATRIX), "y": MATRIX}, "one sparse matrix alone"),
        ({"../x": MATRIX}, "no safe name"),
        ({"x": np.array(["a\0"], object)}, "NUL"),
        (dict.fromkeys(csr, MATRIX), "rename one"),
    ):
        refused(message, jvm.save, "npz", "x.npz", value)
    assert read("x.npz") == b"old"


@pytest.mark.parametrize("suffix", ["", ".gz", ".zz"])
def test_examples_that_tensorflow_wrote(jvm, suffix):
    path = TENSORFLOW / f"examples.tfrecord{suffix}"
    assert listed(jvm.agrees("tfrecord", path)) == listed(jvm.load("tfrecord stream", path))
    assert listed(jvm.load("tfrecord", path)) == {
        "id": [2**53 + 1, -(2**63), 0],
        "ids": [[-1, 2], [], None],
        "late": [None, None, 7],
        "name": ["é".encode(), None, b"\0\xff"],
        "never": [None] * 3,
        "x": [[0.5, -2], [1.5, np.inf], [0, 3]],
    }


def test_examples_are_written_as_python_writes_them(jvm):
    table = {
        "n": nb.Masked(np.array([2**53 + 1, 0, -1]), [True, False, True]),
        "flag": np.array([True, False, True]),
        "half": np.array([0.5, -0.0, 2], np.float16),
        "v": MATRIX,
        "s": sp.csr_matrix(MATRIX),
        "words": nb.Ragged([0, 2, 2, 3], np.array(["é", "", "b"], object)),
    }
    nb.save("table.safetensors", table)
    nb.convert("table.safetensors", "python.tfrecord")
    expected = exact(jvm.agrees("tfrecord", "python.tfrecord"))
    for kind, name in (("tfrecord", "x.gz"), ("tfrecord stream", "x"), ("tfrecord", "x")):
        jvm.save(kind, name, table)
        assert exact(jvm.agrees("tfrecord", name)) == expected
    assert gzip.decompress(read("x.gz")) == read("x")
    lines = subprocess.check_output([*java("tensorflow", "peer.ReadExamples"), "x", "3"])
    assert json.loads(lines.splitlines()[1]) == {
        **{"n": None, "flag": [0], "half": [0], "v": [0] * 4, "words": []},
        **{"s.indices": [], "s.values": [], "s.size": [4]},
    }


def test_a_record_whose_length_starts_as_zlib_does(jvm):
    jvm.save("tfrecord", "x", {"x": np.array([b"a" * (0x9C78 - 23)])})
    assert read("x")[:2] == b"\x78\x9c"
    jvm.agrees("tfrecord", "x")


def test_tfrecord_that_is_refused(jvm):
    ints, floats = example("x", b"\x1a\x00"), example("x", b"\x12\x00")
    for data, message in (
        (read(TENSORFLOW / "sequence.tfrecord"), "no Example.*SequenceExample"),
        (ints + framed(b"plain text"), f"byte {len(ints)}: it is no Example"),
        (example("x", b"\x22\x00"), "no Example"),
        (ints + floats, "'x'.*FLOAT_LIST here"),
        (ints[:-1], "byte 0: it is cut short"),
        (ints[:-1] + b"?", "fails its checksum"),
        (gzip.compress(ints) + gzip.compress(ints)[:5], "other than gzip follows"),
        (gzip.compress(ints) + b"?" + gzip.compress(ints)[1:], "other than gzip follows"),
        (b"", "no features"),
    ):
        refused(message, jvm.parse, "tfrecord", data)
    for table, message in (
        ({"x": np.ones(2)}, "'x'.*not float64"),
        ({"x": np.array([2**63], np.uint64)}, "does not fit"),
        ({"x": np.ones((2, 2, 2), np.float32)}, "flat lists"),
        ({"x": sp.csr_matrix(MATRIX), "x.size": MATRIX}, "'x.size' is used twice"),
    ):
        refused(message, jvm.save, "tfrecord", "x", table)


def test_csv_in_both_directions(jvm):
    rows, rng = 600, np.random.default_rng(7)
    bits = rng.integers(-(2**63), 2**63, (rows, 3))
    floats = np.where(np.isnan(bits.view(float)), np.nan, bits.view(float))
    floats[:3] = [-0.0, np.inf, -np.inf], [5e-324, 2e23, 1e7], [np.nan, 1, 2.0**63]
    table = {
        "x": floats,
        "single": floats.clip(-1e38, 1e38)[:, 0].astype(np.float32),
        "long": np.append(bits[2:, 0], [-(2**63), 2**63 - 1]),
        "unsigned": bits[:, 1].view(np.uint64),
        "flag": bits[:, 2] > 0,
        "=some": nb.Masked(np.arange(rows), np.arange(rows) % 3 > 0),
        "text": nb.Masked(np.resize(np.array(TEXTS, object), rows), np.arange(rows) % 13 > 0),
        "day": (bits[:, 0] % 50000 - 25000).astype("datetime64[D]"),
        "time": np.append(bits[2:, 1], [-(2**63), 1 - 2**63]).astype("datetime64[ns]"),
        "price": np.array([Decimal(int(n)).scaleb(-2) for n in bits[:, 2] % 9999]),
    }
    dtypes = {"single": "float32", "day": "datetime64[D]", "time": "datetime64[ns]"}
    dtypes["price"] = "decimal(18,2)"
    nb.save("table.safetensors", table)
    nb.convert("table.safetensors", "python.csv")
    jvm.save("csv", "x.csv", table)
    jvm.save("csv", "x.csv.gz", table, delimiter="\t", encoding="UTF-16")
    for path in ("python.csv", "x.csv"):
        assert exact(jvm.agrees("csv", path, dtypes=dtypes)) == exact(table)
    found = jvm.agrees("csv", "x.csv.gz", dtypes=dtypes, delimiter="\t", encoding="UTF-16")
    assert exact(found) == exact(table)
    assert b'"\'=1+1"' in read("x.csv")
    frame = pd.read_csv("x.csv", float_precision="round_trip")
    assert np.array_equal(frame["x[1]"], floats[:, 1], equal_nan=True)


@pytest.mark.parametrize("delimiter", ";|")
def test_python_removes_our_marks_under_any_delimiter(jvm, delimiter):
    table = {"t": ["=1+1", "a"], "n": [1, 2]}
    jvm.save("csv", "x.csv", table, delimiter=delimiter)
    assert converted("x.csv") == table


def test_csv_of_other_shapes(jvm):
    gaps = nb.Masked(np.array([1, 0, 0]), [True, False, False])
    for table, header in (
        (MATRIX.astype(float), False),
        ({"a": gaps}, True),
        ({"a": gaps, "b": gaps}, True),
        ({"c0": gaps, "c1": gaps}, False),
        ({"a": np.array([" ", "", "b"], object)}, True),
        ({"a": np.zeros(0), "b": np.zeros(0)}, True),
    ):
        jvm.save("csv", "x.csv", table, header=header)
        assert exact(jvm.agrees("csv", "x.csv", header=header)) == exact(table)
    jvm.save("csv stream", "x.csv", MATRIX)
    assert listed(jvm.load("csv stream", "x.csv")) == {"features": MATRIX.tolist()}
    pd.DataFrame({"a": [1.5, None], "b": ["x,y", "'=z"]}).to_csv("x.csv")
    assert listed(jvm.agrees("csv", "x.csv")) == converted("x.csv")
    np.savetxt("x.csv", MATRIX)
    assert jvm.agrees("csv", "x.csv", delimiter=" ", header=False).tolist() == MATRIX.tolist()


@pytest.mark.filterwarnings("ignore:the rows from line")
@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("\ufeffa,b\r\n\r\n1,x\r\n  \r\n2,y", {}),
        ("a,b\r1,x\r2,y\r,\r,\r", {}),
        ('a, b\n1,"x, y"\n2, z\n3, "w"\n', {}),
        ("a ,b \n1, x\n2,y \n", {}),
        ("a,b,\n1,x,\n2,y,\n", {}),
        ("n,code,flag,none\n1,007,TRUE,\nNA,12,false,\n2.5,3,,\n", {}),
        ("x[0],y,x[1],z[1]\n1,a,-0,1\n2,b,+.5E1,2\n", {}),
        ("x[0],x[1]\n1,\n2,3\n", {}),
        ("n,ip\n-Infinity,10.0.0.1\nNaN,1\n1,a\n", {}),
        ("a,b\n1,?\n?,x\n", {"nulls": ["?"]}),
        ("a,b,x[0],x[1]\n007,1.0,1,2\n", {"dtypes": {"a": "text", "b": "int8", "x": "float16"}}),
        ("n,t\n1,2024-01-02 03:04\n2,2024-01-03\n", {"dtypes": {"t": "datetime64[m]"}}),
        ('A "title\n\na;b\n1,5;x,y\n', {"skip_rows": 2, "delimiter": ";", "decimal": ","}),
        ("a,b\n1,é\n".encode("cp1252"), {"encoding": "cp1252"}),
        *(
            ("\ufeffa,b\n1,é\n".encode(name), {})
            for name in ("utf-16-le", "utf-16-be", "utf-32-le")
        ),
        ("a,b\n1,é\n".encode("utf-8-sig"), {"encoding": "cp1252"}),
        ("name,2024\nx,1\n", {"header": True}),
        (zipped({"x.csv": "a,b\n1,2\n"}), {}),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_csv_is_read_as_python_reads_it(jvm, text, options):
    jvm.agrees("csv", put(text), **options)


def test_csv_that_is_refused(jvm):
    for text, options, message in (
        ("a;b\n1;2\n", {}, "parted by ';'.*delimiter"),
        ('"a"\t"b"\n1\t2\n', {}, r"parted by '\\t'"),
        ("a b\nx 2\n", {}, "parted by ' '"),
        ("1  2\n", {"delimiter": " ", "header": False}, "aligned columns"),
        ("a,b\n1,2\n", {"delimiter": ";"}, "parted by ','"),
        ("1,5;2,5\n3,5;4,5\n", {"header": False}, "parted by ';'"),
        ("Title\na,b\n1,2\n", {}, "line 2 has 2.*line 1 has 1.*skipRows"),
        ("Title,,\na,b,c\nx,y,z\n", {}, "title.*skipRows"),
        ("# a,b\n1,2\n", {}, "comment.*skipRows"),
        ("1,2\n3,4\n", {}, "data or names.*header"),
        ("a;b\n1,5;2\n", {"delimiter": ";"}, "'a': line 2.*'1,5'.*decimal"),
        ("a;b\n1.500;2\n", {"delimiter": ";", "decimal": ","}, "'1.500'.*decimal"),
        ("a,b\n1,5,2\n", {}, "decimal comma"),
        ('a,b\n"x\ny",2\n\n3\n', {}, "line 5 has 1 cell"),
        ("a,b\n1,é\n".encode("cp1252"), {}, "UTF-8.*encoding"),
        ("a,b\n1,2\n".encode("utf-16-le"), {}, "encoding"),
        ('a,b\n1,"x\n', {}, "line 2: a quote is never closed"),
        ('a,b\n1,"x\\"y"\n', {}, "backslash"),
        ("a\n1\n?\n", {}, r"line 3.*'\?'.*nulls"),
        ("a\n1\n\n2\n", {}, "line 3 is blank.*nulls"),
        ("a\n0.5\n9007199254740993\n", {}, "line 3: float64 would round"),
        ("x[0],x[1]\n0.5,9007199254740993\n", {}, "'x'.*rounded"),
        ("a\n1e999\n", {}, "line 2.*does not fit"),
        ("a\n1e999999999\n", {"dtypes": {"a": "int8"}}, "does not fit"),
        ("a\n1.5\n", {"dtypes": {"a": "int64"}}, "lose digits"),
        ("a\n1/2/24\n", {"dtypes": {"a": "datetime64[D]"}}, "line 2.*ISO 8601"),
        ("a\n1\n", {"dtypes": {"b": "int8"}}, "no column 'b'"),
        ("a,a\n1,2\n", {}, "'a' twice"),
        ("\n", {}, "no rows"),
        ("a\n", {"encoding": "nothing"}, "no encoding"),
    ):
        refused(message, jvm.parse, "csv", text, **options)
    assert listed(jvm.parse("csv", "a\n1\n\n2\n", nulls=[""])) == {"a": [1, None, 2]}
    for table, options, message in (
        ({"x": sp.csr_matrix(MATRIX)}, {}, "'x'.*found sparse"),
        ({"x": np.ones((2, 2, 2))}, {}, "lose the shape"),
        ({"x": MATRIX, "x[0]": MATRIX[:, 0]}, {}, "used twice"),
        ({"x": nb.Masked(np.array(["a", ""]), [True, False])}, {}, "blank line"),
        ({"🙂": MATRIX}, {"encoding": "cp1252"}, "cannot be written in"),
        ({"x": nb.Masked(np.ones(1), [False])}, {"delimiter": " "}, "null cannot be seen"),
        (MATRIX, {"skip_rows": 1}, "saving takes only"),
    ):
        refused(message, jvm.save, "csv", "x.csv", table, **options)
    assert sorted(os.listdir()) == ["file", "scala", "value"]


@pytest.mark.jvm
def test_only_csv_needs_its_library():
    side = Jvm(has_csv=False)
    try:
        refused("org.apache.commons:commons-csv", side.parse, "csv", "a\n1\n")
        refused("org.apache.commons:commons-csv", side.save, "csv", "x.csv", MATRIX)
        side.parse("idx", idx(MATRIX))
        for kind in ("npz", "tfrecord"):
            side.save(kind, "x", MATRIX)
            side.load(kind, "x")
    finally:
        side.close()


def test_our_reader_names_the_right_one(jvm):
    records = read(TENSORFLOW / "examples.tfrecord")
    for data, reader in (
        (saved(np.save, MATRIX), "Npy"),
        (saved(np.savez, MATRIX), "Npz"),
        (idx(MATRIX), "Idx"),
        (gzip.compress(idx(MATRIX)), "Idx"),
        (gzip.compress(records), "TfRecord"),
        (gzip.compress(b"a,b\n1,2\n"), "Csv"),
    ):
        with pytest.raises(nb.DamagedError, match=rf"looks like.* {reader}File.load"):
            jvm.parse("ours", data)
    os.rename(put("a\n1\n"), "x.csv")
    refused("CSV; use CsvFile.load", jvm.load, "ours", "x.csv")
    refused("a zip; use .*IdxFile", jvm.parse, "ours", zipped({"x": idx(MATRIX)}))
    nb.save("x", MATRIX)
    with pytest.raises(nb.DamagedError) as caught:
        jvm.parse("ours", read("x")[:30])
    assert "looks like" not in str(caught.value)


def test_oversized_input(jvm):
    def bomb(start, piece):
        return gzip.compress(start) + gzip.compress(piece * (2**20 // len(piece))) * 200

    zeros = zipped({"x.npy": bytes(40 << 20)})
    size = zeros.rindex(struct.pack("<I", 40 << 20))
    lying = zeros[:size] + struct.pack("<I", 100) + zeros[size + 4 :]
    refused("100 bytes that the zip claims", jvm.parse, "npz", lying)
    for kind, data in (
        ("idx", b"\0\0\x08\x02" + struct.pack(">II", 2**31, 2**20)),
        ("idx", bomb(b"\0\0\x08\x01" + struct.pack(">I", 200 << 20), b"\0")),
        ("idx", zeros),
        ("npz", zeros),
        ("tfrecord", sealed(struct.pack("<Q", 2**64 - 1))),
        ("tfrecord", sealed(struct.pack("<Q", 2**30))),
        ("tfrecord", bomb(b"", framed(b""))),
        ("tfrecord", b"".join(example(str(n), b"\x1a\x00") for n in range(5000))),
        ("csv", bomb(b"", b"a")),
        ("csv", bomb(b"", b"a,")),
        ("csv", bomb(b'a\n"', b"a\n")),
        ("csv", bomb(b"a,b,c,d\n", b"1,,,\n")),
        ("csv", ",".join(f"c{n}" for n in range(100_000))),
    ):
        refused("over the limit of", jvm.parse, kind, data)


def test_damage_is_refused_or_harmless(jvm):
    """Any exception but ours fails the test. CSV, IDX and a zip's names have no checksums."""
    rng = np.random.default_rng(7)
    for kind, data, is_checked in (
        ("idx", idx(MATRIX), False),
        ("idx", gzip.compress(idx(MATRIX), mtime=0), True),
        ("idx", zipped({"x": idx(MATRIX)}), True),
        ("npz", saved(np.savez, MATRIX), False),
        ("npz", saved(sp.save_npz, sp.csc_matrix(MATRIX)), False),
        ("tfrecord", read(TENSORFLOW / "examples.tfrecord"), True),
        ("tfrecord", read(TENSORFLOW / "examples.tfrecord.zz"), True),
        ("csv", b'"a","x[0]","x[1]"\n"=b",1,2.5\n,-3,1e9\n', False),
    ):
        expected = exact(jvm.parse(kind, data))
        for at in rng.integers(len(data), size=60):
            changed = data[:at] + bytes([data[at] ^ 1 << rng.integers(8)]) + data[at + 1 :]
            try:
                found = jvm.parse(kind, changed if rng.random() < 0.8 else data[: min(at, 40)])
            except nb.Error:
                continue
            assert not is_checked or exact(found) == expected
