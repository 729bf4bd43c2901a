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

from toolchain import BUILD, ROOT

SOURCE = ROOT / "python" / "ndbridge" / "arrays" / "kernel.c"
SANITIZED = BUILD / "kernel-sanitized.so"  # tests/support/sanitized.py loads it
HERE = f"{sys.platform}-{platform.machine()}.so"  # the name that kernel.py looks for
_FLAGS = ["-std=c11", "-O3", "-fPIC", "-shared", "-fvisibility=hidden"]
_WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Wvla", "-Werror"]
_ZIG_TARGETS = {
    "linux-x86_64.so": "x86_64-linux-gnu.2.17",
    "linux-aarch64.so": "aarch64-linux-gnu.2.17",
    "darwin-arm64.so": "aarch64-macos.11.0",
}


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


def build_for_each_platform(folder: Path, zig: str) -> None:
    for name, target in _ZIG_TARGETS.items():
        build(folder / name, [zig, "cc"], "-target", target, "-s")


def check_warnings() -> None:
    refresh(BUILD / "kernel-strict.so", *_WARNINGS)


def build_sanitized() -> dict[str, str]:
    """Returns the environment variables of a process that can load it."""
    checks = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    refresh(SANITIZED, "-O1", "-g", *checks, "-nodefaultlibs")  # the process brings the runtimes
    runtimes = [
        subprocess.check_output([*compiler(), f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libubsan.so")
    ]
    if not all(map(os.path.isabs, runtimes)):
        raise SystemExit("The sanitizers need Linux, and gcc with its libasan and libubsan.")
    return {
        "LD_PRELOAD": " ".join(runtimes),
        "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1:malloc_context_size=0",
        "PYTHONMALLOC": "malloc",  # or small objects would have no guarded ends
    }
