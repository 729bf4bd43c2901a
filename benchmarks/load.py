"""Shuffled batches in Python and Scala, and single files, beside their peers. The cache is warm."""

import argparse
import json
import subprocess
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import lance
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import safetensors.numpy

import ndbridge as nb
from inputs import sparse_matrix
from timing import print_machine, race, report

BATCH = 1024
SHARDS = (8, 400)
CLASSPATH = Path(__file__).parent.parent / ".build" / "benchmarks.classpath"
Rivals = dict[str, Callable[[], object]]


def drain(batches: Iterable[object]) -> None:
    deque(batches, maxlen=0)


def shuffled(rows: int) -> Iterator[Any]:
    order = np.random.default_rng(0).permutation(rows)
    return (order[start : start + BATCH] for start in range(0, rows, BATCH))


def ours(name: str, column: Any, folder: Path) -> Rivals:
    """A first epoch also maps the shards and verifies them; later ones do neither."""
    rivals: Rivals = {}
    for count in SHARDS:
        path = folder / f"{name}-{count}"
        size = len(nb.dumps(column[:1000])) * column.shape[0] // 1000
        batches = nb.write({"x": column}, path, shard_bytes=size // count).batches(BATCH, seed=0)
        rivals[f"ndbridge, {count} shards"] = partial(drain, batches)
        rivals[f"ndbridge, {count} shards, first epoch"] = partial(first_epoch, path)
    return rivals


def first_epoch(path: Path) -> None:
    drain(nb.open(path).batches(BATCH, seed=0))


def time_dense(dense: Any, folder: Path, repeats: int) -> None:
    np.save(folder / "dense.npy", dense)
    mapped = np.asarray(np.load(folder / "dense.npy", mmap_mode="r"))
    table = pa.table({"x": pa.FixedSizeListArray.from_arrays(dense.ravel(), dense.shape[1])})
    pq.write_table(table, folder / "dense.parquet", row_group_size=50_000)
    in_lance = lance.write_dataset(table, folder / "dense.lance")

    def as_numpy(rows: Any) -> Any:
        return rows.flatten().to_numpy().reshape(len(rows), -1)

    peers: Rivals = {
        ".npy take": lambda: drain(mapped.take(rows, axis=0) for rows in shuffled(len(dense))),
        "Parquet, unshuffled": lambda: drain(
            as_numpy(batch["x"])
            for batch in pq.ParquetFile(folder / "dense.parquet").iter_batches(BATCH)
        ),
        "Lance take": lambda: drain(
            as_numpy(in_lance.take(rows)["x"].combine_chunks()) for rows in shuffled(len(dense))
        ),
    }
    report("Python, dense", race(peers | ours("dense", dense, folder), repeats), peers)


def time_sparse(folder: Path, repeats: int) -> None:
    matrix = sparse_matrix(1_000_000)
    peers: Rivals = {
        "csr_array rows": lambda: drain(matrix[rows] for rows in shuffled(matrix.shape[0]))
    }
    report("Python, sparse", race(peers | ours("sparse", matrix, folder), repeats), peers)


def time_scala(folder: Path, repeats: int) -> None:
    command = [
        "java",
        "-cp",
        CLASSPATH.read_text(),
        "benchmarks.Load",
        str(folder),
        str(repeats),
    ]
    seconds = json.loads(subprocess.check_output(command, text=True).splitlines()[-1])
    report("Scala, dense", seconds, [name for name in seconds if not name.startswith("ndbridge")])


def time_files(dense: Any, folder: Path, repeats: int) -> None:
    value, scratch = {"x": dense}, folder / "scratch"
    savers: Rivals = {
        "safetensors": lambda: safetensors.numpy.save_file(value, scratch),
        "ndbridge, not durable, no checksums": lambda: nb.save(
            scratch, value, durable=False, checksums=False
        ),
        "ndbridge": lambda: nb.save(scratch, value),
    }
    report("save", race(savers, repeats, lambda: scratch.unlink(missing_ok=True)), ["safetensors"])
    # Each reads every value, since mapping a file would otherwise cost nothing.
    loaders: Rivals = {
        "safetensors": lambda: safetensors.numpy.load_file(scratch)["x"].max(),
        "ndbridge, not verified": lambda: nb.load(scratch, verify=False)["x"].max(),
        "ndbridge": lambda: nb.load(scratch)["x"].max(),
    }
    report("load and read", race(loaders, repeats), ["safetensors"])


def main() -> None:
    parts = ("dense", "sparse", "files")
    parser = argparse.ArgumentParser(prog="./dev bench load", description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    print_machine()
    dense = np.random.default_rng(0).random((400_000, 256), np.float32)
    with tempfile.TemporaryDirectory() as name:
        if "dense" in options.parts:
            time_dense(dense, Path(name), options.repeats)
            time_scala(Path(name), options.repeats)
        if "sparse" in options.parts:
            time_sparse(Path(name), options.repeats)
        if "files" in options.parts:
            time_files(dense, Path(name), options.repeats)


if __name__ == "__main__":
    main()
