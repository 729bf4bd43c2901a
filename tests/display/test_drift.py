"""What `describe`, `plot` and `compare` tell of a table that changes."""

import numpy as np
import pandas as pd
import pytest

import ndbridge as nb
from ndbridge.display import figures, tallies

pytestmark = pytest.mark.libraries

DAYS, ROWS = 6, 2000


def daily(drifts):
    rng, days = np.random.default_rng(0), np.arange(DAYS).repeat(ROWS)
    rows = {f"f{n}": rng.normal(n, 1, len(days)) for n in range(112)}
    rows["country"] = rng.choice(["de", "fr", "us"], len(days), p=[0.5, 0.3, 0.2]).astype(object)
    known = rng.random(len(days)) > np.where(drifts & (days == 5), 0.4, 0.02)
    rows["age"] = nb.Masked(rng.integers(18, 80, len(days)), known)
    if drifts:
        rows["country"][-100:] = "br"
        rows["f77"][days >= 4] += 0.6
    return rows | {"day": days}


@pytest.fixture(scope="module")
def ds(tmp_path_factory):
    return nb.write(daily(True), tmp_path_factory.mktemp("drift"), shard_bytes=1 << 20)


def test_the_figures_of_groups_are_those_of_pandas(ds):
    found, frame = ds.describe(by="day"), ds.to_pandas()
    assert list(found) == list(range(DAYS))
    for day, rows in frame.groupby("day"):
        for name in ("f77", "age"):
            own, values = found[day][name], rows[name].dropna().astype(float)
            assert (own["rows"], own["nulls"]) == (ROWS, ROWS - len(values))
            expected = [values.mean(), values.std(ddof=0), values.min(), values.max()]
            assert [own[key] for key in figures.FIGURES] == pytest.approx(expected)
            assert own["quartiles"] == pytest.approx(values.quantile([0.25, 0.5, 0.75]).tolist())
        counts = rows["country"].value_counts().to_dict()
        assert [*found[day]["country"]["commonest"].items()] == [*counts.items()]


def test_the_three_changes_come_first_and_nothing_else_is_one(ds, tmp_path):
    title, _, *lines = repr(ds.describe(by="day")).splitlines()[:5]
    assert title.startswith("3 change(s)")
    assert sorted(line.split()[:2] for line in lines) == [
        ["age", "nulls"],
        ["country", "new"],
        ["f77", "mean"],
    ]
    assert repr(nb.write(daily(False), tmp_path).describe(by="day")).startswith("No change")


def test_a_sample_and_a_bounded_tally_stay_close(tmp_path, monkeypatch):
    monkeypatch.setattr(tallies, "_SAMPLE_ROWS", 2000)
    monkeypatch.setattr(tallies, "_MOST_VALUES", 50)
    n = np.arange(60_000)
    rows = {"n": n, "word": np.where(n % 3, n.astype(str), "the")}
    found = nb.write(rows, tmp_path, shard_bytes=50_000).describe()
    assert found["n"]["quartiles"] == pytest.approx([15_000, 30_000, 45_000], abs=2500)
    assert next(iter(found["word"]["commonest"].items())) == ("the", 20_000)


def test_groups_of_any_single_values_with_null_first(tmp_path):
    rows = {"key": ["b", None, "a", "b"], "v": np.eye(4), "ids": [[1], [], [2, 3], [5]]}
    ds = nb.write(rows, tmp_path)
    found = ds.describe(by="key")
    assert [(key, own["ids"]["mean"]) for key, own in found.items()] == [
        (None, None),
        ("a", 2.5),
        ("b", 3),
    ]
    assert ds.subset([]).describe(by="key") == {}
    assert ds.subset([]).describe()["key"]["commonest"] == {}
    assert ds.select(["key"]).describe(by="key") == {None: {}, "a": {}, "b": {}}
    assert ds.subset([]).plot("v", by="key").axes
    with pytest.raises(nb.Error, match="'v'"):
        ds.describe(by="v")


def test_too_many_groups_are_refused(ds):
    with pytest.raises(nb.Error, match="coarser column"):
        ds.describe(by="f0")


def heights(axes):
    return [bar.get_height() for bar in axes.patches]


def test_a_plot_shows_nulls_and_text(ds, tmp_path):
    gaps = nb.write(pd.DataFrame({"y": pd.array([1] * 14 + [None] * 86)}), tmp_path)
    assert heights(gaps.plot("y").axes[-1]) == [86]
    (axes,) = ds.plot("country").axes
    assert [tick.get_text() for tick in axes.get_yticklabels()] == ["de", "fr", "us", "br"]
    assert axes.patches[-1].get_width() == 100


def test_a_plot_sets_groups_side_by_side(ds):
    assert heights(ds.plot("age", by="day").axes[1]) == pytest.approx([2] * 5 + [40], abs=2.5)
    means = ds.plot("f77", by="day").axes[0].lines[0].get_ydata()
    assert means == pytest.approx([77] * 4 + [77.6] * 2, abs=0.1)
    assert heights(ds.plot("country", by="day").axes[0])[-DAYS:] == [0] * 5 + [5]


def test_a_keyed_compare_counts_rows():
    a = {"id": [1, 2, 3], "x": [1, 2, 3], "y": [1, 2, 3], "z": [0, 0, 0]}
    b = {"id": [5, 4, 3, 2], "x": [0, 0, 9, 2], "y": [0, 0, 9, 2], "z": [0, 0, 0, 0]}
    report = nb.compare(a, b, key="id")
    assert (report.added_rows, report.removed_rows, report.changed_rows) == (2, 1, 1)
    assert "2 row(s) added, 1 removed and 1 changed" in repr(report)
    assert report.columns["z"].ok and not report.ok


def test_whole_numbers_show_no_false_peaks(tmp_path):
    assert heights(nb.write({"n": np.arange(62)}, tmp_path).plot("n").axes[0]) == [2] * 31
