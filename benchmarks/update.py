"""Late labels for a table of wide vectors, beside the merges of Lance and deltalake."""

import argparse
import shutil
import sys
import tempfile
from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

import ndbridge as nb
from timing import megabytes, print_machine, race, report

sys.path.insert(0, str(Path(__file__).parent.parent / ".build" / "peers"))


def rivals(table: pa.Table, labels: pa.Table) -> dict[str, tuple[Callable[[Path], object], ...]]:
    """For each: how it writes the table, and how it adds the labels."""
    import deltalake
    import lance

    def merge_delta(path: Path) -> None:
        names = {"source_alias": "s", "target_alias": "t", "merge_schema": True}
        merger = deltalake.DeltaTable(path).merge(labels, "s.id = t.id", **names)
        merger.when_matched_update({"label": "s.label"}).execute()

    return {
        "ndbridge": (partial(nb.write, table), lambda path: nb.update(path, labels, key="id")),
        "Lance": (
            partial(lance.write_dataset, table),
            lambda path: lance.dataset(path).merge(labels, "id"),
        ),
        "deltalake": (partial(deltalake.write_deltalake, data=table), merge_delta),
    }


def epoch(path: Path) -> None:
    deque(nb.open(path, fill={"label": 0}).batches(1024, seed=0), maxlen=0)


def main(rows: int, repeats: int, folder: Path) -> None:
    rng = np.random.default_rng(0)
    vectors = pa.FixedSizeListArray.from_arrays(rng.random(rows * 256, np.float32), 256)
    table = pa.table({"id": rng.permutation(rows), "features": vectors})
    labelled = rng.choice(rows, rows // 2, replace=False)
    labels = pa.table({"id": labelled, "label": rng.random(len(labelled), np.float32)})
    print("\n| labels for half of the rows | seconds | MB written | share of the table |")
    print("|---" * 4 + "|")
    for name, (write, update) in rivals(table, labels).items():
        write(before := folder / f"{name} before")

        def afresh(source: Path = before, copy: Path = folder / name) -> None:
            shutil.rmtree(copy, ignore_errors=True)
            shutil.copytree(source, copy, copy_function=lambda old, new: Path(new).hardlink_to(old))

        seconds = race({name: partial(update, folder / name)}, repeats, afresh)[name]
        more = megabytes(folder / name) - megabytes(before)
        print(f"| {name} | {seconds:.3g} | {more:.3g} | {more / megabytes(before):.1%} |")
    nb.write(nb.open(folder / "ndbridge"), folder / "at once")
    paths = {"written at once": folder / "at once", "after the update": folder / "ndbridge"}
    epochs = {name: partial(epoch, path) for name, path in paths.items()}
    report("a shuffled first epoch", race(epochs, 3 * repeats), ["written at once"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=400_000)
    parser.add_argument("--repeats", type=int, default=3)
    print_machine()
    with tempfile.TemporaryDirectory() as scratch:
        main(**vars(parser.parse_args()), folder=Path(scratch))
