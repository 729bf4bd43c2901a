"""Shuffled batches from a warm disk cache and from S3, and single files, beside their peers."""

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
import scipy.sparse as sp

import ndbridge as nb
from mosaic import mosaic
from slow_link import Link, s3_server
from tables import TABLES, zipf
from timing import print_machine, race, report

BATCH = 1024
SHARDS = (8, 400)
RANKS = 8
SLOW_REPEATS = 3
MOSAIC_SHARD_BYTES = 64 << 20  # its default
CLASSPATH = Path(__file__).parent.parent / ".build" / "benchmarks.classpath"
Rivals = dict[str, Callable[[], object]]
Figures = Iterator[tuple[str, list[float]]]  # rows of the summary, with a ratio for each case

DENSE = "Python dense, against `take` on one mapped `.npy`"
FIRST = "the same, first epoch, 400 shards"
SPARSE = "Python sparse, against indexing one `csr_array`"
SCALA = "Scala into Tensors, against the bare loop"
SPLIT = "an 80% split, against the whole dataset, per row"
BYTES = "bytes that a rank of 8 fetches with `streams`, in eighths of the data"
BUCKET = "an epoch from S3 with 30 ms added to each request, against Mosaic Streaming"


def drain(batches: Iterable[object]) -> None:
    deque(batches, maxlen=0)


def shuffled(rows: int) -> Iterator[Any]:
    order = np.random.default_rng(0).permutation(rows)
    return (order[start : start + BATCH] for start in range(0, rows, BATCH))


