"""Shuffled epochs of compressed tables, in one window and in many, beside Parquet and Vortex.

A peer reads in stored order, unless its name says otherwise, into the arrays that we give.
"""

import argparse
import json
import math
import subprocess
import sys
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import scipy.sparse as sp

import ndbridge as nb
import tables
from timing import print_machine, race, report

BUILD = Path(__file__).parent.parent / ".build"
sys.path.insert(0, str(BUILD / "peers"))  # Vortex needs an older protobuf than the tests have

BATCH = 1024
READ_ROWS = (BATCH, 8 * BATCH)  # a peer is timed at each, and keeps its better time
WINDOW = 1 << 20
Figures = dict[str, float]


@dataclass(frozen=True)
class Case:
    """A table, and how it is opened."""

    table: str
    make: Callable[[np.random.Generator], tables.Columns]
    compression: str = "zstd"
    share: float = 1  # of the rows, as a split
    is_stacked: bool = False
    peers: tuple[str, ...] = field(default=("Parquet", "Parquet, shuffled"))


def large(make: Callable[..., tables.Columns], rows: int, **more: int) -> Any:
    return partial(make, rows=rows, **more)


_FORTY = large(tables.scalar_columns, 6_600_000, columns=40)
_FIFTY = large(tables.with_nulls, 5_300_000, columns=50)
SUITES = {
    "many windows": {
        "clicks": Case("many clicks", large(tables.clicks, 5_300_000)),
        "item_ids": Case("many ids", large(tables.item_ids, 5_300_000)),
        "embeddings": Case("many embeddings", large(tables.embeddings, 2_700_000)),
        "scaled_columns": Case("many scaled", large(tables.scaled_columns, 5_300_000)),
        "40 scalars": Case("forty", _FORTY),
        "40 scalars, an 80% split": Case("forty", _FORTY, share=0.8),
        "50 scalars with nulls": Case("fifty", _FIFTY),
    },
    "stacked": {"50 scalars with nulls": Case("fifty", _FIFTY, is_stacked=True)},
    "one window": {
        name: Case(name, make, peers=("Parquet", "Vortex")) for name, make in tables.TABLES.items()
    },
    "plain": {
        "repeated_strings": Case("repeated_strings", tables.repeated_strings, "none"),
        "40 scalars": Case("forty", _FORTY, "none"),
    },
}


def drain(batches: Iterable[object]) -> None:
    deque(batches, maxlen=0)


def epoch(ds: nb.Dataset) -> None:
    drain(ds.batches(BATCH, seed=0))


def parquet_tables(folder: str, rows: int, filesystem: Any = None) -> Iterator[Any]:
    for path in pyarrow.dataset.dataset(folder, filesystem=filesystem).files:
        file = pq.ParquetFile(path, filesystem=filesystem, pre_buffer=filesystem is not None)
        yield from file.iter_batches(rows)


def shuffled(parts: Iterable[Any], window: int) -> Iterator[Any]:
    """Arrow's batches, shuffled a window at a time."""
    rng, held, rows = np.random.default_rng(0), [], 0
    for part in parts:
        held.append(part)
        if (rows := rows + len(part)) >= window:
            yield pa.concat_batches(held).take(rng.permutation(rows))
            held, rows = [], 0
    if held:
        yield pa.concat_batches(held).take(rng.permutation(rows))


def as_arrays(
    parts: Iterable[Any], like: dict[str, Any], as_float32: bool = False
) -> Iterator[list[Any]]:
    """Arrow's tables as batches of the arrays that ndbridge gives. Each is converted whole."""

    def numbers(column: Any) -> Any:
        values = (column.fill_null(0) if column.null_count else column).to_numpy(False)
        return values.astype(np.float32) if as_float32 and values.dtype == np.float64 else values

    def cutter(column: Any, model: Any) -> Callable[[int, int], Any]:
        column = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
        if not (isinstance(model, nb.Ragged) or model.ndim == 2):
            flat = numbers(column)
            return lambda start, stop: flat[start:stop]
        lists = column.field("values") if pa.types.is_struct(column.type) else column
        values = numbers(lists.flatten())
        if isinstance(model, np.ndarray):
            return lambda start, stop: values.reshape(len(column), -1)[start:stop]
        ends = lists.offsets.to_numpy() - lists.offsets[0].as_py()
        if isinstance(model, nb.Ragged):
            return lambda a, b: (ends[a : b + 1] - ends[a], values[ends[a] : ends[b]])
        indices = column.field("indices").flatten().to_numpy()

        def rows(a: int, b: int) -> Any:
            own = values[ends[a] : ends[b]], indices[ends[a] : ends[b]], ends[a : b + 1] - ends[a]
            return sp.csr_array(own, (b - a, model.shape[1]))

        return rows

    for part in parts:
        cutters = [cutter(part[name], model) for name, model in like.items()]
        for start in range(0, len(part), BATCH):
            yield [cut(start, min(start + BATCH, len(part))) for cut in cutters]


