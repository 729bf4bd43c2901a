"""Splits and row numbers stand for the same rows in every version, in both languages."""

import numpy as np
import pytest

import ndbridge as nb
from support.manual import blocks
from support.releases import in_release
from support.sides import ROOT

N = np.arange(1000)
KEYLESS = ["split", [0.8, 0.2], 7, None, 1]


def rows_of(side, path, *steps, **options):
    return side.source_rows(path, steps=list(steps), batch_size=10_000, **options)


def append(path):
    nb.write({"n": N + 1000}, path, mode="append")


def erase(path):
    nb.delete(path, filters=[("n", "=", 3)])


def overwrite(path):
    nb.write({"n": N}, path, mode="overwrite")


def label(path):
    nb.update(path, {"n": [3], "label": [1]}, key="n")


def restore(path):
    nb.restore(path, 1, undo_deletes=True)


@pytest.mark.parametrize(
    ("changes", "is_steady"),
    [
        ([append, label, nb.compact], True),
        ([erase, overwrite], True),
        ([append, restore], True),
        ([erase], False),
        ([erase, append], False),
        ([erase, restore], False),
        ([overwrite, restore], False),
    ],
)
def test_a_split_with_no_key_needs_steady_numbers(side, tmp_path, changes, is_steady):
    nb.write({"n": N}, tmp_path)
    before = rows_of(side, tmp_path, KEYLESS)
    for change in changes:
        change(tmp_path)
    if is_steady:
        assert rows_of(side, tmp_path, KEYLESS)[: len(before)] == before
    else:
        with pytest.raises(nb.Error, match=r"move from version to version.*key"):
            rows_of(side, tmp_path, KEYLESS)
    [(pinned, _)] = side.checkpoints(tmp_path, steps=[KEYLESS], version=1, batch_size=1000)
    assert len(pinned) == len(before)


def test_partitions_have_no_steady_numbers(side, tmp_path):
    nb.write({"day": N % 2}, tmp_path, partition_by="day")
    with pytest.raises(nb.Error, match="key"):
        rows_of(side, tmp_path, KEYLESS)


def test_a_split_with_no_key_takes_a_slice_or_a_part_and_no_other_subset(side, tmp_path):
    nb.write({"n": N}, tmp_path)
    for step in (["slice", 100, 900], ["split", [0.8, 0.2], 7, None, 0]):
        assert 130 < len(rows_of(side, tmp_path, step, KEYLESS)) < 190
    for step in (["filter", [["n", ">", 5]]], ["subset", [1, 1]], ["concat", str(tmp_path)]):
        with pytest.raises(nb.Error, match=r"move or repeat.*key"):
            rows_of(side, tmp_path, step, ["slice", 0, 2], KEYLESS)


def test_row_numbers_are_refused_on_a_subset_of_one_table(side, tmp_path):
    a, b = (nb.write({"n": N[:3]}, tmp_path / name).path for name in "ab")
    assert side.row_numbers(a, batch_size=9) == [0, 1, 2]
    assert side.row_numbers(a, steps=[["concat", b]], batch_size=9) == [0, 1, 2, 3, 4, 5]
    for step in (["slice", 1, 3], ["filter", [["n", ">", 0]]], ["concat", a]):
        with pytest.raises(nb.Error, match=r"source_rows=|sourceRowNumbers"):
            side.row_numbers(a, steps=[step], batch_size=9)


@pytest.mark.parametrize("seed", [7, 8])
def test_a_part_is_split_again_in_the_fractions_asked_for(scala, tmp_path, seed):
    train = nb.write({"n": np.arange(10_000)}, tmp_path).split([0.8, 0.2], seed=7, key="n")[0]
    inner = train.filter([("n", ">=", 0)]).split([0.5, 0.5], seed=seed, key="n")[1]
    held_out = inner.split([0.9, 0.1], seed=seed, key="n")[1]
    assert 3800 < len(inner) < 4200 and 340 < len(held_out) < 460
    steps = [([0.8, 0.2], 7, "n", 0), ([0.5, 0.5], seed, "n", 1), ([0.9, 0.1], seed, "n", 1)]
    assert rows_of(scala, tmp_path, *(["split", *s] for s in steps)) == held_out["n"].tolist()


def test_a_part_that_was_written_out_needs_another_seed(side, tmp_path):
    train = nb.write({"n": N}, tmp_path / "all").split([0.8, 0.2], seed=7, key="n")[0]
    copy = nb.write(train, tmp_path / "train").path
    with pytest.raises(nb.Error, match="another seed"):
        rows_of(side, copy, ["split", [0.9, 0.1], 7, "n", 1])
    assert 55 < len(rows_of(side, copy, ["split", [0.9, 0.1], 8, "n", 1])) < 105


@pytest.mark.parametrize(
    ("keys", "shown"),
    [
        (N * 1.0, "int64"),
        (N.astype("f4"), "int32"),
        ((N * 1000).astype("M8[ns]"), "datetime64[us]"),
    ],
)
def test_the_type_of_a_key_does_not_move_its_rows(side, tmp_path, keys, shown):
    ds, step = nb.write({"n": N, "key": keys}, tmp_path), ["split", [0.8, 0.2], 7, "key", 1]
    with pytest.raises(nb.SchemaError, match=r"other parts.*dtype"):
        rows_of(side, tmp_path, step)
    found = side.read(tmp_path, steps=[step], view={"dtypes": {"key": shown}})
    expected = ds.split([0.8, 0.2], seed=7, key="n")[1]["n"].tolist()
    assert dict(found["fields"])["n"]["values"] == expected


def test_a_fill_moves_no_key(tmp_path):
    nb.write({"n": N, "key": nb.Masked(N, N % 2 == 0)}, tmp_path)
    views = [{"masked": ["key"]}, *({"fill": {"key": value}} for value in range(5))]
    parts = (nb.open(tmp_path, **view).split([0.5, 0.5], key="key")[0] for view in views)
    assert len({part["n"].tobytes() for part in parts}) == 1


@pytest.mark.parametrize("key", [None, "x"])
def test_the_changelog_keeps_the_parts_of_a_refused_split(tmp_path, monkeypatch, key):
    monkeypatch.chdir(tmp_path)
    ds = nb.write({"n": N, "x": (N / 7).astype("f4")}, "rows").filter([("n", ">", 9)])
    split = f"nb.open('rows', filters=[('n', '>', 9)]).split([0.8, 0.2], seed=7, key={key!r})"
    before = in_release("0.3.0", f"print({split}[1]['n'].tolist())", tmp_path)
    (lines,) = (block for block in blocks(ROOT / "CHANGELOG.md", "py") if "scratch" in block)
    if key:
        lines = lines.replace("np.arange(len(ds))  # or for a float key: ", "")
    exec(lines, names := {"nb": nb, "ds": ds, "key": key})
    assert str(names["test"]["n"].tolist()) == before.decode().strip()
