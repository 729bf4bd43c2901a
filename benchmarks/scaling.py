"""How the time and memory of `convert` grow with ten times the rows, parts or columns."""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import ndbridge as nb

# A new process for each, which has read a small file first, so that imports do not count as time.
MEASURE = """
import json, re, sys, time, ndbridge as nb
nb.convert(sys.argv[1], sys.argv[3], mode="overwrite")
start = time.perf_counter()
nb.convert(sys.argv[2], sys.argv[3], mode="overwrite")
peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
print(json.dumps([time.perf_counter() - start, int(peak) / 1000]))
"""


def make(folder: Path, extension: str, rows: int, parts: int, columns: int) -> Path:
    rng = np.random.default_rng(0)
    table = {"features": rng.random((rows, columns), np.float32), "label": rng.integers(0, 9, rows)}
    folder.mkdir()
    nb.save(scratch := folder.with_suffix(".safetensors"), table)
    nb.convert(scratch, first := folder / f"part-0.{extension}")
    for part in range(1, parts):
        shutil.copy(first, folder / f"part-{part}.{extension}")
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--formats", nargs="+", default=["parquet", "csv", "libsvm", "tfrecord"])
    shapes = {  # the rows of a part, the parts and the columns, of 2 million values
        "rows": ((20_000, 1, 100), (200_000, 1, 100)),
        "parts": ((1000, 20, 100), (1000, 200, 100)),
        "columns": ((400, 1, 5000), (400, 1, 50_000)),
    }
    print("| format | ten times the | seconds | ratio | peak MB | ratio |\n" + "|---" * 6 + "|")
    for extension in parser.parse_args().formats:
        for axis, pair in shapes.items():
            with tempfile.TemporaryDirectory() as name:
                root, found = Path(name), []
                small = make(root / "small", extension, 2, 1, 2)
                for number, shape in enumerate(pair):
                    paths = small, make(root / str(number), extension, *shape), root / "out.parquet"
                    output = subprocess.check_output([sys.executable, "-c", MEASURE, *paths])
                    found.append(json.loads(output))
            cells = (f"{a:.3g} → {b:.3g} | {b / a:.1f}" for a, b in zip(*found, strict=True))
            print(f"| {extension} | {axis} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
