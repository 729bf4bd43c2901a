"""Runs of rows are the same whether scipy's loop or numpy copies them."""

import numpy as np
import pytest

from ndbridge.arrays import run_copier
from ndbridge.arrays.gather import gatherer
from ndbridge.arrays.nodes import Dense, List, Struct
from ndbridge.arrays.runs import offsets_of


def test_this_scipy_has_the_loop():
    assert run_copier.is_available()


@pytest.mark.parametrize("native", [True, False])
@pytest.mark.parametrize("shift", [0, 1, 4])
@pytest.mark.parametrize(("dtype", "width"), [("int8", 3), ("float32", 1), ("float64", 3)])
def test_lists_from_parts_that_are_empty_or_misaligned(monkeypatch, native, shift, dtype, width):
    monkeypatch.setattr(run_copier, "is_available", lambda: native)
    rng, tables, lists = np.random.default_rng(0), [], []
    for lengths in ([0, 0], [3, 0, 70, 1, 0], [], [0], [2, 9]):
        offsets = offsets_of(np.array(lengths, np.int64))
        size = offsets[-1] * width * np.dtype(dtype).itemsize
        values = rng.integers(0, 256, shift + size, np.uint8)[shift:].view(dtype).reshape(-1, width)
        tables.append(Struct({"x": List(offsets, Dense(values, dtype))}, len(lengths)))
        lists += [values[start:][:length] for start, length in zip(offsets, lengths, strict=False)]
    rows = rng.integers(0, len(lists), 100)
    taken = gatherer(tables)(rows).fields["x"]
    assert np.diff(taken.offsets).tolist() == [len(lists[row]) for row in rows]
    assert taken.item.values.tobytes() == b"".join(lists[row].tobytes() for row in rows)
