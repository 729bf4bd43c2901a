"""Tables like users' own, compressed, beside Parquet: size, export, the way back, and an epoch.

Our epochs are shuffled, and those of the peers are in stored order.
"""

import argparse
import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pyarrow as pa
import pyarrow.dataset
import pyarrow.fs
import pyarrow.parquet as pq
import scipy.sparse as sp
from pyspark.sql import DataFrame, SparkSession

import ndbridge as nb
from export import make_columns, scan, write_zeros
from ndbridge.arrays import loops, twin
from slow_link import s3_server
from tables import TABLES
from timing import megabytes, print_machine, race

BUILD = Path(__file__).parent.parent / ".build"
sys.path.insert(0, str(BUILD / "peers"))  # Vortex needs an older protobuf than the tests have
sys.path.append(str(BUILD.parent / "tools"))
from released import released_checkout  # noqa: E402

BATCH = 1024
READ_ROWS = (BATCH, 8 * BATCH)  # a peer is timed at each, and keeps its better time
PARTS = ("size", "export", "back", "epoch", "small", "scala", "s3")
# The seconds of CPU that an epoch in small batches takes, in whichever release is on the path.
SMALL_BATCHES = """
import collections, sys, time, ndbridge as nb
for _ in range(2):
    start = time.process_time()
    collections.deque(nb.open(sys.argv[1]).batches(32, seed=0), maxlen=0)
print(time.process_time() - start)
"""
RELEASE, WITHOUT_KERNEL = "0.2.0", "zstd without the kernel"
OURS = ("plain", WITHOUT_KERNEL, "noop", "plain bytes alone")
Rivals = dict[str, Callable[[], object]]
Figures = dict[str, float]


def drain(batches: Iterable[object]) -> None:
    deque(batches, maxlen=0)


def as_arrays(batches: Iterable[Any], like: dict[str, Any]) -> Iterator[list[Any]]:
    """Arrow's batches as the arrays that ndbridge gives, a batch at a time."""

    def convert(column: Any, model: Any) -> Any:
        if isinstance(model, nb.Ragged):
            return column.offsets.to_numpy(), column.flatten().to_numpy()
        if not pa.types.is_struct(column.type):
            return column.to_numpy(zero_copy_only=False)
        values = column.field("values").flatten().to_numpy()
        if not sp.issparse(model):
            return values.reshape(len(column), -1)
        indices = column.field("indices")
        offsets = indices.offsets.to_numpy()
        parts = values, indices.flatten().to_numpy(), offsets - offsets[0]
        return sp.csr_array(parts, (len(column), model.shape[1]))

    return ([convert(batch[name], model) for name, model in like.items()] for batch in batches)


def in_batches(tables: Iterable[Any]) -> Iterator[Any]:
    return (t.slice(start, BATCH) for t in tables for start in range(0, len(t), BATCH))


def parquet_batches(folder: str, rows: int, filesystem: Any = None) -> Iterator[Any]:
    for path in pyarrow.dataset.dataset(folder, filesystem=filesystem).files:
        yield from pq.ParquetFile(path, filesystem=filesystem, pre_buffer=True).iter_batches(rows)


def first_epoch(path: Any, **options: Any) -> None:
    drain(nb.open(path, **options).batches(BATCH, seed=0))


def without_the_kernel(path: Path) -> None:
    with mock.patch.object(loops, "chosen", twin):
        first_epoch(path)


def best_of_each(seconds: Figures) -> Figures:
    """Of the rivals whose names differ only after a colon."""
    names = dict.fromkeys(name.partition(":")[0] for name in seconds)
    return {n: min(s for k, s in seconds.items() if k.partition(":")[0] == n) for n in names}


