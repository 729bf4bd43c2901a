"""nb.convert between binary formats."""

import gzip
import io
import json
import os
import struct
import subprocess
import tracemalloc
import zipfile
import zlib
from functools import partial

import google_crc32c
import ml_dtypes
import numpy as np
import pytest
import scipy.sparse as sp

import ndbridge as nb
from ndbridge.serializers import deserialize, serialize
from ndbridge.table.settings import WriteSettings
from support import specs
from support.converted import converted
from support.golden import assert_identical
from support.sides import java

DENSE = np.float32([[1.5, -0.0, 0.1], [0, np.inf, 3]])
LABEL = np.array([2.0, -1.0])


@pytest.fixture
def through(tmp_path):
    def through(value, name, back=None, **options):
        nb.save(tmp_path / "in.safetensors", value)
        nb.convert(tmp_path / "in.safetensors", tmp_path / name, mode="overwrite", **options)
        nb.convert(tmp_path / name, tmp_path / "out.safetensors", mode="overwrite", **back or {})
        return nb.load(tmp_path / "out.safetensors")

    return through


@pytest.mark.parametrize("gz", ["", ".gz"])
@pytest.mark.parametrize(
    ("name", "value", "back"),
    [
        ("x.npy", DENSE, None),
        ("x.npz", sp.csr_array(DENSE), None),
        ("x.npz", {"a": DENSE, "b c": np.arange(5)}, None),
        ("x.safetensors", {"a": [DENSE, {"b": LABEL}]}, None),
        ("x.csv", DENSE, {"dtypes": {"features": "float32"}}),
        ("x.tsv", {"features": DENSE, "label": LABEL}, {"dtypes": {"features": "float32"}}),
        (
            "x.libsvm",
            {"features": sp.csr_array(DENSE), "label": LABEL},
            {"dtypes": {"features": "float32"}},
        ),
        ("x.pbr", {"features": np.stack([DENSE, DENSE]), "label": np.int32([-1, 2**31 - 1])}, None),
        ("x.pbr", {"features": sp.csr_array(([1.0], [2**33], [0, 0, 1]), (2, 2**34))}, None),
        ("x.tfrecord", {"a": DENSE, "b": np.array([-(2**63), 300])}, {"layouts": {"a": "dense"}}),
        ("x.parquet", {"features": sp.csr_array(DENSE, dtype=float), "label": LABEL}, None),
    ],
)
def test_there_and_back(through, name, gz, value, back):
    assert_identical(through(value, name + gz, back), value)


@pytest.mark.parametrize(
    "name", ["x.npy", "x.npz", "x.safetensors", "x.pbr", "x.tfrecord", "x.parquet", "x.csv"]
)
def test_the_format_is_found_in_a_zip_or_with_no_extension(through, tmp_path, name):
    expected = nb.dumps(through({"features": DENSE}, name))
    os.rename(tmp_path / name, tmp_path / "bare")
    with zipfile.ZipFile(tmp_path / "x.zip", "w") as archive:
        archive.write(tmp_path / "bare", "folder/bare")
        archive.writestr("__MACOSX/._bare", "")
    options = {"format": name[2:]} if name in ("x.csv", "x.tfrecord") else {}  # they have no magic
    for source in ("bare", "x.zip"):
        nb.convert(tmp_path / source, tmp_path / "found.safetensors", mode="overwrite", **options)
        assert nb.dumps(nb.load(tmp_path / "found.safetensors")) == expected


def test_idx_to_a_dataset(tmp_path):
    data = b"\0\0\x0b\x02" + struct.pack(">2I4h", 2, 2, 1, -2, 3, 256)
    (tmp_path / "images-idx2.gz").write_bytes(gzip.compress(data))
    for _ in range(2):
        nb.convert(tmp_path / "images-idx2.gz", tmp_path / "ds", mode="append")
    assert nb.open(tmp_path / "ds")["features"].tolist() == [[1, -2], [3, 256]] * 2
    (tmp_path / "cut").write_bytes(data[:-1])
    with pytest.raises(nb.Error, match="ends at byte 20"):
        nb.convert(tmp_path / "cut", tmp_path / "x.npy")


@pytest.mark.parametrize(
    ("name", "value", "message", "options"),
    [
        ("x.tfrecord", {"x": LABEL}, "column 'x'.*float64.*dtypes=", {"dtypes": {"x": "float32"}}),
        ("x.tfrecord", {"x": np.ones((1, 2, 2), int)}, "shapes=", {"shapes": {"x": 4}}),
        ("x.npy", sp.csr_array(np.eye(2)), "layouts=", {"layouts": {"features": "dense"}}),
        ("x.npy", {"a": DENSE, "b": DENSE}, "columns=", {"columns": ["a"]}),
        ("x.npz", {"a": nb.Masked(LABEL, [True, False])}, "fill=", {"fill": {"a": 0}}),
        ("x.csv", {"a": sp.csr_array(np.eye(2))}, '"dense"', {"layouts": {"a": "dense"}}),
        ("x.libsvm", {"features": DENSE, "id": LABEL}, "columns=", {"columns": "features"}),
        ("x.pbr", {"features": np.array([[2**40]])}, "int32", {"dtypes": {"features": "float64"}}),
    ],
)
def test_a_loss_must_be_asked_for(through, tmp_path, name, value, message, options):
    with pytest.raises(nb.Error, match=message):
        through(value, name)
    assert os.listdir(tmp_path) == ["in.safetensors"]
    assert len(through(value, name, **options))


