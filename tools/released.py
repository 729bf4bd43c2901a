"""The last release, built from this repository's history, for checks that it still holds."""

import io
import shutil
import subprocess
import tarfile
from pathlib import Path

from toolchain import BUILD, ROOT, sbt

RELEASE = "f16bf56"
MODULES = ("core", "spark", "tensorflow")


def released_checkout() -> Path:
    """The release's source tree. It needs a clone with full history."""
    folder = BUILD / "released"
    stamp = folder / ".commit"
    if not stamp.exists() or stamp.read_text() != RELEASE:
        shutil.rmtree(folder, ignore_errors=True)
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
        with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
            tar.extractall(folder, filter="data")
        stamp.write_text(RELEASE)
    return folder


def released_jars() -> list[Path]:
    """The release's jars, built once, in the place where build.sbt tells MiMa to look."""
    checkout = released_checkout()
    jars = [checkout / f"{module}.jar" for module in MODULES]
    if not all(jar.exists() for jar in jars):
        sbt(*(f"{module}/package" for module in MODULES), cwd=checkout)
        for jar in jars:
            shutil.copyfile(next(checkout.glob(f"jvm/{jar.stem}/target/scala-2.13/*.jar")), jar)
    return jars