class Case:
    """One table, cached in Spark and written once in each way."""

    def __init__(
        self, spark: SparkSession, columns: dict[str, Any], folder: Path, repeats: int
    ) -> None:
        self.spark, self.folder, self.repeats = spark, folder, repeats
        source = nb.write(columns, folder / "source")
        halves = 1 + int(megabytes(folder / "source") * 1e6 / 2)
        source = nb.write(columns, folder / "source", mode="overwrite", shard_bytes=halves)
        self.like = source[:1]
        self.df: DataFrame = source.to_spark(spark).coalesce(2).cache()
        for name, write in self._writers(str(folder)).items():
            write(name)

    def _writers(self, root: str, **options: Any) -> dict[str, Callable[[str], object]]:
        def parquet(codec: str, name: str) -> None:
            self.df.write.parquet(
                f"{root.replace('s3:', 's3a:')}/{name}", "overwrite", compression=codec
            )

        def ours(compression: str, name: str) -> None:
            path = f"{root}/{name}"
            nb.write(
                self.df, path, mode="overwrite", engine="jvm", compression=compression, **options
            )

        return {
            "Parquet snappy": partial(parquet, "snappy"),
            "Parquet zstd": partial(parquet, "zstd"),
            "plain": partial(ours, "none"),
            "zstd": partial(ours, "zstd"),
        }

    def size(self) -> Figures:
        return {name: megabytes(self.folder / name) for name in self._writers("")}

    def export(self) -> Figures:
        out = self.folder / "out"
        rivals: Rivals = {n: partial(w, "out") for n, w in self._writers(str(self.folder)).items()}
        rivals["noop"] = partial(scan, self.df)
        rivals["plain bytes alone"] = partial(write_zeros, out, megabytes(self.folder / "plain"))

        def clear() -> None:
            shutil.rmtree(out, ignore_errors=True)
            subprocess.run("sync", check=True)  # so that nobody pays for a rival's unwritten pages

        return race(rivals, self.repeats, clear)

    def back(self) -> Figures:
        def read(name: str) -> None:
            path = str(self.folder / name)
            is_parquet = name.startswith("Parquet")
            scan(
                self.spark.read.parquet(path) if is_parquet else nb.open(path).to_spark(self.spark)
            )

        return race({name: partial(read, name) for name in self._writers("")}, self.repeats)

    def epoch(self) -> Figures:
        import lance
        import vortex

        table = pq.read_table(self.folder / "Parquet snappy")
        lance.write_dataset(table, self.folder / "lance")
        vortex.io.write(table, vortex_file := str(self.folder / "vortex"))
        peers: dict[str, Callable[[int], Iterable[Any]]] = {
            name: partial(parquet_batches, str(self.folder / name))
            for name in ("Parquet snappy", "Parquet zstd")
        }
        peers["Lance"] = lambda n: lance.dataset(self.folder / "lance").to_batches(batch_size=n)
        peers["Vortex"] = lambda n: vortex.open(vortex_file).to_arrow(batch_size=n)

        def read(name: str, rows: int) -> None:
            drain(as_arrays(in_batches(peers[name](rows)), self.like))

        rivals: Rivals = {f"{p}:{n}": partial(read, p, n) for p in peers for n in READ_ROWS}
        rivals |= {name: partial(first_epoch, self.folder / name) for name in ("plain", "zstd")}
        rivals[WITHOUT_KERNEL] = partial(without_the_kernel, self.folder / "zstd")
        return best_of_each(race(rivals, self.repeats))

    def small(self) -> Figures:
        def seconds(**variables: str) -> float:
            command = [sys.executable, "-c", SMALL_BATCHES, str(self.folder / "zstd")]
            return float(subprocess.check_output(command, env=os.environ | variables))

        return {
            RELEASE: seconds(PYTHONPATH=str(released_checkout(RELEASE) / "python")),
            "zstd": seconds(),
        }

    def scala(self) -> Figures:
        java = ["java", "-cp", (BUILD / "benchmarks.classpath").read_text(), "benchmarks.Epoch"]
        command = [*java, str(self.folder), str(self.repeats), *self._writers("")]
        output = subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL)
        return dict(json.loads(output.splitlines()[-1]))

    def s3(self, options: dict[str, Any]) -> Figures:
        keys = {"access_key": options["access_key_id"], "secret_key": options["secret_access_key"]}
        files = pyarrow.fs.S3FileSystem(
            **keys, region="us-east-1", endpoint_override=options["endpoint"]
        )

        def there_and_back(name: str, write: Callable[[str], object]) -> None:
            write(key := name.replace(" ", "-"))
            if name.startswith("Parquet"):
                batches = in_batches(parquet_batches(f"bench/{key}", READ_ROWS[-1], files))
                drain(as_arrays(batches, self.like))
            else:
                first_epoch(f"s3://bench/{key}", storage_options=options)

        writers = self._writers("s3://bench", storage_options=options)
        del writers["plain"]
        return race({n: partial(there_and_back, n, w) for n, w in writers.items()}, 2)