def test_misuse(through, tmp_path):
    through(DENSE, "x.npy")
    for destination, options, message in (
        ("x.npy", {}, "exists already"),
        ("x.npy", {"mode": "append"}, "only a dataset"),
        ("x.xlsx", {}, "to="),
        ("x.idx", {}, "only be read"),
        ("y.npy", {"seperator": ";"}, "no option 'seperator'"),
        ("y.npy", {"format": "parquet"}, "another format"),
    ):
        with pytest.raises(nb.Error, match=message):
            nb.convert(tmp_path / "in.safetensors", tmp_path / destination, **options)
    with pytest.raises(FileNotFoundError):
        nb.convert(tmp_path / "nothing", tmp_path / "y.npy")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["x.tfrecord", "x.pbr", "x.npy", "x.csv.gz"])
def test_damage_never_gives_a_stray_exception(through, tmp_path, name):
    through(
        {"features": DENSE} if "np" in name or "csv" in name else {"features": sp.csr_array(DENSE)},
        name,
    )
    data, refused = (tmp_path / name).read_bytes(), 0
    for at in range(len(data)):
        for copy in (data[:at], data[:at] + bytes([data[at] ^ 0x84]) + data[at + 1 :]):
            (tmp_path / name).write_bytes(copy)
            try:
                nb.convert(tmp_path / name, "/dev/null", to="safetensors", mode="overwrite")
            except nb.Error:
                refused += 1
    assert refused > len(data)


def test_split_recordio_records(tmp_path):
    whole = serialize(np.float32([1, 2]), "application/x-recordio-protobuf")
    first, last = (whole[:4] + struct.pack("<I", part << 29 | 12) for part in (1, 3))
    (tmp_path / "x.pbr").write_bytes(first + whole[8:20] + last + whole[20:])
    nb.convert(tmp_path / "x.pbr", tmp_path / "x.npy")
    assert np.load(tmp_path / "x.npy").tolist() == [[1, 2]]
    (tmp_path / "x.pbr").write_bytes(whole + last + whole[20:])
    with pytest.raises(nb.Error, match="byte 32 is a part out of order"):
        nb.convert(tmp_path / "x.pbr", tmp_path / "y.npy")


@pytest.mark.parametrize("name", ["x.pbr", "x.tfrecord"])
def test_records_keep_the_bits_of_a_signalling_nan(through, name):
    bits = np.int32([[0x7F800001, 0x7FC01234]])
    back = through({"features": bits.view(np.float32)}, name, {"layouts": {"features": "dense"}})
    assert back["features"].view(np.int32).tolist() == bits.tolist()


def field(number, *parts):
    body = b"".join(parts)
    return bytes([number << 3 | 2, len(body)]) + body


def read_examples(*records):
    def sealed(data):
        crc = google_crc32c.value(data)
        return data + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)

    frames = [sealed(struct.pack("<Q", len(record))) + sealed(record) for record in records]
    return deserialize(b"".join(frames), "application/x-tfrecord")


def test_examples_of_other_writers():
    def named(number, name, *value):
        return field(number, field(1, field(1, name), field(2, *value)))

    unpacked, packed = field(3, b"\x08\x07"), field(3, field(1, b"\x09"))
    first = named(1, b"n", unpacked)
    read = read_examples(first, named(2, b"steps", field(1, packed), field(1, unpacked)))
    assert list(read["n"]) == [7, None]
    assert [row.tolist() for row in read["steps"]] == [[], [9, 7]]
    for second, message in (
        (named(1, b"n", field(1, field(1, b"x"))), "has 'n' as bytes, and others as int64"),
        (field(3, b"x"), "is not the protobuf message"),
        (first[:-1], "is not the protobuf message"),
        (field(1, field(1, b"\x18\x01")), "is not the protobuf message"),
    ):
        with pytest.raises(nb.Error, match=f"byte {len(first) + 16} {message}"):
            read_examples(first, second)


def example(**integers):
    entries = [
        field(1, field(1, name.encode()), field(2, field(3, field(1, bytes([value])))))
        for name, value in integers.items()
    ]
    return field(1, *entries)


def test_examples_end_to_end_are_merged():
    read = read_examples(example(a=1, b=2) + example(b=3, c=4))
    assert {name: column.tolist() for name, column in read.items()} == {
        "a": [1],
        "b": [3],
        "c": [4],
    }


