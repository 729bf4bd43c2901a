"""save and load, on what only Python has."""

import datetime
import os
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import ndbridge as nb

pytestmark = pytest.mark.libraries

GRID = np.arange(24, dtype=np.float32).reshape(4, 6)


def again(value):
    return nb.loads(nb.dumps(value))


@pytest.mark.parametrize(
    "array",
    [
        np.asfortranarray(GRID),
        GRID.T,
        GRID[::2, 1::3],
        GRID[::-1],
        GRID[:, 2],
        np.broadcast_to(GRID[0], (3, 6)),
        GRID.astype(">f4").T,
        GRID.astype(">i8").view(">M8[s]"),
        np.array(2.5),
        np.array(7, ">i2"),
        np.zeros((0, 3)),
        np.zeros((3, 0), np.int8),
        np.arange(6_000_000, dtype=np.int64)[::2],
        np.frombuffer(b"\0" + GRID.tobytes(), np.float32, offset=1),
    ],
)
def test_any_layout_of_a_numpy_array(array):
    loaded = again(array)
    assert (loaded.shape, loaded.dtype) == (array.shape, array.dtype.newbyteorder("="))
    assert np.array_equal(loaded, array)


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "lil", "dok", "dia", "bsr"])
@pytest.mark.parametrize("container", [sp.csr_array, sp.csr_matrix])
def test_any_sparse_format(layout, container):
    loaded = again(container(GRID % 5).asformat(layout))
    assert isinstance(loaded, sp.csr_array)
    assert loaded.dtype == np.float32
    assert np.array_equal(loaded.toarray(), GRID % 5)


def test_unsorted_and_repeated_entries_are_summed_in_a_copy():
    matrix = sp.csr_array(([1.0, -0.0, 2.0, 4.0], [3, 1, 3, 0], [0, 3, 4]), shape=(2, 4))
    for given in (matrix, matrix.tocoo(), matrix.tocsc()):
        loaded = again(given)
        assert (loaded.indptr.tolist(), loaded.indices.tolist()) == ([0, 2, 3], [1, 3, 0])
        assert loaded.data.tobytes() == np.array([-0.0, 3.0, 4.0]).tobytes()
    assert matrix.indices.tolist() == [3, 1, 3, 0]


def test_a_sparse_width_past_32_bits():
    loaded = again(sp.csr_array(([1.5], [2**39], [0, 1]), shape=(1, 2**40)))
    assert (loaded.shape, loaded.indices.tolist()) == ((1, 2**40), [2**39])


def test_text_of_every_numpy_kind():
    assert again(np.array([["a", "🙂"]])).tolist() == [["a", "🙂"]]
    assert again(np.array([b"a", b"\xff"])).tolist() == [b"a", b"\xff"]
    assert again(np.array(["not utf-8: \udcff"], object)).tolist() == ["not utf-8: \udcff"]


def test_nulls_of_numpy_and_pandas():
    for column in (
        np.ma.masked_equal([2**53 + 1, 0], 0),
        pd.Series([2**53 + 1, None], dtype="Int64"),
    ):
        loaded = again(column)
        assert (loaded[0], loaded[1], loaded.values.dtype) == (2**53 + 1, None, np.int64)
    assert list(again(np.array(["a", None], object))) == ["a", None]


def test_python_values_and_records():
    value = {
        "n": 2**63,
        "list": [1, 2.5, "x", True, Decimal("1.50")],
        "day": datetime.date(2020, 2, 29),
    }
    assert again(value) == value
    assert again(np.array([(1, 2.5)], [("a", "i2"), ("b", "f4")]))["b"].tolist() == [2.5]


def test_alike_items_share_tensors():
    items = [np.ones((n % 5, 2), "float32" if n % 7 else "float64") for n in range(3000)]
    data = nb.dumps(items)
    assert int.from_bytes(data[:8], "little") < 2000
    assert [(a.shape, a.dtype) for a in nb.loads(data)] == [(a.shape, a.dtype) for a in items]


