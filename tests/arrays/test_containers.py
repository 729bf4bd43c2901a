import numpy as np
import pytest
import scipy.sparse as sp

import ndbridge as nb

OFFSETS = [0, 2, 2, 5, 6]
VALUES = {
    "array": np.arange(6),
    "list": list("abcdef"),
    "sparse": sp.csr_array(np.eye(6)),
    "dict": {"a": np.arange(6), "b": np.eye(6)},
    "ragged": nb.Ragged([0, 1, 1, 3, 4, 4, 7], np.arange(7)),
    "masked": nb.Masked(np.arange(6), np.arange(6) != 3),
}


@pytest.mark.parametrize("values", VALUES.values(), ids=VALUES)
@pytest.mark.parametrize(
    "key", [[2, -1, 2, 1], np.array([True, False, True, False]), slice(None, None, -2), [1]]
)
def test_a_ragged_gives_the_rows_that_numbers_or_a_mask_choose(values, key):
    ragged, rows = nb.Ragged(OFFSETS, values), np.arange(4)[key]
    found = ragged[key]
    assert found.lengths.tolist() == ragged.lengths[rows].tolist()
    for place, row in enumerate(rows):
        if ragged.lengths[row]:
            assert nb.compare({"x": found[place : place + 1]}, {"x": ragged[row : row + 1]}).ok


@pytest.mark.parametrize("column", [nb.Ragged(OFFSETS, np.arange(6)), VALUES["masked"][:4]])
def test_bad_indices(column):
    assert len(column[[]]) == 0
    for key, message in [
        ([4], "outside the 4 rows"),
        ([True], "one flag for each of 4"),
        ([0.5], "row numbers"),
        ((0, 1), "2 axes"),
    ]:
        with pytest.raises(nb.Error, match=message):
            column[key]
