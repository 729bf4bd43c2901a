"""Every way to install gives a working export and the kernel, outside the checkout."""

import os
import shutil
import site
import subprocess
import sys
import tarfile

import pytest

from ndbridge.arrays.kernel import LIBRARY
from support.sides import ROOT

pytestmark = pytest.mark.builds

EXPORT = """
import sys, ndbridge as nb
from ndbridge.arrays import loops
from pyspark.ml.linalg import Vectors
from pyspark.sql import SparkSession
assert "with space" in nb.__file__, nb.__file__
spark = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false").getOrCreate()
df = spark.createDataFrame([(Vectors.dense(1, 2),)], ["v"])
ds = nb.write(df, "exported", engine=sys.argv[1])
print(next(iter(ds.batches(1, seed=0)))["v"].tolist())
print(loops.describe(), file=sys.stderr)
"""


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """The working tree's files in a new repository, and kernels that no wheel may take."""
    folder = tmp_path_factory.mktemp("checkout")
    listing = ["git", "ls-files", "-co", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).splitlines():
        if (ROOT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for step in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Test"]):
        subprocess.run([*git, *step], cwd=folder, check=True)
    for module in ("core", "spark"):  # sbt goes by content, so this spares minutes of compiling
        if (built := ROOT / "jvm" / module / "target").exists():
            shutil.copytree(built, folder / "jvm" / module / "target")
    (kernels := folder / "python" / "ndbridge" / "arrays" / "kernels").mkdir()
    for name in (LIBRARY.name, "foreign.so"):
        (kernels / name).write_text("stale")
    return folder


def build(checkout, kind, folder):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", kind, "-d", folder],
        cwd=checkout,
        check=True,
    )
    return next(folder.glob("ndbridge-*"))


def install_and_export(source, folder, engine, path=os.environ["PATH"]):
    environment = folder / "with space"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    python = environment / "bin" / "python"
    install = [
        sys.executable,
        "-m",
        "pip",
        "--python",
        python,
        "install",
        "-v",
        "--no-deps",
        source,
    ]
    log = subprocess.run(install, env=os.environ | {"PATH": path}, capture_output=True, text=True)
    assert log.returncode == 0, log.stderr
    # Borrows PySpark from the development environment, which spares half a gigabyte each time.
    (next(environment.glob("lib/*/site-packages")) / "borrowed.pth").write_text(
        site.getsitepackages()[0]
    )
    run = subprocess.run([python, "-c", EXPORT, engine], cwd=folder, capture_output=True, text=True)
    assert run.stdout == "[[1.0, 2.0]]\n", run.stderr
    jars = sorted(jar.name for jar in environment.glob("lib/*/*/ndbridge/spark/jars/*"))
    kernels = sorted(environment.glob("lib/*/*/ndbridge/arrays/kernels/*"))
    return jars, kernels, log.stdout + log.stderr, run.stderr


@pytest.mark.parametrize("way", ["checkout", "wheel"])
def test_with_the_toolchain(checkout, tmp_path, way):
    source = checkout if way == "checkout" else build(checkout, way, tmp_path)
    jars, kernels, _, run_log = install_and_export(source, tmp_path, "jvm")
    assert jars == ["ndbridge_2.12.jar", "ndbridge_2.13.jar"]
    assert [kernel.name for kernel in kernels] == [LIBRARY.name]
    assert "kernel loaded" in run_log
    assert os.fsencode(tmp_path.parent) not in kernels[0].read_bytes()
    assert way != "wheel" or source.name.endswith("-py3-none-any.whl")


def test_a_git_url_with_only_a_compiler(checkout, tmp_path):
    """With a JDK it would build the jars as a checkout does, which takes minutes."""
    (programs := tmp_path / "bin").mkdir()
    for name in ("git", "cc", "as", "ld"):
        (programs / name).symlink_to(shutil.which(name))
    found = install_and_export(f"git+{checkout.as_uri()}", tmp_path, "auto", path=str(programs))
    assert found[0] == [] and "kernel loaded" in found[3]


def test_the_sdist_holds_all_that_a_checkout_builds_from(checkout, tmp_path):
    with tarfile.open(build(checkout, "sdist", tmp_path)) as archive:
        held = {name.partition("/")[2] for name in archive.getnames()}
    sources = ["git", "ls-files", "python", "jvm", "project", "tools", "build.sbt", "*.toml"]
    needed = subprocess.check_output(sources, cwd=checkout, text=True).splitlines()
    assert needed and not set(needed) - held


def test_without_the_toolchain(checkout, tmp_path, monkeypatch):
    monkeypatch.delenv("CC", raising=False)
    found = install_and_export(checkout, tmp_path, "auto", path=str(tmp_path))
    jars, kernels, install_log, run_log = found
    assert jars == kernels == []
    assert "there is no C compiler" in install_log
    assert "kernel not loaded: there is none for" in run_log
    assert "only the arrow engine" in install_log
    assert "only the arrow engine" in run_log
