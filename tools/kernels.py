"""Compiles kernel.c: for this machine, with sanitizers, or for each platform of the wheel."""

import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from toolchain import ROOT

SOURCE = ROOT / "python" / "ndbridge" / "arrays" / "kernel.c"
HERE = f"{sys.platform}-{platform.machine()}.so"  # the name that kernel.py looks for
_FLAGS = ["-std=c11", "-O3", "-fPIC", "-shared", "-fvisibility=hidden"]


def compiler() -> list[str]:
    return shlex.split(os.environ.get("CC") or "cc")


def build(target: Path, command: list[str], *flags: str) -> None:
    """A process that has loaded the old library keeps it, and none sees half of the new one."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        # Bare names keep this machine's paths out of the library.
        shutil.copy(SOURCE, folder)
        arguments = [*_FLAGS, *flags, SOURCE.name, "-o", target.name]
        subprocess.run([*command, *arguments], cwd=folder, check=True)
        os.replace(Path(folder, target.name), target)


def refresh(target: Path, *flags: str) -> None:
    """Builds with the machine's compiler, unless nothing has changed since the last time."""
    recipe = repr([compiler(), _FLAGS, flags]).encode() + SOURCE.read_bytes()
    stamp = target.with_suffix(".stamp")

    def state() -> str:
        return hashlib.sha256(recipe + target.read_bytes()).hexdigest()

    if not (target.exists() and stamp.exists() and stamp.read_text() == state()):
        build(target, compiler(), *flags)
        stamp.write_text(state())


def build_in_place() -> str | None:
    """Gives the checkout its kernel, or else returns why it has none."""
    target = SOURCE.parent / "kernels" / HERE
    try:
        refresh(target)
    except (OSError, subprocess.CalledProcessError):
        target.unlink(missing_ok=True)  # it is of other source
        return excuse()
    return None


def excuse() -> str:
    name = compiler()[0]
    cause = f"{name} failed" if shutil.which(name) else f"there is no C compiler called {name}"
    return f"The kernel, which speeds up reading, was not built: {cause}."
