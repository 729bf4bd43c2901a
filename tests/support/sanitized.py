"""Importing this swaps the kernel for the build with sanitizers that `./dev` has made."""

import os
from pathlib import Path

from ndbridge.arrays import kernel, loops

assert loops.chosen is kernel, kernel.obstacle
kernel.library = kernel.load(Path(__file__).parents[2] / ".build" / "kernel-sanitized.so")

for name in ("LD_PRELOAD", "PYTHONMALLOC"):  # child processes do not load it, so spare them
    os.environ.pop(name, None)