def as_matrices(part: Any) -> list[Any]:
    """An Arrow table as batches of one float32 matrix."""
    filled = (column.fill_null(0) if column.null_count else column for column in part.columns)
    matrix = np.stack([column.to_numpy() for column in filled], axis=1, dtype=np.float32)
    return [matrix[start : start + BATCH] for start in range(0, len(part), BATCH)]


class Stored:
    """A case's table, written in each format unless the folder has it."""

    def __init__(self, case: Case, root: Path) -> None:
        self.case, self.folder = case, root / case.table
        self.path = self.folder / case.compression
        if not (self.folder / "Parquet").exists():
            ds = nb.write(
                case.make(np.random.default_rng(0)), self.path, compression=case.compression
            )
            self._write_peers(pa.RecordBatchReader.from_stream(ds))
        elif not self.path.exists():
            (other,) = (p for p in self.folder.iterdir() if p.name in ("zstd", "none"))
            nb.write(nb.open(other), self.path, compression=case.compression)
        schema = nb.open(self.path).schema
        self._fill = {name: 0 for name, column in schema.items() if column.nulls}
        doubles = (name for name, column in schema.items() if column.dtype == "float64")
        self._float32 = dict.fromkeys(doubles, "float32")
        self.like, self.rows = self.opened()[:1], len(self.opened())

    def _write_peers(self, stream: Any) -> None:
        (self.folder / "Parquet").mkdir()
        with pq.ParquetWriter(self.folder / "Parquet" / "part-0.parquet", stream.schema) as writer:
            for table in row_groups(stream):
                writer.write_table(table)

    def opened(self, as_float32: bool = False) -> nb.Dataset:
        if self.case.is_stacked:
            stack = {"x": nb.open(self.path).columns}
            return nb.open(self.path, stack=stack, fill={"x": 0}, dtypes={"x": "float32"})
        ds = nb.open(self.path, fill=self._fill, dtypes=self._float32 if as_float32 else None)
        return ds if self.case.share == 1 else ds.split([self.case.share, 1 - self.case.share])[0]

    def peer(self, name: str, rows: int, as_float32: bool = False) -> None:
        if name == "Vortex":
            import vortex

            if not (file := self.folder / "vortex").exists():
                vortex.io.write(pq.read_table(self.folder / "Parquet"), str(file))
            parts = vortex.open(str(file)).to_arrow(batch_size=rows)
        else:
            parts = parquet_tables(str(self.folder / "Parquet"), rows)
        if self.case.share < 1:
            rng = np.random.default_rng(0)
            parts = (part.filter(rng.random(len(part)) < self.case.share) for part in parts)
        if name.endswith("shuffled"):
            point = iter(self.opened().batches(BATCH, seed=0)).checkpoint()
            parts = shuffled(parts, json.loads(point)["window"])
        drain(
            map(as_matrices, parts)
            if self.case.is_stacked
            else as_arrays(parts, self.like, as_float32)
        )

    def python(self, repeats: int) -> Figures:
        def best(name: str, as_float32: bool = False) -> Callable[[], None]:
            sizes = (
                READ_ROWS if name != "Parquet, shuffled" and self.rows <= WINDOW else READ_ROWS[1:]
            )
            reads = {str(n): partial(self.peer, name, n, as_float32) for n in sizes}
            seconds = race(reads, 1) if len(reads) > 1 else dict.fromkeys(reads, 0.0)
            return reads[min(seconds, key=seconds.__getitem__)]

        kept = self.opened()
        epoch(kept)
        rivals: dict[str, Callable[[], object]] = {
            "first": lambda: epoch(self.opened()),
            "later": partial(epoch, kept),
        }
        if not self.case.is_stacked:
            rivals |= {"float32": lambda: epoch(self.opened(True)), "astype": best("Parquet", True)}
        return race({**rivals, **{name: best(name) for name in self.case.peers}}, repeats)

    def scala(self, repeats: int) -> Figures:
        java = ["java", "-cp", (BUILD / "benchmarks.classpath").read_text(), "benchmarks.Epoch"]
        options = [str(self.path), str(self.folder / "Parquet"), str(repeats), str(self.case.share)]
        options += ["stacked"] * self.case.is_stacked
        return dict(json.loads(subprocess.check_output([*java, *options]).splitlines()[-1]))


