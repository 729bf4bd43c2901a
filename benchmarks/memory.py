"""The peak memory of a process that reads a little of a large dataset, beside the last release."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import ndbridge as nb
import tables
from timing import print_machine

sys.path.append(str(Path(__file__).parent.parent / "tools"))
from released import released_checkout

RELEASE = "0.3.0"
FIRST = "next(iter({}.batches(1024, seed=0)))"
CASES = {
    "first shuffled batch of a 1% filter of 10^8 narrow rows": (
        "narrow",
        FIRST.format("ds.filter([('k', '=', 3)])"),
    ),
    "first shuffled batch of an 80% split of those": (
        "narrow",
        FIRST.format("ds.split([0.8, 0.2])[0]"),
    ),
    "`take` of 20,000 random rows of those": (
        "narrow",
        "ds.take(np.random.default_rng(0).integers(0, len(ds), 20_000))",
    ),
    "first shuffled batch of 150 boolean columns and 10^6 rows": ("flags", FIRST.format("ds")),
    "first shuffled batch of 16, of 10,000 rows of 1 MB": (
        "wide",
        "next(iter(ds.batches(16, seed=0)))",
    ),
    "an epoch of a mix of 40 datasets, each of 400,000 one-hot rows": (
        "clicks",
        "for _ in nb.mix([nb.open(ds.path) for _ in range(40)], [1 / 40] * 40, rows=5_000_000)"
        ".batches(1024, seed=0): pass",
    ),
}


def narrow(rng: np.random.Generator) -> Iterator[dict[str, Any]]:
    for start in range(0, 10**8, rows := 10**6):
        yield {
            "id": start + np.arange(rows),
            "k": rng.integers(0, 100, rows),
            "x": rng.random(rows),
        }


def flags(rng: np.random.Generator) -> dict[str, Any]:
    return {f"c{number}": rng.random(10**6) < 0.3 for number in range(150)}


def wide(rng: np.random.Generator) -> Iterator[dict[str, Any]]:
    rows = rng.integers(0, 4, (100, 250_000)).astype(np.float32)
    return ({"x": np.roll(rows, shift)} for shift in range(100))


def clicks(rng: np.random.Generator) -> dict[str, Any]:
    return tables.clicks(rng, 400_000)


def peak_megabytes(path: Path, action: str, **variables: str) -> str:
    """With the pages of files that it has mapped."""
    script = f"import numpy as np, ndbridge as nb; ds = nb.open({str(path)!r})\n{action}\n"
    script += "print(open('/proc/self/status').read().partition('VmHWM:')[2].split()[0])"
    found = subprocess.check_output([sys.executable, "-c", script], env=os.environ | variables)
    return f"{int(found) * 1024 / 1e6:,.0f}"


def main() -> None:
    argparse.ArgumentParser(prog="./dev bench memory", description=__doc__).parse_args()
    print_machine()
    old = str(released_checkout(RELEASE) / "python")
    print(f"\n| peak MB | shards | {RELEASE} | now |" + "\n" + "|---" * 4 + "|")
    for compression in ("none", "zstd"):
        with tempfile.TemporaryDirectory() as name:
            for table in (narrow, flags, wide, clicks):
                rows = table(np.random.default_rng(0))
                nb.write(rows, Path(name, table.__name__), compression=compression)
            for title, (data, action) in CASES.items():
                before = peak_megabytes(Path(name, data), action, PYTHONPATH=old)
                now = peak_megabytes(Path(name, data), action)
                print(f"| {title} | {compression} | {before} | {now} |", flush=True)


if __name__ == "__main__":
    main()
