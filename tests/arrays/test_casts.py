"""Casts give the same bits, and refuse the same values, in both languages."""

import json
import random
from decimal import Decimal

import ml_dtypes
import numpy as np
import pytest

import ndbridge as nb
from support import specs
from support.sides import ROOT

pytestmark = pytest.mark.libraries

# Values are raw: a time counts its units, with NaT at -2**63, and a decimal has no point.
CASES = json.loads((ROOT / "tests" / "data" / "casts.json").read_bytes())


def cast(side, folder, values, dtype):
    hint = {"kind": "dense", "dtype": dtype}
    spec = values if isinstance(values, dict) else specs.describe(np.array(values), hint)
    side.write(folder, [specs.fields({"x": spec})], dtypes={"x": dtype}, mode="overwrite")
    return nb.open(folder)["x"]


@pytest.mark.parametrize(
    ("values", "dtype", "expected"),
    [
        ([0.1, -0.0], "float32", np.float32([0.1, -0.0])),
        (
            [1 + 2**-11, 1 + 3 * 2**-11, 65519.0, 2**-25],
            "float16",
            np.float16([1, 1 + 2**-9, 65504, 0]),
        ),
        ([0.1, 1 + 2**-8 + 2**-40], "bfloat16", np.array([0.1001, 1 + 2**-7], ml_dtypes.bfloat16)),
        ([3.0, -128.0], "int8", np.int8([3, -128])),
        ([2.0**63], "uint64", np.uint64([2**63])),
        (np.uint64([2**64 - 1]), "float32", np.float32([2.0**64])),
        ([0, 1], "bool", np.array([False, True])),
        (np.array([5], "M8[s]"), "datetime64[ms]", np.array([5000], "M8[ms]")),
        (specs.dense("decimal(18,2)", [2], [110, 10**18 - 1]), "float64", np.array([1.1, 1e16])),
        (specs.dense("decimal(18,2)", [1], [-300]), "int8", np.int8([-3])),
    ],
)
def test_values(side, tmp_path, values, dtype, expected):
    result = cast(side, tmp_path, values, dtype)
    assert (result.dtype, result.tobytes()) == (expected.dtype, expected.tobytes())


def one(dtype, raw):
    return specs.dense(dtype, [1], [raw - 2**64 if dtype == "uint64" and raw >= 2**63 else raw])


@pytest.mark.parametrize("case", CASES, ids="{0[source]} {0[value]} {0[target]}".format)
def test_the_table(side, tmp_path, case):
    source, target = one(case["source"], case["value"]), case["target"]
    if "error" in case:
        with pytest.raises(nb.Error, match=case["error"]):
            cast(side, tmp_path, source, target)
    else:
        expected = one(target, case["expected"])
        assert specs.describe(cast(side, tmp_path, source, target), expected) == expected


def test_to_decimal(side, tmp_path):
    assert cast(side, tmp_path, [1.1, -0.125], "decimal(20,2)").tolist() == [
        Decimal("1.1"),
        Decimal("-0.12"),
    ]


@pytest.mark.parametrize(
    ("values", "dtype", "message"),
    [
        ([1.5], "int64", "1.5 is no whole int64"),
        ([np.nan], "int32", "no whole"),
        ([2.0**63], "int64", "does not fit"),
        ([-1], "uint64", "-1 does not fit in uint64"),
        ([128], "int8", "128 does not fit"),
        ([2], "bool", "2 does not fit"),
        ([1e300], "float32", "does not fit in float32"),
        ([65520.0], "float16", "does not fit"),
        (np.array([1], "M8[ms]"), "datetime64[s]", "exactly"),
        (specs.dense("decimal(18,2)", [1], [150]), "int32", "lose digits"),
        (specs.text([1], ["1"]), "int32", "cannot cast text"),
        ([1], "float128x", "not an element type"),
    ],
)
def test_refusals(side, tmp_path, values, dtype, message):
    with pytest.raises(nb.Error, match=message):
        cast(side, tmp_path, values, dtype)


@pytest.mark.filterwarnings("ignore:invalid value")
def test_the_languages_agree_on_every_pair_of_types(scala, tmp_path):
    rng, numeric = random.Random(1), specs.DTYPES[:13]
    for source in numeric:
        edges = specs.edge_values(source)
        for value in edges + [rng.randint(min(edges), max(edges)) for _ in range(5)]:
            spec = specs.dense(source, [1], [value])
            nb.save(tmp_path / "x", specs.build(spec), durable=False)
            nb.write({"x": specs.build(spec)}, tmp_path / f"{source} {value}", mode="ignore")
            for target in numeric:
                try:
                    view = nb.open(tmp_path / f"{source} {value}", dtypes={"x": target})
                    expected = specs.describe(view["x"], None)
                except nb.Error:
                    with pytest.raises(
                        nb.Error, match=r"cannot cast|does not fit|no whole|would lose|would be"
                    ):
                        scala.ask("cast", tmp_path / "x", dtype=target)
                    continue
                found = scala.ask("cast", tmp_path / "x", dtype=target)
                both_nan = all(
                    np.isnan(specs.build(s).astype(float)).all() for s in (found, expected)
                )
                assert found == expected or both_nan, (source, value, target)