def row_groups(stream: Any) -> Iterator[Any]:
    """Joins Arrow's batches into tables of about 128 MB, as Spark's row groups are."""
    held: list[Any] = []
    for batch in stream:
        held.append(batch)
        if sum(part.nbytes for part in held) >= 128 << 20:
            yield pa.Table.from_batches(held)
            held = []
    if held:
        yield pa.Table.from_batches(held)


def show(title: str, rows: dict[str, int], figures: dict[str, Figures]) -> None:
    """Prints a Markdown table of our seconds, and of our speeds against the peers."""
    names = next(iter(figures.values()))
    pairs = [("first", peer) for peer in ("Parquet", "Parquet, shuffled", "Vortex")]
    pairs += [("later", "Vortex" if "Vortex" in names else "Parquet"), ("float32", "astype")]
    pairs = [pair for pair in pairs if names.keys() >= set(pair)]
    print(f"\n| {title} | rows | seconds | {' | '.join(map(' / '.join, pairs))} |")
    print("|---" * (3 + len(pairs)) + "|")
    ratios = {table: [f[peer] / f[ours] for ours, peer in pairs] for table, f in figures.items()}
    for table, found in ratios.items():
        cells = " | ".join(f"{ratio:.2f}" for ratio in found)
        print(f"| {table} | {rows[table]:,} | {figures[table]['first']:.3g} | {cells} |")
    means = (math.prod(own) ** (1 / len(own)) for own in zip(*ratios.values(), strict=True))
    print(f"| geometric mean | | | {' | '.join(f'{mean:.2f}' for mean in means)} |", flush=True)


def show_requests() -> None:
    """Prints the time of `as_batch` for one row of 100 stacked columns, beside plain numpy's."""
    columns = tables.with_nulls(np.random.default_rng(0), 1000, 100)
    with tempfile.TemporaryDirectory() as folder:
        row = nb.write(columns, folder)[0]
        ds = nb.open(folder, stack={"x": list(row)}, fill={"x": 0}, dtypes={"x": "float32"})
    request = {name: [None if value is None else value.item()] for name, value in row.items()}
    rivals = {
        "as_batch": lambda: ds.as_batch(request),
        "numpy, unchecked": lambda: np.stack(
            [np.array([v or 0], "f4") for (v,) in request.values()], 1
        ),
    }
    report("one request", race(rivals, 1000), ["numpy, unchecked"])


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench epochs", description=__doc__)
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=list(SUITES))
    parser.add_argument("--tables", nargs="+", help="only these rows of each suite")
    parser.add_argument(
        "--sides", nargs="+", choices=["python", "scala"], default=["python", "scala"]
    )
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--folder", type=Path, help="keeps the tables there for another run")
    options = parser.parse_args()
    print_machine()
    if "stacked" in options.suites:
        show_requests()
    with tempfile.TemporaryDirectory() as scratch:
        for suite in options.suites:
            cases = {n: c for n, c in SUITES[suite].items() if n in (options.tables or [n])}
            stored = {n: Stored(case, options.folder or Path(scratch)) for n, case in cases.items()}
            for side in options.sides if stored else ():
                figures = {
                    name: getattr(one, side)(options.repeats) for name, one in stored.items()
                }
                show(f"{suite}, {side}", {name: one.rows for name, one in stored.items()}, figures)


if __name__ == "__main__":
    main()
