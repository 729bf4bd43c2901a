"""Export from Spark, and the way back, beside Parquet."""

import argparse
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from pyspark.sql import DataFrame, SparkSession

import ndbridge as nb
from inputs import sparse_matrix
from timing import megabytes, print_machine, race, report

CASES = ("dense", "sparse", "embeddings", "scalars")


def make_columns(case: str, scale: float) -> dict[str, Any]:
    rng = np.random.default_rng(0)
    rows = int(scale * (1_000_000 if case == "sparse" else 400_000))
    if case == "dense":
        return {"features": rng.random((rows, 256))}
    if case == "embeddings":
        return {
            "features": nb.Ragged(np.arange(rows + 1) * 256, rng.random(rows * 256, np.float32))
        }
    if case == "scalars":
        return {f"c{number}": rng.random(rows) for number in range(200)}
    return {"features": sparse_matrix(rows)}


def scan(df: DataFrame) -> None:
    df.write.format("noop").mode("overwrite").save()


def discard_in_arrow(df: DataFrame) -> None:
    def discard(batches: Iterable[Any]) -> Iterator[Any]:
        for _ in batches:
            pass
        yield from ()

    df.mapInArrow(discard, "n int").collect()


def collect_with_loop(df: DataFrame, case: str) -> object:
    vectors = [row[0] for row in df.collect()]
    if case == "dense":
        return np.array([vector.toArray() for vector in vectors])
    offsets = np.cumsum([0, *(len(vector.indices) for vector in vectors)])
    parts = [np.concatenate([getattr(v, part) for v in vectors]) for part in ("values", "indices")]
    return sp.csr_array((*parts, offsets), (len(vectors), vectors[0].size))


def write_zeros(folder: Path, size: float) -> None:
    """The file system alone: as many bytes from two threads, with fsync and no Spark."""

    def write(name: str, block: bytes = bytes(1 << 18)) -> None:
        with open(folder / name, "wb", buffering=0) as file:
            file.writelines([block] * int(size * 1e6 / 2 / len(block)))
            os.fsync(file.fileno())

    folder.mkdir()
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(write, "ab"))


def time_writes(
    title: str, df: DataFrame, size: float, places: dict[str, Path], repeats: int
) -> None:
    rivals: dict[str, Callable[[], object]] = {
        "noop": partial(scan, df),
        "mapInArrow, discarding": partial(discard_in_arrow, df),
    }
    for place, folder in places.items():
        rivals[f"the bytes alone, {place}"] = partial(write_zeros, folder / "out", size)
        rivals[f"Parquet, {place}"] = partial(df.write.parquet, str(folder / "out"))
        for engine in ("jvm", "arrow"):
            rivals[f"{engine}, {place}"] = partial(nb.write, df, folder / "out", engine=engine)

    def clear() -> None:
        for folder in places.values():
            shutil.rmtree(folder / "out", ignore_errors=True)
        os.sync()  # so that nobody pays for a rival's unwritten pages

    report(title, race(rivals, repeats, clear), ["noop", *(f"Parquet, {p}" for p in places)])
    clear()


def run_case(spark: SparkSession, case: str, places: dict[str, Path], options: Any) -> None:
    ours, parquet = places["disk"] / case, places["disk"] / f"{case}.parquet"
    ds = nb.write(make_columns(case, options.scale), ours, shard_bytes=int(options.scale * 2**27))
    df = ds.to_spark(spark).coalesce(2).cache()
    df.write.parquet(str(parquet))
    print(f"\n{case}: {megabytes(ours):.0f} MB; as Parquet, {megabytes(parquet):.0f} MB")
    if "cached" in options.parts:
        time_writes(f"{case}, cached", df, megabytes(ours), places, options.repeats)
    if "numpy" in options.parts and case in ("dense", "sparse"):
        rivals = {
            "collect() and a loop": lambda: collect_with_loop(df, case),
            "to_numpy": lambda: nb.to_numpy(df),
        }
        report(f"{case}, to the driver", race(rivals, 1), ["collect() and a loop"])
    df.unpersist(blocking=True)
    if "parquet" in options.parts:
        time_writes(
            f"{case}, from Parquet",
            spark.read.parquet(str(parquet)),
            megabytes(ours),
            places,
            options.repeats,
        )
    if "back" in options.parts:
        readers = {
            "read.parquet": lambda: scan(spark.read.parquet(str(parquet))),
            "jvm": lambda: scan(ds.to_spark(spark, engine="jvm")),
            "arrow": lambda: scan(ds.to_spark(spark, engine="arrow")),
        }
        report(f"{case}, back to Spark", race(readers, options.repeats), ["read.parquet"])


