"""What thousands of small appends do to the next append and to a reader, beside Delta and Lance."""

import argparse
import json
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
import obstore.store
import pyarrow as pa

import ndbridge as nb
from ndbridge.arrow.from_frames import to_table
from ndbridge.stores.locate import open_store
from ndbridge.table.commit import Commit
from ndbridge.table.ingest import write_tables
from ndbridge.table.settings import WriteSettings
from slow_link import Link, s3_server
from timing import print_machine

sys.path.insert(0, str(Path(__file__).parent.parent / ".build" / "peers"))
ROWS, APPENDS_A_DAY, TIMED = 100, 100, 9
NAMES = [{"idx": n, "name": f"feature_group_{n % 97}_{n:06}"} for n in range(20_000)]
ML_ATTR = {"ml_attr": {"attrs": {"numeric": NAMES}, "num_attrs": len(NAMES)}}
Options = dict[str, Any] | None


def rows_of(number: int) -> dict[str, Any]:
    return {"day": np.full(ROWS, number // APPENDS_A_DAY), "x": np.arange(ROWS) / 7}


def as_arrow(number: int) -> Any:
    names = {"ml_attr": json.dumps(ML_ATTR)}
    fields = [pa.field("day", pa.int64()), pa.field("x", pa.float64(), metadata=names)]
    return pa.table(rows_of(number), pa.schema(fields))


def for_peers(options: Options) -> Options:
    return options and {k: v for k, v in options.items() if k != "client_options"} | {
        "allow_http": "true"
    }


class Format:
    """Each append brings the feature names, as one from Spark does."""

    data_suffix: str

    def append(self, path: str, number: int, options: Options = None) -> None:
        raise NotImplementedError

    def first_batch(self, path: str, day: int, options: Options = None) -> None:
        raise NotImplementedError

    def grow(self, path: str, numbers: range) -> None:
        for number in numbers:
            self.append(path, number)


class Ndbridge(Format):
    data_suffix = ".safetensors"

    def append(self, path: str, number: int, options: Options = None) -> None:
        field = {"name": "x", "type": "double", "nullable": False, "metadata": ML_ATTR}
        commit = Commit(open_store(path, options), WriteSettings("append", partition_by=("day",)))
        commit.run(lambda job: write_tables(job, [to_table(rows_of(number))], {"x": field}))

    def grow(self, path: str, numbers: range) -> None:
        for number in numbers:  # the names stay, so the files are the same without them
            nb.write(rows_of(number), path, mode="append")

    def first_batch(self, path: str, day: int, options: Options = None) -> None:
        ds = nb.open(path, filters=[("day", "=", day)], storage_options=options)
        assert len(ds[:ROWS]["x"]) == ROWS


class Delta(Format):
    data_suffix = ".parquet"

    def append(self, path: Any, number: int, options: Options = None) -> None:
        from deltalake import write_deltalake

        more = {"partition_by": ["day"], "storage_options": for_peers(options)}
        write_deltalake(path, as_arrow(number), mode="append", **more)

    def grow(self, path: str, numbers: range) -> None:
        from deltalake import DeltaTable

        super().grow(DeltaTable(path), numbers)  # an open table does not read its log again

    def first_batch(self, path: str, day: int, options: Options = None) -> None:
        from deltalake import DeltaTable

        table = DeltaTable(path, storage_options=for_peers(options))
        files = table.to_pyarrow_dataset(file_pruning_predicate=[("day", "=", str(day))])
        assert next(files.to_batches(batch_readahead=0, fragment_readahead=1)).num_rows == ROWS


class Lance(Format):
    data_suffix = ".lance"

    def append(self, path: str, number: int, options: Options = None) -> None:
        import lance

        mode = "append" if number else "create"
        lance.write_dataset(as_arrow(number), path, mode=mode, storage_options=for_peers(options))

    def first_batch(self, path: str, day: int, options: Options = None) -> None:
        import lance

        dataset = lance.dataset(path, storage_options=for_peers(options))
        next(batch for batch in dataset.to_batches(filter=f"day = {day}") if batch.num_rows)


class History:
    """Grows on a disk, and is copied to the bucket for each measurement there."""

    def __init__(self, format: Format, folder: Path, link: Link) -> None:
        self.format, self.folder, self.s3, self.link = format, folder, link.options, link
        self.metadata: dict[Path, int] = {}
        format.append(str(folder), 0)
        self.appends = 1

    def grow_to(self, appends: int) -> None:
        while self.appends < appends:
            numbers = range(self.appends, min(appends, self.appends + 500))
            self.format.grow(str(self.folder), numbers)
            self.appends = numbers.stop
            for file in self._files():
                if file.suffix != self.format.data_suffix or "_delta_log" in file.parts:
                    self.metadata[file] = file.stat().st_size
            if isinstance(self.format, Lance):  # whose old versions, now counted, would fill a disk
                sys.modules["lance"].dataset(self.folder).cleanup_old_versions(timedelta(0))

    def _files(self) -> list[Path]:
        return [file for file in self.folder.rglob("*") if file.is_file()]

    def measure(self) -> list[str]:
        url = f"s3://bench/{self.folder.name}-{self.appends}"
        bucket = obstore.store.from_url(url, **self.s3)
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda f: bucket.put(str(f.relative_to(self.folder)), f), self._files()))
        cells, day = (
            [f"{sum(self.metadata.values()) / 1e6:.1f}"],
            self.appends // 2 // APPENDS_A_DAY,
        )
        for path, options in ((str(self.folder), None), (url, self.s3)):
            cells.append(self._median(self.format.append, path, self.appends, options))
            cells.append(self._median(self.format.first_batch, path, day, options))
        self.appends += TIMED
        return cells

    def _median(self, action: Callable[..., None], *arguments: Any) -> str:
        seconds, requests = list[float](), list[int]()
        while len(seconds) < TIMED and sum(seconds) < 10:
            start, before = time.perf_counter(), self.link.requests
            action(*arguments)
            seconds.append(time.perf_counter() - start)
            requests.append(self.link.requests - before)
        counted = f" ({statistics.median(requests):,.0f})" * any(requests)
        return f"{1000 * statistics.median(seconds):.0f}{counted}"


def main() -> None:
    formats = {format.__name__.lower(): format() for format in (Ndbridge, Delta, Lance)}
    parser = argparse.ArgumentParser(prog="./dev bench history", description=__doc__)
    parser.add_argument("--formats", nargs="+", choices=formats, default=list(formats))
    parser.add_argument("--appends", nargs="+", type=int, default=[100, 10_000])
    options = parser.parse_args()
    print_machine()
    print("\nMedian milliseconds, with requests in brackets.\n")
    print("| | appends | metadata MB | append | first batch | append, S3 | first batch, S3 |")
    print("|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as folder, s3_server("bench", 100e6) as link:
        for name in options.formats:
            history = History(formats[name], Path(folder) / name, link)
            for appends in options.appends:
                history.grow_to(appends)
                print(f"| {name} | {appends:,} | {' | '.join(history.measure())} |", flush=True)
            shutil.rmtree(history.folder)


if __name__ == "__main__":
    main()
