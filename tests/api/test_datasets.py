"""Writing datasets: modes, appends and options, in both languages."""

import json

import numpy as np
import pytest

import ndbridge as nb
from support import specs
from support.forge import edit_manifest, manifest_file
from support.specs import numbers


def one_column(spec):
    return [specs.fields({"x": spec})]


def test_modes(side, tmp_path):
    assert side.write(tmp_path, [numbers(1)], mode="append") == 1
    with pytest.raises(nb.Error, match="already"):
        side.write(tmp_path, [numbers(2)])
    assert side.write(tmp_path, [numbers(3)], mode="ignore") == 1
    assert side.write(tmp_path, [numbers(4), numbers(), numbers(5)], mode="append") == 2
    assert side.write(tmp_path, [numbers(6, dtype="int8")], mode="overwrite") == 3
    assert [nb.open(tmp_path, version=v)["n"].tolist() for v in (1, 2, None)] == [
        [1],
        [1, 4, 5],
        [6],
    ]
    with pytest.raises(nb.Error, match="no version 4; the latest is 3"):
        side.read(tmp_path, version=4)


def test_an_append_matches_columns_by_name(side, tmp_path):
    a, b = specs.dense("int8", [1], [1]), specs.text([1], ["b"])
    side.write(tmp_path, [specs.fields({"a": a, "b": b})])
    side.write(tmp_path, [specs.fields({"b": b, "a": a})], mode="append")
    expected = specs.select(specs.fields({"a": a, "b": b}), [0, 0])
    assert side.read(tmp_path, expected) == expected


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        (one_column(specs.dense("float64", [1, 2], [1, 1])), "column 'x': expected float32"),
        (one_column(specs.dense("float32", [1, 3])), "found widths 2 and 3"),
        ([numbers(1)], r"lack the columns \['x'\] and add the columns \['n'\]; correct"),
        (
            one_column(specs.dense("float32", [9, 2])) + one_column(specs.text([1], ["a"])),
            "found text",
        ),
        (
            [specs.fields({"x": specs.dense("int8", [1]), "y": specs.dense("int8", [2])})],
            "equally long",
        ),
        (one_column(specs.dense("float32", [])), "found a scalar"),
        ([specs.fields({})], "at least one column"),
        ([], "no batches"),
    ],
)
def test_a_failed_append_leaves_what_was_there(side, tmp_path, tables, message):
    (first,) = one_column(specs.dense("float32", [1, 2]))
    side.write(tmp_path, [first])
    with pytest.raises(nb.Error, match=message):
        side.write(tmp_path, tables, mode="append", shard_bytes=8)
    assert side.read(tmp_path, first) == first


def test_an_append_inherits_what_the_first_write_asked_for(writer, reader, tmp_path):
    columns = {name: specs.dense("int64", [1, 4], [0, 1, 0, 2]) for name in "abc"}
    asked = {"dtypes": {"a": "int8"}, "layouts": {"b": "ragged"}, "shapes": {"c": [2, 2]}}
    writer.write(tmp_path, [specs.fields(columns)], **asked)
    reader.write(tmp_path, [specs.fields(columns)], mode="append")
    ds = nb.open(tmp_path)
    assert list(map(str, ds.schema.values())) == ["dense int8[4]", "list<int64>", "int64[2, 2]"]
    assert ds["c"].tolist() == [[[0, 1], [0, 2]]] * 2
    for mode in ("overwrite", "append"):
        reader.write(tmp_path, [specs.fields(columns)], mode=mode)
    assert nb.open(tmp_path)["a"].dtype == np.int64


@pytest.mark.parametrize("mode", ["append", "overwrite"])
def test_a_column_without_values_takes_the_known_type(side, tmp_path, mode):
    nothing = specs.dense("float64", [0])
    known = {
        "note": specs.text([1], ["a"]),
        "ids": specs.lists([0, 1], specs.dense("int8", [1], [7])),
    }
    vacant = {
        "note": specs.masked(specs.dense("float64", [1]), [0]),
        "ids": specs.lists([0, 0], nothing),
    }
    side.write(tmp_path, [specs.fields(known)])
    tables = [vacant] if mode == "append" else [known, vacant]
    side.write(tmp_path, list(map(specs.fields, tables)), mode=mode)
    ds = nb.open(tmp_path, masked="note")
    assert [ds["note"][row] for row in range(2)] == ["a", None]
    assert ([row.tolist() for row in ds["ids"]], ds["ids"].values.dtype) == ([[7], []], np.int8)


def test_options_that_would_do_nothing_are_refused(side, tmp_path):
    with pytest.raises(nb.Error, match="engine= has no effect"):
        nb.write({"n": [1]}, tmp_path, engine="jvm")
    nb.write({"n": [1]}, tmp_path)
    with pytest.raises(nb.Error, match="cache_dir= has no effect"):
        nb.open(tmp_path, cache_dir=tmp_path)
    for option in ({"epoch": 3}, {"window": 5}):
        with pytest.raises(nb.Error, match="no effect on rows in stored order"):
            side.batches(tmp_path, batch_size=1, **option)


