"""What a notebook draws."""

import numpy as np
import pytest

import ndbridge as nb


def test_head_rounds_floats_and_nothing_else(tmp_path):
    columns = {"x": np.float32([[0.1, 1e-20 / 3, 2, 3, 4]]), "note": ["0.123456789"]}
    head = nb.write(columns, tmp_path).head()
    assert repr(head).endswith("[0.1, 3.33333e-21, 2.0, 3.0, …]  '0.123456789'")
    assert nb.compare(head, columns).ok


@pytest.mark.parametrize("layout", ["dense", "ragged"])
def test_the_plot_of_an_embedding_shows_each_feature_s_spread(tmp_path, layout):
    ramp = np.linspace(0, 100, 101)
    rows = np.column_stack([ramp, ramp / 10 - 20, ramp * np.nan])[[0, *range(101)]]
    column = nb.Masked(rows, np.arange(102) > 0)
    figure = nb.write({"x": column}, tmp_path, layouts={"x": layout}).plot("x")
    figure.savefig(tmp_path / "x.png")
    outer, inner = (band.get_data() for band in figure.axes[0].patches)
    bounds = [outer.baseline, inner.baseline, inner.values, outer.values]
    expected = [[at, at / 10 - 20, np.nan] for at in (5, 25, 75, 95)]
    np.testing.assert_allclose(bounds, expected)
    medians = figure.axes[0].collections[0].get_segments()
    assert [line[0, 1] for line in medians[:2]] == [50, -15]


def test_what_has_no_features_gets_only_a_histogram(tmp_path):
    ds = nb.write({"n": [1, 2], "lists": [[1], [2, 3]], "x": np.eye(2)}, tmp_path)
    for figure in (ds.plot("n"), ds.plot("lists"), ds.subset([]).plot("x")):
        assert len(figure.axes) == 1


def test_describe_gives_the_range_of_times_and_the_lengths_of_lists(tmp_path):
    times = np.array(["2026-03-01T12:30", "NaT", "2025-01-01", "2026-01-01"], "datetime64[us]")
    columns = {"at": times, "ids": [[1, 2, 3], None, [], [4, 5, 6]], "waits": times - times[2]}
    facts = nb.write(columns, tmp_path, shard_bytes=1).describe()
    assert (facts["at"]["min"], facts["at"]["max"], facts["at"]["mean"]) == (*times[[2, 0]], None)
    assert facts["waits"]["max"] == times[0] - times[2]
    assert facts["ids"]["lengths"] == pytest.approx({"mean": 2, "std": 2**0.5, "min": 0, "max": 3})
    for text in ("2025-01-01 ", " 2026-03-01T12:30", "424 days, 12:30:00", "lengths of lists"):
        assert text in repr(facts)


@pytest.mark.parametrize(
    "values", [[0.3, 0.1 + 0.2], [2**60, 2**60 + 1], [1e308, -1e308, 1], [0, 5e-324], [np.nan]]
)
def test_a_plot_takes_values_of_any_range(tmp_path, values):
    figure = nb.write({"x": values}, tmp_path / "ds").plot("x")
    figure.savefig(tmp_path / "x.png")
    drawn = sum(bar.get_height() for bar in figure.axes[0].patches)
    assert drawn == sum(abs(value) < 1e300 for value in values)


def test_describe_shows_whole_numbers_in_full(tmp_path):
    shown = repr(nb.write({"id": [1234567, 1234569]}, tmp_path).describe())
    assert shown.split()[-5:] == ["1234567", "1234567.5", "1234568", "1234568.5", "1234569"]