def test_loading_gives_views_that_outlive_the_file(tmp_path):
    path = tmp_path / "x.safetensors"
    nb.save(path, GRID)
    path.chmod(0o640)
    view = nb.load(path)
    nb.save(path, view[::-1])
    assert np.array_equal(nb.load(path), GRID[::-1])
    assert path.stat().st_mode & 0o777 == 0o640
    path.unlink()
    assert not view.flags.writeable
    assert not view.flags.owndata
    assert np.array_equal(view, GRID)


@pytest.mark.parametrize(
    ("value", "builtin", "message"),
    [
        (np.array([object()]), TypeError, "nothing is pickled"),
        ({"x": {1, 2}}, TypeError, "'x': cannot store Python objects of type set"),
        (None, TypeError, "NoneType"),
        (np.ones(2, complex), TypeError, "complex128 is not an element type"),
        ({1: GRID}, TypeError, "names must be strings"),
        ("\ud800", ValueError, "lone surrogate"),
        (np.array([2**53 + 1, 0.5], object), ValueError, "exactly"),
        (np.array([2**53 + 1, 0.5, "x"], object), TypeError, "float, int, str"),
        (2**70, ValueError, "exactly"),
        (Decimal("NaN"), ValueError, "finite"),
        (np.ma.masked_equal([[0, 1]], 0), TypeError, "whole rows"),
    ],
)
def test_a_refused_value_leaves_the_old_file(tmp_path, value, builtin, message):
    nb.save(tmp_path / "x", GRID)
    with pytest.raises(nb.Error, match=message) as caught:
        nb.save(tmp_path / "x", value)
    assert isinstance(caught.value, builtin)
    assert np.array_equal(nb.load(tmp_path / "x"), GRID)
    assert os.listdir(tmp_path) == ["x"]


def test_a_list_that_holds_itself():
    loop = []
    loop.append(loop)
    with pytest.raises(nb.Error, match="100 levels"):
        nb.dumps(loop)


def test_missing_files_and_folders(side, tmp_path):
    with pytest.raises(nb.Error, match=r"(?i)nothing: no such file"):
        side.load(tmp_path / "nothing")
    with pytest.raises(nb.Error, match="is a folder"):
        side.load(tmp_path)


def test_ragged_and_masked():
    ragged = nb.Ragged([0, 2, 2, 4], np.arange(4))
    assert [row.tolist() for row in ragged] == [[0, 1], [], [2, 3]]
    assert np.asarray(ragged[2:]).tolist() == [ragged[-1].tolist()]
    for misuse in (
        lambda: np.asarray(ragged),
        lambda: ragged[3],
        lambda: nb.Ragged([0, 5], np.arange(4)),
        lambda: nb.Ragged([0, 3, 2, 4], np.arange(4)),
        lambda: nb.Masked(np.arange(4), [True]),
        lambda: np.asarray(nb.Masked(np.arange(1), [False])),
    ):
        with pytest.raises(nb.Error, match=r"offsets|valid|null|Masked|equally long|outside"):
            misuse()


def test_importing_is_light():
    heavy = "{'pyspark', 'pandas', 'pyarrow', 'torch', 'matplotlib', 'scipy'}"
    code = f"import sys, ndbridge; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize(
    "items",
    [
        [np.True_, False, np.array(True)],
        [np.float64(1.5), 2.5, np.array(3.5), np.float32(4.5)],
        [np.str_("a"), "b", np.bytes_(b"c"), b"d"],
        [np.int64(1), 2, np.uint64(2**64 - 1), np.int8(-1), True],
    ],
)
def test_numpy_scalars_beside_those_of_python(items):
    for ordered in (items, items[::-1]):
        found = nb.loads(nb.dumps(ordered))
        assert found == ordered
        assert [np.asarray(x).dtype for x in found] == [np.asarray(x).dtype for x in ordered]
