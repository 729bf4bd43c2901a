"""What ndbridge asks of the packages around it."""

import subprocess
import sys

import numpy as np
import pytest
import scipy
import scipy.sparse as sp
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

import ndbridge as nb
from support import specs
from support.sides import ROOT

pytestmark = pytest.mark.libraries

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
PYTHONS = {"oldest": "3.10", "fabric": "3.11"}


def pins(stack):
    lines = (ROOT / "requirements" / f"{stack}.txt").read_text().split()
    return {name: Version(version) for name, version in (line.split("==") for line in lines)}


def declared(*extras):
    optional = PROJECT["optional-dependencies"]
    lines = PROJECT["dependencies"] + [line for extra in extras for line in optional[extra]]
    return list(map(Requirement, lines))


def applies(requirement, stack):
    return not requirement.marker or requirement.marker.evaluate({"python_version": PYTHONS[stack]})


def test_every_floor_is_pinned_by_the_oldest_stack_that_can_have_it():
    for requirement in declared(*PROJECT["optional-dependencies"].keys() - {"all", "delta"}):
        stack = next(stack for stack in PYTHONS if applies(requirement, stack))
        (floor,) = requirement.specifier
        pin = pins(stack)[canonicalize_name(requirement.name)]
        assert (floor.operator, Version(floor.version)) == (">=", pin), requirement


def test_the_floor_of_deltalake_is_pinned_for_development():
    (floor,) = declared("delta")[-1].specifier
    assert f"deltalake=={floor.version}.0" in (ROOT / "requirements" / "dev.txt").read_text()


@pytest.mark.parametrize("stack", PYTHONS)
def test_the_spark_extra_upgrades_nothing(stack):
    for requirement in declared("spark"):
        assert pins(stack)[canonicalize_name(requirement.name)] in requirement.specifier
        assert not requirement.extras  # those of pyspark have floors of their own


def test_the_base_install_needs_no_extra(tmp_path):
    script = """
import sys
for name in "pandas pyarrow pyspark polars ml_dtypes obstore click rich matplotlib".split():
    sys.modules[name] = None  # so that importing it fails
import numpy as np, scipy.sparse as sp, ndbridge as nb
nb.write({"x": sp.csr_array(np.eye(2)), "note": ["a", None]}, "data")
(batch,) = nb.open("data", fill={"note": "b"}).batches(2)
assert batch["note"].tolist() == ["a", "b"]
assert nb.compare(nb.loads(nb.dumps(batch)), batch).ok
nb.convert("data", "x.npy", columns="x", layouts={"x": "dense"})
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_what_needs_a_newer_scipy_says_so(scala, tmp_path, monkeypatch):
    monkeypatch.setattr(scipy, "__version__", "1.14.1")
    message = r"needs scipy 1\.15 or newer, found 1\.14\.1"
    for spec in specs.SPARSE_OF_OTHER_RANKS.values():
        scala.save(tmp_path / "x", spec)
        with pytest.raises(nb.Error, match=message):
            nb.load(tmp_path / "x")
    rows = sp.csr_array(np.eye(2))
    with pytest.raises(nb.Error, match=message):
        nb.Ragged([0, 2], rows).padded()
    with pytest.raises(nb.Error, match=message):
        nb.Masked(rows, [True, True])[0]