def ours(name: str, column: Any, folder: Path) -> tuple[Rivals, float]:
    """The rivals, and the share of the rows that those of a split read.

    A first epoch also maps the shards and verifies them; later ones do neither.
    """
    rivals: Rivals = {}
    size = len(nb.dumps(column[:10_000])) * column.shape[0] // 10_000
    for count in SHARDS:
        path = folder / f"{name}-{count}"
        dataset = nb.write({"x": column}, path, shard_bytes=size // count)
        train, _ = dataset.split([0.8, 0.2])
        rivals[f"{count} shards"] = partial(epoch, dataset)
        rivals[f"{count} shards, first epoch"] = partial(first_epoch, path)
        rivals[f"{count} shards, 80% split"] = partial(epoch, train)
    return rivals, len(train) / len(dataset)


def epoch(dataset: Any, batch_size: int = BATCH, **options: Any) -> None:
    drain(dataset.batches(batch_size, seed=0, **options))


def first_epoch(path: Path | str, s3: dict[str, Any] | None = None, **options: Any) -> None:
    epoch(nb.open(path, storage_options=s3), **options)


def speeds(seconds: dict[str, float], peer: str) -> list[float]:
    return [seconds[peer] / seconds[f"{count} shards"] for count in SHARDS]


def split_speeds(seconds: dict[str, float], share: float) -> list[float]:
    return [share * seconds[f"{n} shards"] / seconds[f"{n} shards, 80% split"] for n in SHARDS]


def time_dense(dense: Any, folder: Path, repeats: int) -> Figures:
    np.save(folder / "dense.npy", dense)
    mapped = np.asarray(np.load(folder / "dense.npy", mmap_mode="r"))
    table = pa.table({"x": pa.FixedSizeListArray.from_arrays(dense.ravel(), dense.shape[1])})
    pq.write_table(table, folder / "dense.parquet", row_group_size=50_000)
    in_lance = lance.write_dataset(table, folder / "dense.lance")

    def as_numpy(rows: Any) -> Any:
        return rows.flatten().to_numpy().reshape(len(rows), -1)

    peers: Rivals = {
        ".npy take": lambda: drain(mapped.take(rows, axis=0) for rows in shuffled(len(dense)))
    }
    # These take seconds, and would keep the others too far apart for a fair ratio.
    slow: Rivals = {
        "Parquet, unshuffled": lambda: drain(
            as_numpy(batch["x"])
            for batch in pq.ParquetFile(folder / "dense.parquet").iter_batches(BATCH)
        ),
        "Lance take": lambda: drain(
            as_numpy(in_lance.take(rows)["x"].combine_chunks()) for rows in shuffled(len(dense))
        ),
    }
    rivals, share = ours("dense", dense, folder)
    seconds = race(peers | rivals, repeats) | race(slow, min(repeats, SLOW_REPEATS))
    report("Python, dense", seconds, peers | slow)
    yield DENSE, speeds(seconds, ".npy take")
    yield FIRST, [seconds[".npy take"] / seconds["400 shards, first epoch"]]
    yield SPLIT, split_speeds(seconds, share)


def time_sparse(table: str, folder: Path, repeats: int) -> Figures:
    made = TABLES[table](np.random.default_rng(0))["features"]
    # The narrow indices that ndbridge stores, or the peer would have more bytes to copy.
    parts = made.data, made.indices.astype(np.int32), made.indptr.astype(np.int32)
    matrix = sp.csr_array(parts, made.shape)
    peers: Rivals = {
        "csr_array rows": lambda: drain(matrix[rows] for rows in shuffled(matrix.shape[0]))
    }
    rivals, share = ours(table, matrix, folder)
    seconds = race(peers | rivals, repeats)
    report(f"Python, sparse {table}", seconds, peers)
    yield SPARSE, speeds(seconds, "csr_array rows")
    yield SPLIT, split_speeds(seconds, share)


def time_sources(folder: Path, repeats: int) -> Figures:
    """Mixes, groups and buckets, each against plain batches of the same stored rows."""
    rng, rows = np.random.default_rng(0), 2_000_000
    sizes = rng.integers(1, 40, rows // 20)
    queries = np.arange(len(sizes)).repeat(sizes)
    impressions = {
        "query": queries,
        "item": rng.integers(10**6, size=len(queries)),
        "features": rng.random((len(queries), 32), np.float32),
    }
    lengths = rng.integers(1, 401, rows // 10)
    ids = zipf(rng, int(lengths.sum()), 10**6).astype(np.int32)
    users = {"history": nb.Ragged(np.append(0, lengths.cumsum()), ids), "label": lengths % 2}
    for compression in ("none", "zstd"):
        write = partial(nb.write, mode="overwrite", compression=compression)
        ranked, sequences = write(impressions, folder / "ranked"), write(users, folder / "users")
        parts = [ranked.subset(slice(rows // 5)), ranked.subset(slice(rows // 5, None))]
        mixed, groups = nb.mix(parts, [0.4, 0.6]), ranked.groups("query")
        rivals: Rivals = {
            "plain": partial(epoch, ranked),
            "mix": partial(epoch, mixed),
            "groups": partial(epoch, groups, BATCH // 20),
            "plain lists": partial(epoch, sequences),
            "bucket_by": partial(epoch, sequences, bucket_by="history"),
        }
        seconds = race(rivals, repeats)
        report(f"sources, compression {compression}", seconds, ["plain", "plain lists"])
        for name, plain in (("mix", "plain"), ("groups", "plain"), ("bucket_by", "plain lists")):
            yield f"`{name}`, against plain batches", [seconds[plain] / seconds[name]]


def time_scala(folder: Path, repeats: int) -> Figures:
    command = ["java", "-cp", CLASSPATH.read_text(), "benchmarks.Load", str(folder), str(repeats)]
    *_, quick, slow = subprocess.check_output(command, text=True).splitlines()
    seconds = json.loads(quick) | json.loads(slow)
    report("Scala, dense", seconds, [name for name in seconds if not name.endswith("shards")])
    yield SCALA, speeds(seconds, "bare loop")


def time_bucket(dense: Any, folder: Path, repeats: int) -> Figures:
    """Every epoch opens the dataset anew, with nothing in its cache."""
    columns = {"features": dense, "label": np.arange(len(dense)) % 10}
    np.savez(folder / "columns.npz", **columns)
    url, peer_url = "s3://bench/ndbridge", "s3://bench/mosaic"
    with s3_server("bench", latency=0.03) as link:
        nb.write(columns, url, storage_options=link.options, shard_bytes=MOSAIC_SHARD_BYTES)
        read = partial(first_epoch, url, link.options)
        size = sum(column.nbytes for column in columns.values())
        yield BYTES, [most_fetched(link, read) / (size / RANKS)]
        with mosaic(folder / "columns.npz", peer_url, link.options, BATCH) as peer:
            rivals: Rivals = {"default order": read, "streams": partial(read, streams=RANKS)}
            seconds = race({"Mosaic": peer, **rivals}, min(repeats, SLOW_REPEATS))
    report("from S3", seconds, ["Mosaic"])
    yield BUCKET, [seconds["Mosaic"] / seconds[name] for name in rivals]


def most_fetched(link: Link, read: Callable[..., None]) -> int:
    """The bytes of the rank that fetches the most."""
    totals = [link.bytes_down]
    for rank in range(RANKS):
        read(streams=RANKS, rank=rank, world_size=RANKS)
        totals.append(link.bytes_down)
    return int(np.diff(totals).max())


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


def summarise(figures: list[tuple[str, list[float]]]) -> None:
    print("\n| shuffled batches | ratio |\n|---|---|")
    for row in dict(figures):
        found = [figure for name, some in figures if name == row for figure in some]
        print(
            f"| {row} | {' to '.join(f'{end:.2f}' for end in sorted({min(found), max(found)}))} |"
        )


def main() -> None:
    parts = ("dense", "sparse", "sources", "bucket", "files")
    parser = argparse.ArgumentParser(prog="./dev bench load", description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--repeats", type=int, default=15)
    options = parser.parse_args()
    print_machine()
    dense = np.random.default_rng(0).random((400_000, 256), np.float32)
    figures: list[tuple[str, list[float]]] = []
    with tempfile.TemporaryDirectory() as name:
        folder, repeats = Path(name), options.repeats
        if "dense" in options.parts:
            figures += time_dense(dense, folder, repeats)
            figures += time_scala(folder, repeats)
        if "sparse" in options.parts:
            for table in ("clicks", "term_counts"):
                figures += time_sparse(table, folder, repeats)
        if "sources" in options.parts:
            figures += time_sources(folder, repeats)
        if "bucket" in options.parts:
            # Wider rows, since Mosaic pays for each one and would otherwise take minutes.
            figures += time_bucket(dense.reshape(-1, 1024)[:50_000], folder, repeats)
        if "files" in options.parts:
            time_files(dense, folder, repeats)
    summarise(figures)


if __name__ == "__main__":
    main()