def test_a_foreign_folder_is_refused_but_leftovers_are_not(side, tmp_path):
    with pytest.raises(nb.Error, match="found bool"):
        side.write(tmp_path, [numbers(1, 2), numbers(1, dtype="bool")], shard_bytes=8)
    (tmp_path / "shards" / f"{'a' * 32}.safetensors").touch()  # as a killed writer leaves it
    with pytest.raises(nb.Error, match="no dataset"):
        side.read(tmp_path)
    (tmp_path / "thesis.txt").write_text("mine")
    with pytest.raises(nb.Error, match=r"thesis\.txt"):
        side.write(tmp_path, [numbers(1)], mode="overwrite")
    with pytest.raises(nb.Error, match="is a file"):
        side.write(tmp_path / "thesis.txt", [numbers(1)], mode="overwrite")
    (tmp_path / "thesis.txt").unlink()
    assert side.write(tmp_path, [numbers(1)]) == 1


def test_shards_are_bounded_by_bytes(side, tmp_path):
    side.write(tmp_path, [numbers(*range(7)), numbers(*range(4))], shard_bytes=32)
    assert [s["rows"] for s in json.loads(manifest_file(tmp_path).read_text())["shards"]] == [
        4,
        4,
        3,
    ]


def test_layouts_and_shapes(side, tmp_path):
    def written(spec, **options):
        side.write(
            tmp_path,
            one_column(spec),
            mode="overwrite",
            **{k: {"x": v} for k, v in options.items()},
        )
        return nb.open(tmp_path, masked="x")["x"].values

    matrix = specs.dense("int8", [2, 4], [0, 1, 0, 0, 2, 0, 0, 3])
    equal = specs.masked(specs.lists([0, 4, 4, 8], matrix | {"shape": [8]}), [1, 0, 1])
    assert written(matrix, layouts="sparse").indices.tolist() == [1, 0, 3]
    assert written(matrix, layouts="ragged").offsets.tolist() == [0, 4, 8]
    assert written(matrix, shapes=[2, 2])[1].tolist() == [[2, 0], [0, 3]]
    assert written(equal, layouts="dense").tolist() == [[0, 1, 0, 0], [0] * 4, [2, 0, 0, 3]]
    assert written(equal, shapes=[2, 2]).shape == (3, 2, 2)
    assert written(specs.sparse("int8", [1, 3], [[0, 2]]), layouts="dense").tolist() == [
        [0, 0, -128]
    ]
    with pytest.raises(nb.Error, match="expected rows of shape"):
        written(matrix, shapes=[3])
    with pytest.raises(nb.Error, match="found lengths 3 and 5"):
        written(specs.lists([0, 3, 8], matrix | {"shape": [8]}), layouts="dense")
    with pytest.raises(nb.Error, match="over the limit"):
        written(specs.sparse("float64", [9, 2**30], []), layouts="dense")
    with pytest.raises(nb.Error, match="no column 'y'"):
        side.write(tmp_path, one_column(matrix), mode="overwrite", dtypes={"y": "int8"})


def test_an_unknown_width_is_given_by_an_append(side, tmp_path):
    nulls = specs.masked(specs.lists([0, 0], specs.dense("int8", [0])), [0])
    side.write(tmp_path, one_column(nulls), layouts={"x": "dense"})
    assert nb.open(tmp_path).schema["x"].width is None
    side.write(tmp_path, one_column(specs.dense("int8", [1, 2], [1, 2])), mode="append")
    assert nb.open(tmp_path, fill={"x": 9})["x"].tolist() == [[9, 9], [1, 2]]


def test_the_first_commit_fixes_the_view(side, tmp_path):
    dense, sparse = specs.dense("int8", [1, 2], [0, 5]), specs.sparse("int8", [3, 2], [[2, 0]])
    side.write(tmp_path / "a", one_column(dense))
    side.write(tmp_path / "a", one_column(sparse), mode="append")
    side.write(tmp_path / "b", one_column(dense) + one_column(sparse), shard_bytes=2)
    expected = [[0, 5], [0, 0], [0, 0], [-128, 0]]
    assert nb.open(tmp_path / "a")["x"].tolist() == expected
    assert nb.open(tmp_path / "b")["x"].toarray().tolist() == expected
    assert nb.open(tmp_path / "b")[:1]["x"].nnz == 2


def test_growth(side, tmp_path):
    def add_keys(manifest):
        for part in (manifest, manifest["shards"][0], manifest["schema"]["fields"][0]):
            part["later"] = [1]

    side.write(tmp_path, [numbers(1)])
    edit_manifest(tmp_path, add_keys)
    side.write(tmp_path, [numbers(2)], mode="append")
    assert manifest_file(tmp_path, 2).read_text().count('"later":[1]') == 3

    edit_manifest(tmp_path, lambda m: m.update(writer_features=["locks"]), 2)
    assert side.read(tmp_path, numbers()) == numbers(1, 2)
    for mode in ("append", "overwrite"):
        with pytest.raises(nb.Error, match=r"written by a newer ndbridge.*locks"):
            side.write(tmp_path, [numbers(3)], mode=mode)
    for change in ({"reader_features": ["later"]}, {"reader_features": [], "format": 2}):
        edit_manifest(tmp_path, lambda m, change=change: m.update(change), 2)
        with pytest.raises(nb.Error, match="written by a newer ndbridge"):
            side.read(tmp_path)


def test_a_generator_may_reuse_its_buffer(tmp_path):
    def batches(buffer):
        for value in range(3):
            buffer[:] = value
            yield {"n": buffer}

    assert nb.write(batches(np.zeros(2)), tmp_path)["n"].tolist() == [0, 0, 1, 1, 2, 2]
