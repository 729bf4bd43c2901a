"""The releases, built from this repository's history, for checks that they still hold."""

import io
import shutil
import subprocess
import tarfile
from pathlib import Path

from toolchain import BUILD, ROOT, sbt

RELEASES = {"0.1.0": "f16bf56", "0.2.0": "14b1e53", "0.3.0": "f3f5252"}
LAST_RELEASE = list(RELEASES)[-1]
MODULES = ("core", "spark", "tensorflow")


def released_checkout(version: str) -> Path:
    """A release's source tree. It needs a clone with full history."""
    folder, commit = BUILD / "releases" / version, RELEASES[version]
    stamp = folder / ".commit"
    if not stamp.exists() or stamp.read_text() != commit:
        shutil.rmtree(folder, ignore_errors=True)
        archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
        with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
            tar.extractall(folder, filter="data")
        stamp.write_text(commit)
    return folder


def build_released_jars() -> None:
    """Builds the last release's jars once, in the place where build.sbt tells MiMa to look."""
    checkout = released_checkout(LAST_RELEASE)
    jars = [checkout / f"{module}.jar" for module in MODULES]
    if not all(jar.exists() for jar in jars):
        sbt(*(f"{module}/package" for module in MODULES), cwd=checkout)
        for jar in jars:
            shutil.copyfile(next(checkout.glob(f"jvm/{jar.stem}/target/scala-2.13/*.jar")), jar)
