"""Files and manifests that break a rule under valid checksums. Both languages refuse each."""

import functools
from pathlib import Path

import numpy as np
import pytest

import ndbridge as nb
from support import specs
from support.forge import edit_manifest, forge, manifest_file

DENSE = {"kind": "dense", "dtype": "int64", "values": "v"}
SPARSE = {
    "kind": "sparse",
    "dtype": "int64",
    "width": 5,
    "offsets": "o",
    "indices": "i",
    "values": "v",
}
LIST = {"kind": "list", "offsets": "o", "item": DENSE}
TEXT = {"kind": "text", "offsets": "o", "data": "d"}


def sparse(offsets=(0, 2), indices=(1, 3), **changes):
    return forge(SPARSE | changes, {"o": offsets, "i": indices, "v": [7, 8]})


def dense(root=DENSE, entry=None, **description):
    return forge(root, {"v": [7, 8]}, {"v": entry or {}}, **description)


def plain(header, data=b""):
    return len(header).to_bytes(8, "little") + header + data


def nested(depth):
    wrap = lambda node, _: {"kind": "dict", "fields": [node | {"name": "x"}]}  # noqa: E731
    return functools.reduce(wrap, range(depth - 1), DENSE)


def sequence(which, *parts):
    return forge(
        {"kind": "sequence", "which": "w", "parts": parts}, {"w": np.int32(which), "v": [7, 8]}
    )


FILES = {
    "offsets run backwards": (sparse([0, 2, 1, 2]), "must rise"),
    "offsets start late": (sparse([1, 2]), "must rise"),
    "offsets end early": (sparse([0, 1]), "must rise"),
    "offsets pass the end": (forge(LIST, {"o": [0, 2**62], "v": [7]}), "must rise"),
    "offsets are negative": (forge(TEXT, {"o": [0, -(2**63), 1], "d": np.uint8([1])}), "must rise"),
    "no offsets": (sparse(np.int64([])), "is empty"),
    "narrow offsets": (sparse(np.int32([0, 2])), "of type int64"),
    "index too large": (sparse(indices=[1, 5]), "within the width 5"),
    "index negative": (sparse(indices=[-1, 3]), "within the width 5"),
    "indices unsorted": (sparse(indices=[3, 1]), "sorted and unique"),
    "index repeated": (sparse(indices=[1, 1]), "sorted and unique"),
    "too few indices": (sparse(indices=[1]), "differ in length"),
    "entries without a width": (sparse(width=None), "within the width 0"),
    "width too large": (sparse(width=2**63), "'width'"),
    "sparse times": (sparse(dtype="datetime64[s]"), "not an element type"),
    "shape overflows": (dense(entry={"shape": [2**32, 2**32, 0]}), "too large"),
    "shape wraps to the right size": (dense(entry={"shape": [2**63 + 1, 2]}), "too large"),
    "shape negative": (dense(entry={"shape": [-1, -2]}), "negative"),
    "shape fractional": (dense(entry={"shape": [2.0]}), "fractional"),
    "rank 33": (dense(entry={"shape": [1] * 32 + [2]}), "limit of 32"),
    "claims a terabyte": (dense(entry={"shape": [2**37], "data_offsets": [0, 2**40]}), "cut short"),
    "wrong span": (dense(entry={"data_offsets": [0, 8]}), "needs 16 bytes"),
    "gap": (dense(entry={"shape": [1], "data_offsets": [8, 16]}), "gap"),
    "unknown tensor type": (dense(entry={"dtype": "F8_E5M2"}), "unsupported dtype"),
    "other tensor type": (dense(DENSE | {"dtype": "float64"}), "of type float64"),
    "unknown dtype": (dense(DENSE | {"dtype": "decimal(39,0)"}), "not an element type"),
    "unknown kind": (dense(DENSE | {"kind": "pickle"}), "no kind"),
    "missing tensor": (dense(DENSE | {"values": "w"}), "no tensor 'w'"),
    "too few flags": (
        forge(DENSE | {"valid": "f"}, {"v": [7, 8], "f": [True]}),
        "one flag for each row",
    ),
    "half a wide decimal": (forge(DENSE | {"dtype": "decimal(20,0)"}, {"v": [7]}), "axis of 2"),
    "struct of other rows": (
        dense({"kind": "struct", "rows": 3, "fields": [DENSE | {"name": "x"}]}),
        "its 3 rows",
    ),
    "name used twice": (
        dense({"kind": "dict", "fields": [DENSE | {"name": "x"}] * 2}),
        "same name",
    ),
    "list of a dict": (
        forge(LIST | {"item": {"kind": "dict", "fields": []}}, {"o": [0]}),
        "no column",
    ),
    "part out of range": (sequence([0, 1], DENSE), "every row"),
    "part overdrawn": (sequence([0, 0, 0], DENSE), "every row"),
    "reshaped wrongly": (dense({"kind": "reshaped", "shape": [2], "item": DENSE}), "does not fill"),
    "nested too deep": (dense(nested(101)), "100 levels"),
    "too few checksums": (dense(chunk_bytes=8), "number of checksums"),
    "chunks of nothing": (dense(chunk_bytes=0), "number of checksums"),
    "newer format": (dense(format=2), "written by a newer ndbridge"),
    "newer feature": (dense(reader_features=["later"]), "written by a newer ndbridge.*later"),
    "header over the limit": ((10**8 + 1).to_bytes(8, "little") + b"{}", "over the limit"),
    "deep JSON": (plain(b'{"a":' + b"[" * 100_000 + b"]" * 100_000 + b"}"), "not valid JSON"),
    "repeated key": (plain(b'{"a":{},"a":{}}'), "not valid JSON"),
    "lone surrogate": (plain(b'{"\\ud800":{}}'), "not valid JSON"),
    "not UTF-8": (plain(b'{"\xff":{}}'), "not valid JSON"),
    "NaN": (plain(b'{"a":NaN}'), "not valid JSON"),
    "infinite number": (plain(b'{"a":[1e999]}'), "not valid JSON"),
    "no object": (plain(b"[]"), "not a JSON object"),
    "half our metadata": (plain(b'{"__metadata__":{"ndbridge":"{}"}}'), "checksum"),
}