def time_scaling(spark: SparkSession, folder: Path, options: Any) -> None:
    def export(rows: int, engine: str) -> None:
        rows_of_256 = "array_repeat(cast(id as double), 256) as features"
        df = spark.range(rows, numPartitions=1).selectExpr(rows_of_256)
        nb.write(df, folder / "out", engine=engine)

    few = int(100_000 * options.scale)
    for engine in ("jvm", "arrow"):
        rivals = {f"{n:,} rows": partial(export, n, engine) for n in (few, 10 * few)}
        seconds = race(rivals, 1, partial(shutil.rmtree, folder / "out", ignore_errors=True))
        report(f"{engine}, one partition", seconds, [f"{10 * few:,} rows"])


def time_names(spark: SparkSession, folder: Path, options: Any) -> None:
    """Few rows, so that the time is that of the schema."""
    rows, width = 200, int(options.scale * 2**18)
    matrix = sp.csr_array(
        (np.ones(rows), np.arange(rows) % width, np.arange(rows + 1)), (rows, width)
    )
    names = [{"idx": position, "name": f"term_{position}"} for position in range(width)]
    metadata = {"ml_attr": {"attrs": {"numeric": names}, "num_attrs": width}}
    plain = nb.write({"features": matrix}, folder / "unnamed").to_spark(spark)
    df = plain.withMetadata("features", metadata)

    def export(name: str, mode: str) -> None:
        nb.write(df.select("*"), folder / name, mode=mode, engine="jvm")  # df would keep its schema

    for _ in range(2):  # the second commit moves the names to the log
        export("named", "append")
    rivals: dict[str, Callable[[], object]] = {
        "noop": partial(scan, df),
        "Parquet": partial(df.write.parquet, str(folder / "out")),
        "jvm, first write": partial(export, "out", "error"),
        "jvm, append": partial(export, "named", "append"),
    }
    clear = partial(shutil.rmtree, folder / "out", ignore_errors=True)
    title = f"{rows} rows with {width:,} feature names"
    report(title, race(rivals, options.repeats, clear), ["noop", "Parquet"])


def main() -> None:
    parts = ("cached", "numpy", "parquet", "back", "scaling", "names")
    parser = argparse.ArgumentParser(prog="./dev bench export", description=__doc__)
    parser.add_argument("--cases", nargs="*", choices=CASES, default=CASES)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1.0, help="a factor on the rows")
    parser.add_argument("--disk", default=tempfile.gettempdir())
    parser.add_argument("--tmpfs", default="/dev/shm")
    options = parser.parse_args()

    builder = SparkSession.builder.master("local[2]").config("spark.driver.memory", "8g")
    builder = builder.config("spark.driver.maxResultSize", "0").config("spark.log.level", "ERROR")
    spark = builder.config("spark.ui.showConsoleProgress", "false").getOrCreate()
    print_machine()
    print(f"Spark {spark.version}")
    with (
        tempfile.TemporaryDirectory(dir=options.disk) as disk,
        tempfile.TemporaryDirectory(dir=options.tmpfs) as tmpfs,
    ):
        for case in options.cases:
            run_case(spark, case, {"tmpfs": Path(tmpfs), "disk": Path(disk)}, options)
        if "scaling" in options.parts:
            time_scaling(spark, Path(tmpfs), options)
        if "names" in options.parts:
            time_names(spark, Path(disk), options)


if __name__ == "__main__":
    main()