@pytest.mark.parametrize("context", [b"", field(2, example(query=5))])
def test_a_ranking_list_is_no_example(context):
    with pytest.raises(nb.Error, match="byte 0 is not the protobuf message"):
        read_examples(field(1, example(a=1)) + field(1, example(a=2, b=3)) + context)


def test_records_compressed_with_zlib(through, tmp_path):
    table = {"x": np.array([bytes(358)] * 9, object)}  # a record of 376 bytes starts as zlib does
    assert through(table, "x.tfrecord")["x"].tolist() == [bytes(358)] * 9
    plain = (tmp_path / "x.tfrecord").read_bytes()
    assert plain[:2] == b"\x78\x01"
    for level in (0, 1, 9):
        (tmp_path / "packed").write_bytes(zlib.compress(plain, level))
        assert converted(tmp_path / "packed", format="tfrecord") == {"x": [bytes(358)] * 9}
    (tmp_path / "packed").write_bytes(zlib.compress(plain)[:-6])
    with pytest.raises(nb.DamagedError, match=r"damaged|cut short"):
        converted(tmp_path / "packed", format="tfrecord")


@pytest.mark.parametrize("kind", ["e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu"])
def test_floats_of_8_bits_load_as_float32(kind):
    code = "F8_" + kind.upper().removesuffix("FN").removesuffix("FNU")
    header = json.dumps({"w": {"dtype": code, "shape": [2, 128], "data_offsets": [0, 256]}})
    found = nb.loads(struct.pack("<Q", len(header)) + header.encode() + bytes(range(256)))["w"]
    assert (found.dtype, found.shape) == (np.float32, (2, 128))
    if theirs := getattr(ml_dtypes, f"float8_{kind}", None):  # an older one lacks the last
        expected = np.arange(256, dtype=np.uint8).view(theirs).astype(np.float32)
        assert list(map(repr, found.ravel())) == list(map(repr, expected))


@pytest.mark.jvm
def test_tensorflow_java_reads_our_examples(through, tmp_path):
    table = {
        "n": [2**53 + 1, None],
        "v": DENSE[:, :1],
        "words": [["é", ""], []],
        "s": sp.csr_array([[0, -5], [0, 0]]),
    }
    columns = nb.open(nb.write(table, tmp_path / "ds").path, masked="n")[:]
    back = through(columns, "x.tfrecord", {"dtypes": {"words": "text"}})
    assert (list(back["n"]), [row.tolist() for row in back["words"]]) == (
        table["n"],
        table["words"],
    )
    output = subprocess.check_output(
        [*java("tensorflow", "peer.ReadExamples"), tmp_path / "x.tfrecord", "2"]
    )
    assert list(map(json.loads, output.splitlines())) == [
        {
            "n": [2**53 + 1],
            "v": [1.5],
            "words": ["é", ""],
            "s.indices": [1],
            "s.values": [-5],
            "s.size": [2],
        },
        {"n": None, "v": [0.0], "words": [], "s.indices": [], "s.values": [], "s.size": [2]},
    ]


@pytest.mark.parametrize("name", ["x.pbr", "x.tfrecord"])
def test_row_formats_stream(tmp_path, name, monkeypatch):
    monkeypatch.setattr("ndbridge.interop.records.CHUNK_BYTES", 1 << 18)
    small_shards = partial(WriteSettings, shard_bytes=1 << 20)
    monkeypatch.setattr("ndbridge.api.converting.WriteSettings", small_shards)
    values = np.arange(8_000_000, dtype=np.float32).reshape(-1, 1000)
    nb.write({"features": values}, tmp_path / "in")
    nb.convert(tmp_path / "in", tmp_path / name)
    tracemalloc.start()
    nb.convert(tmp_path / name, tmp_path / "out")
    assert tracemalloc.get_traced_memory()[1] < values.nbytes / 4
    tracemalloc.stop()
    assert np.array_equal(nb.open(tmp_path / "out")["features"], values)


@pytest.mark.parametrize("dtype", [d for d in specs.DTYPES if d[:3] not in ("dec", "bfl")])
def test_npy_in_scala(scala, tmp_path, dtype):
    path = tmp_path / "x.npy"
    for shape in ([2, 3, 4], [], [0, 2], [5]):
        spec = specs.dense(dtype, shape)
        array = specs.build(spec)
        for stored in (
            array,
            np.array(array, order="F").byteswap().view(array.dtype.newbyteorder()),
        ):
            np.save(path, stored)
            assert scala.ask("load npy", path) == spec
        scala.ask("save npy", path, spec=spec)
        assert specs.describe(np.load(path), spec) == spec


def test_bad_npy_in_scala(scala, tmp_path):
    for value, cut, message in (
        (np.array([{}]), None, "nothing is unpickled"),
        (DENSE, -1, "does not end"),
        (DENSE, 5, "byte 0"),
    ):
        np.save(stream := io.BytesIO(), value)
        (tmp_path / "x.npy").write_bytes(stream.getvalue()[:cut])
        with pytest.raises(nb.Error, match=message):
            scala.ask("load npy", tmp_path / "x.npy")