def shard(**changes):
    return lambda manifest: manifest["shards"][0].update(changes)


def column(**changes):
    return lambda manifest: manifest["schema"]["fields"][0].update(changes)


MANIFESTS = {
    "path climbs out": (shard(path="shards/../../secret"), "must stay inside"),
    "path is absolute": (shard(path="/etc/hostname"), "must stay inside"),
    "path is a URL": (shard(path="file:///etc/hostname"), "must stay inside"),
    "path has a backslash": (shard(path="..\\secret"), "must stay inside"),
    "rows do not add up": (shard(rows=3), "do not add up"),
    "other size": (shard(bytes=1), "replaced"),
    "other dtype": (column(dtype="int32"), "is not the .* of the manifest"),
    "other width": (column(width=9), "is not the .* of the manifest"),
    "no width": (column(width=None), "is not the .* of the manifest"),
    "other name": (column(name="y"), "not those of the manifest"),
    "uncounted nulls": (column(nulls=0), "does not count"),
    "unknown layout": (column(layout="tiled"), "unknown kind or layout"),
    "other version": (lambda manifest: manifest.update(version=2), "says that it is version 2"),
    "no history": (lambda manifest: manifest.update(history=[{}]), "expected 'version'"),
}


@pytest.mark.parametrize("case", FILES)
def test_files(side, tmp_path, case):
    data, message = FILES[case]
    (tmp_path / "x").write_bytes(data)
    with pytest.raises(nb.Error, match=message):
        side.load(tmp_path / "x")


def test_a_file_at_the_limits_loads(side, tmp_path):
    (tmp_path / "x").write_bytes(dense(nested(100), {"shape": [1] * 31 + [2]}))
    expected = specs.dense("int64", [1] * 31 + [2], [7, 8])
    for _ in range(99):
        expected = specs.fields({"x": expected})
    assert side.load(tmp_path / "x", expected) == expected


@pytest.mark.parametrize("case", MANIFESTS)
def test_manifests(side, tmp_path, case):
    change, message = MANIFESTS[case]
    table = specs.fields({"x": specs.masked(specs.sparse("int64", [2, 5], [[0, 1]]), [1, 0])})
    side.write(tmp_path, [table])
    edit_manifest(tmp_path, change)
    with pytest.raises(nb.Error, match=message):
        side.read(tmp_path, table)


def test_a_manifest_over_the_size_limit(side, tmp_path):
    (tmp_path / "manifests").mkdir()
    with manifest_file(tmp_path).open("wb") as file:
        file.truncate(2**28 + 1)
    with pytest.raises(nb.Error, match="over the limit"):
        side.read(tmp_path)


def test_inputs_that_the_fuzzer_found():
    from fuzz import PARSERS

    found = sorted((Path(__file__).parents[1] / "data" / "fuzz").iterdir())
    assert found
    for path in found:
        with pytest.raises(nb.Error, match=r"JSON|header|tensor|manifest|checksum|shape"):
            PARSERS[path.name.partition("-")[0]](path.read_bytes())


@pytest.mark.parametrize(
    "header",
    [b'{"a":{},"a":{}}', b'{"a":' + b"[" * 400 + b"]" * 400 + b"}", b"{}{}"],
    ids=["twice", "deep", "two"],
)
def test_the_formats_rules_for_json_hold_and_not_jacksons(scala, tmp_path, header):
    def load(text):
        (tmp_path / "x").write_bytes(len(text).to_bytes(8, "little") + text)
        return scala.load(tmp_path / "x")

    load(b'{"__metadata__":{"long":"' + b"a" * 20_000_001 + b'"}}')
    with pytest.raises(nb.DamagedError, match="not valid JSON"):
        load(header)
