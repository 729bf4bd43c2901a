"""Tables like users' own, compressed, beside Parquet: size, export and the way back.

The part `s3` is an export and one epoch. Ours is shuffled, and the peer's is in stored order.
"""

import argparse
import math
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.dataset
import pyarrow.fs
from pyspark.sql import DataFrame, SparkSession

import ndbridge as nb
from epochs import BUILD, READ_ROWS, as_arrays, drain, epoch, parquet_tables
from export import make_columns, scan, write_zeros
from slow_link import s3_server
from tables import TABLES
from timing import megabytes, print_machine, race

PARTS = ("size", "export", "back", "s3")
OURS = ("plain", "noop", "plain bytes alone")
Rivals = dict[str, Callable[[], object]]
Figures = dict[str, float]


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

    def s3(self, options: dict[str, Any]) -> Figures:
        keys = {"access_key": options["access_key_id"], "secret_key": options["secret_access_key"]}
        files = pyarrow.fs.S3FileSystem(
            **keys, region="us-east-1", endpoint_override=options["endpoint"]
        )

        def there_and_back(name: str, write: Callable[[str], object]) -> None:
            write(key := name.replace(" ", "-"))
            if name.startswith("Parquet"):
                drain(as_arrays(parquet_tables(f"bench/{key}", READ_ROWS[-1], files), self.like))
            else:
                epoch(nb.open(f"s3://bench/{key}", storage_options=options))

        writers = self._writers("s3://bench", storage_options=options)
        del writers["plain"]
        return race({n: partial(there_and_back, n, w) for n, w in writers.items()}, 2)


def show(part: str, figures: dict[str, Figures]) -> None:
    """A Markdown table. For times, the ratios are speeds; for sizes, they are sizes."""
    names, sign = list(next(iter(figures.values()))), -1 if part == "size" else 1
    pairs = [("zstd", peer) for peer in names if peer not in ("zstd", *OURS)]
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
