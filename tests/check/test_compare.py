import random
import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp

import ndbridge as nb
from support import specs

pytestmark = pytest.mark.libraries

X = np.arange(12.0).reshape(4, 3)


def found(a, b, **tolerances):
    (column,) = nb.compare(a, b, **tolerances).columns.values()
    return column.differing_rows, column.first_row, column.largest_error


def test_one_changed_bit(tmp_path):
    changed = X.copy()
    changed[2, 1] = np.nextafter(7, 8)
    report = nb.compare(nb.write({"x": X}, tmp_path, shard_bytes=24), {"x": sp.csr_array(changed)})
    assert not report.ok
    assert report.columns["x"].first_values == (
        "[6.0, 7.0, 8.0]",
        "{0: 6.0, 1: 7.000000000000001, 2: 8.0}",
    )
    assert found(X, changed) == (1, 2, 2.0**-50)
    assert found(X, changed, rtol=1e-12) == (0, None, 2.0**-50)


def test_bits_that_equality_overlooks():
    nans = np.array([0x7FF8 << 48, (0x7FF8 << 48) + 1]).view(float)
    assert nb.compare(nans, nans).ok
    assert found(nans, nans[::-1]) == (2, 0, 0)
    assert found(np.array([[-0.0]]), sp.csr_array((1, 1)))[0] == 1
    assert found(np.array([2**53 + 1]), np.array([2**53])) == (1, 0, 1)
    assert found(np.array([2**53 + 1]), np.array([2.0**53]))[0] == 1
    assert found(np.array([np.inf]), np.array([1.0]), rtol=1) == (1, 0, np.inf)


def test_two_swapped_rows():
    assert found(X, X[[0, 2, 1, 3]]) == (2, 1, 3)
    assert found(["a", "bc", "de"], ["a", "de", "bc"]) == (2, 1, None)


def test_a_null_turned_zero():
    report = nb.compare({"x": [1, None]}, {"x": [1, 0]})
    assert (report.ok, report.columns["x"].first_values) == (False, ("null", "0"))
    assert nb.compare(nb.Masked(np.array([5]), [False]), nb.Masked(np.array([6]), [False])).ok


def test_a_narrowed_dtype(tmp_path):
    report = nb.compare(X, X.astype(np.float32))
    assert report.columns[""].schema_differences == ["dense float64[3] against dense float32[3]"]
    assert (report.ok, found(X, X.astype(np.float32))[0]) == (False, 0)
    nb.write({"x": X / 10}, tmp_path)
    narrowed = nb.open(tmp_path, dtypes={"x": "float32"})
    assert found(tmp_path, narrowed)[0] == 4
    assert nb.compare(tmp_path, narrowed, rtol=1e-7).ok


def test_a_missing_row_and_a_missing_column():
    report = nb.compare({"x": X, "y": X}, {"x": X[:3]})
    assert (report.columns["x"].first_row, report.columns["x"].first_values[1]) == (
        3,
        "no such row",
    )
    assert [c.schema_differences for c in report.columns.values()] == [
        ["4 rows against 3"],
        ["only in a"],
    ]


def test_layouts_and_formats_do_not_matter(tmp_path):
    nb.write({"x": X}, tmp_path / "ds", shard_bytes=50)
    nb.convert(tmp_path / "ds", tmp_path / "x.csv")
    for other in (sp.csr_array(X), X.tolist(), tmp_path / "x.csv", {"x": X}):
        assert nb.compare(tmp_path / "ds", other).ok
    assert not nb.compare(sp.csr_array(X), sp.hstack([sp.csr_array(X), sp.csr_array((4, 1))])).ok


def test_a_file_against_what_was_saved_in_it(tmp_path):
    def value(last):
        return {"even": {"a": X, "b": X}, "odd": {"n": 1, "items": ["x", last]}}

    nb.save(tmp_path / "x", value(X))
    report = nb.compare(tmp_path / "x", value(-X))
    verdicts = {name: column.ok for name, column in report.columns.items()}
    assert verdicts == {"even": True, "odd/n": True, "odd/items[0]": True, "odd/items[1]": False}


def test_it_does_not_densify():
    a, b = (sp.csr_array(([1.0], [column], [0, 1]), (1, 2**40)) for column in (5, 2**39))
    tracemalloc.start()
    assert found(a, b) == (1, 0, 1)
    assert tracemalloc.get_traced_memory()[1] < 1e6
    tracemalloc.stop()


@pytest.mark.filterwarnings("ignore:invalid value")
def test_random_tables_and_trees(tmp_path):
    for seed in range(60):
        rng = random.Random(seed)
        spec, order = specs.random_table(rng, 8), rng.choices(range(8), k=8)
        ds = nb.write(specs.build(spec), tmp_path / str(seed), shard_bytes=200)
        assert nb.compare(ds, specs.build(spec)).ok, seed
        report = nb.compare(ds, specs.build(specs.select(spec, order)))
        for name, column in spec["fields"]:
            # With nulls or sparse rows, unequal specs can hold equal values.
            if "valid" not in str(column) and "sparse" not in str(column):
                rows = [
                    row
                    for row in range(8)
                    if specs.select(column, [row]) != specs.select(column, [order[row]])
                ]
                assert (report.columns[name].differing_rows, report.columns[name].first_row) == (
                    len(rows),
                    min(rows, default=None),
                )
        tree = {"tree": specs.build(specs.random_tree(rng))}
        nb.save(tmp_path / "tree", tree)
        assert nb.compare(tmp_path / "tree", tree).ok, seed


@pytest.mark.parametrize("seed", [996, 2434, 2447])
def test_random_trees_with_empty_bytes_among_text(tmp_path, seed):
    tree = {"tree": specs.build(specs.random_tree(random.Random(seed)))}
    nb.save(tmp_path / "tree", tree)
    assert nb.compare(tmp_path / "tree", tree).ok


@pytest.mark.parametrize("empty", ["S1", "U1", object])
@pytest.mark.parametrize(("word", "other"), [("a", "b"), (b"a", b"b")])
def test_the_type_of_an_empty_array_of_strings_raises_no_alarm(tmp_path, empty, word, other):
    def value(word):
        return {"rows": [np.array([], empty), np.array([word], object)]}

    nb.save(tmp_path / "x", value(word))
    assert nb.compare(tmp_path / "x", value(word)).ok
    assert nb.compare(tmp_path / "x", nb.load(tmp_path / "x")).ok
    assert found(tmp_path / "x", value(other)) == (1, 1, None)


def test_names_and_values_stay_text(tmp_path):
    name = "<script>$x_$\x1b[2J"
    ds = nb.write({name: sp.csr_array(np.eye(3)), "s": [name] * 3}, tmp_path)
    report = nb.compare(ds, {name: X[:3], "s": ["<b>"] * 3})
    for shown in (ds, report):
        assert "&lt;script&gt;" in shown._repr_html_()
        assert "<script>" not in shown._repr_html_()
        assert "\x1b" not in repr(shown) + shown._repr_html_()
    figure = ds.plot(name)
    figure.savefig(tmp_path / "x.png")  # would raise if the name were read as mathematics
    assert figure.axes[0].images[0].get_array().tolist() == np.eye(3).tolist()
    for figure in (ds.plot("s"), ds.plot(name, by="s"), ds.plot("s", by="s")):
        figure.savefig(tmp_path / "x.png")
    for shown in (ds.describe(), ds.describe(by="s")):
        assert "<script>" not in shown._repr_html_()
        assert "\x1b" not in repr(shown) + shown._repr_html_()