def show(part: str, figures: dict[str, Figures]) -> None:
    """A Markdown table. For times, the ratios are speeds; for sizes, they are sizes."""
    names, sign = list(next(iter(figures.values()))), -1 if part == "size" else 1
    pairs = [("zstd", peer) for peer in names if peer not in ("zstd", *OURS)]
    pairs += [(WITHOUT_KERNEL, names[0])] * (WITHOUT_KERNEL in names)
    ratios = {t: [(f[peer] / f[us]) ** sign for us, peer in pairs] for t, f in figures.items()}
    print(f"\n| {part} | {' | '.join([*names, *map(' against '.join, pairs)])} |")
    print("|---" * (1 + len(names) + len(pairs)) + "|")
    for table, found in figures.items():
        cells = [f"{found[name]:.3g}" for name in names] + [f"{r:.2f}" for r in ratios[table]]
        print(f"| {table} | {' | '.join(cells)} |")
    real = [row for table, row in ratios.items() if table in TABLES]
    means = [f"{math.prod(column) ** (1 / len(column)):.2f}" for column in zip(*real, strict=True)]
    print(f"| geometric mean |{' |' * len(names)} {' | '.join(means)} |", flush=True)


def start_spark(s3: dict[str, Any]) -> SparkSession:
    hadoop = {"endpoint": s3["endpoint"], "endpoint.region": "us-east-1", "path.style.access": True}
    hadoop |= {"access.key": s3["access_key_id"], "secret.key": s3["secret_access_key"]}
    hadoop["aws.credentials.provider"] = "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider"
    settings: dict[str, Any] = {f"spark.hadoop.fs.s3a.{key}": v for key, v in hadoop.items()}
    settings["spark.driver.extraClassPath"] = (BUILD / "s3a.classpath").read_text()
    settings |= {"spark.driver.memory": "8g", "spark.log.level": "ERROR"}
    settings["spark.ui.showConsoleProgress"] = False
    return SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()


def main() -> None:
    tables = TABLES | {"random": lambda _: make_columns("dense", 0.25)}
    parser = argparse.ArgumentParser(prog="./dev bench compression", description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=tables, default=list(tables))
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    print_machine()
    figures: dict[str, dict[str, Figures]] = {part: {} for part in options.parts}
    with s3_server("bench", bytes_per_second=100e6) as link:
        s3 = link.options
        spark = start_spark(s3)
        for table in options.tables:
            with tempfile.TemporaryDirectory() as folder:
                columns = tables[table](np.random.default_rng(0))
                case = Case(spark, columns, Path(folder), options.repeats)
                for part in options.parts:
                    figures[part][table] = case.s3(s3) if part == "s3" else getattr(case, part)()
                print(
                    table, {part: found[table] for part, found in figures.items()}, file=sys.stderr
                )
                case.df.unpersist(blocking=True)
    for part, found in figures.items():
        show(part, found)


if __name__ == "__main__":
    main()
