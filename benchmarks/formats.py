"""Times endpoint payloads, CSV, protobuf readers and ragged features against their peers."""

import argparse
import importlib
import io
import json
import subprocess
import sys
import tarfile
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
import safetensors.numpy
import scipy.sparse as sp

import ndbridge as nb
from ndbridge.serializers import deserialize, serialize
from timing import print_machine, race, report

ROOT = Path(__file__).parent.parent
WIRE_READER_COMMIT = "f16bf56"  # the release that parsed protobuf's wire format with numpy
SAGEMAKER = ROOT / ".build" / "sagemaker" / "sagemaker"


def sagemaker_module(name: str) -> Any:
    """Imports it past the packages' own `__init__`, which would load the AWS clients."""
    for package, folder in (("sagemaker", SAGEMAKER), ("sagemaker.amazon", SAGEMAKER / "amazon")):
        sys.modules.setdefault(package, ModuleType(package)).__path__ = [str(folder)]
    utilities: Any = sys.modules.setdefault("sagemaker.utils", ModuleType("sagemaker.utils"))
    utilities.DeferredError = Exception
    for wrapper in ("serializers", "deserializers"):
        sys.modules[f"sagemaker.{wrapper}"] = importlib.import_module(f"sagemaker.base_{wrapper}")
    return importlib.import_module(f"sagemaker.{name}")


def time_payloads(repeats: int) -> None:
    data = np.random.default_rng(0).random((20_000, 100), np.float32)
    peers = {
        "application/x-recordio-protobuf": sagemaker_module("amazon.common").RecordSerializer(),
        "text/csv": sagemaker_module("base_serializers").CSVSerializer(),
    }
    for content_type, peer in peers.items():
        rivals = {
            "SageMaker": partial(peer.serialize, data),
            "ndbridge": partial(serialize, data, content_type),
        }
        report(f"20,000 x 100 float32 as {content_type}", race(rivals, repeats), ["SageMaker"])


def time_csv(folder: Path, repeats: int) -> None:
    """Converts files of about 50 MB to a dataset, beside Arrow's reader and a write."""
    rng, rows = np.random.default_rng(0), 600_000
    words = np.array(["alpha", "beta gamma", "delta, eps", "Zoë", "some longer remark here"])
    tables: dict[str, dict[str, Any]] = {
        "numbers": {f"x{i}": rng.normal(size=450_000).round(6) for i in range(8)}
        | {f"n{i}": rng.integers(-(10**6), 10**6, 450_000) for i in range(6)},
        "numbers, text and dates": {
            "id": np.arange(rows),
            "x": rng.normal(size=rows),
            "text": rng.choice(words, rows),
            "user": np.char.add("user", rng.integers(0, 10**6, rows).astype(str)),
            "day": rng.integers(0, 20_000, rows).astype("datetime64[D]"),
            "time": rng.integers(0, 10**9, rows).astype("datetime64[s]"),
            "flag": rng.random(rows) < 0.5,
            "some": pa.array(rng.integers(0, 99, rows), mask=rng.random(rows) < 0.1),
        },
        "2,000 columns": {f"x{i}": rng.normal(size=3000).round(6) for i in range(2000)},
    }
    source, target = folder / "table.csv", folder / "dataset"
    rivals = {
        "pyarrow": lambda: nb.write(
            pyarrow.csv.read_csv(source).combine_chunks(), target, mode="overwrite"
        ),
        "ndbridge": lambda: nb.convert(source, target, mode="overwrite"),
    }
    for title, table in tables.items():
        pyarrow.csv.write_csv(pa.table(table), source)
        report(f"convert CSV of {title}", race(rivals, repeats), ["pyarrow"])


def wire_reader(folder: Path) -> Any:
    """That release's `deserialize`, imported under another package name."""
    command = ["git", "archive", "--prefix=released/", f"{WIRE_READER_COMMIT}:python/ndbridge"]
    with tarfile.open(fileobj=io.BytesIO(subprocess.check_output(command, cwd=ROOT))) as archive:
        archive.extractall(folder, filter="data")
    sys.path.append(str(folder))
    return importlib.import_module("released.serializers").deserialize


def time_record_readers(folder: Path, repeats: int) -> None:
    """From bytes to arrays. Our own reader would be worth its code at three times the speed."""
    readers = {"protobuf (ndbridge)": deserialize, "numpy wire reader": wire_reader(folder)}
    rng, rows = np.random.default_rng(0), 20_000
    columns = rng.integers(0, 2000, (rows, 50)) + np.arange(50) * 2000
    entries = rng.random(columns.size, np.float32), columns.ravel(), np.arange(rows + 1) * 50
    tables: dict[str, dict[str, Any]] = {
        "100 floats": {"features": rng.random((rows, 100), np.float32)},
        "784 floats": {"features": rng.random((rows, 784), np.float32)},
        "50 of 100,000 floats": {"features": sp.csr_array(entries, (rows, 100_000))},
        "40 single numbers": {f"n{i}": rng.integers(0, 10**5, rows) for i in range(27)}
        | {f"x{i}": rng.random(rows, np.float32) for i in range(13)},
    }
    for content_type in ("application/x-tfrecord", "application/x-recordio-protobuf"):
        for title, table in tables.items():
            if len(table) > 1 and "recordio" in content_type:  # it would hold them as one vector
                continue
            body = serialize(table | {"label": rng.random(rows, np.float32)}, content_type)
            runs = {name: partial(read, body, content_type) for name, read in readers.items()}
            assert nb.compare(*(_plain(run()) for run in runs.values())).ok
            best = {
                name: min(
                    timeit.repeat(run, "import gc; gc.enable()", time.process_time, repeats, 1)
                )
                for name, run in runs.items()
            }
            title = f"read 20,000 x {title} as {content_type}, least CPU time"
            report(title, best, ["protobuf (ndbridge)"])


def _plain(columns: dict[str, Any]) -> dict[str, Any]:
    """Without `Ragged`, since each release knows only its own."""
    return {name: getattr(column, "values", column) for name, column in columns.items()}


def save_each(path: Path, sequences: list[Any]) -> None:
    tensors, nodes = dict[str, Any](), []
    for number, item in enumerate(sequences):
        if sp.issparse(item):
            tensors |= {f"{number}_{part}": getattr(item, part) for part in ("data", "row", "col")}
        else:
            tensors[str(number)] = item
        nodes.append({"key": str(number), "sparse": sp.issparse(item), "shape": item.shape})
    safetensors.numpy.save_file(tensors, path)
    path.with_suffix(".json").write_text(json.dumps(nodes))


def load_each(path: Path) -> list[Any]:
    tensors = safetensors.numpy.load_file(path)

    def sparse(key: str, shape: list[int]) -> Any:
        at = tensors[f"{key}_row"], tensors[f"{key}_col"]
        return sp.coo_matrix((tensors[f"{key}_data"], at), shape=shape)

    nodes = json.loads(path.with_suffix(".json").read_text())
    return [sparse(n["key"], n["shape"]) if n["sparse"] else tensors[n["key"]] for n in nodes]


def make_sequences(count: int, sparse: bool) -> list[Any]:
    rng = np.random.default_rng(0)

    def one(rows: int) -> Any:
        if not sparse:
            return rng.random((rows, 100), np.float32)
        columns = rng.integers(0, 2000, (rows, 5)) + np.arange(5) * 2000
        at = np.repeat(np.arange(rows), 5), columns.ravel()
        return sp.coo_matrix((rng.random(rows * 5, np.float32), at), shape=(rows, 10_000))

    return [one(rows) for rows in rng.integers(1, 31, count).tolist()]


def time_sequences(folder: Path, sparse: bool, repeats: int) -> None:
    kind, ours, theirs = "sparse" if sparse else "dense", folder / "ours", folder / "theirs"
    sequences, peer = make_sequences(5000, sparse), "one tensor each"
    savers = {
        peer: lambda: save_each(theirs, sequences),
        "ndbridge, not durable": lambda: nb.save(ours, sequences, durable=False),
        "ndbridge": lambda: nb.save(ours, sequences),
    }
    report(f"save 5,000 {kind} sequences", race(savers, repeats), [peer])
    loaders = {peer: lambda: load_each(theirs), "ndbridge": lambda: nb.load(ours)}
    report(f"load 5,000 {kind} sequences", race(loaders, repeats), [peer])
    many = sequences * 100
    steps = {"save": lambda: nb.save(ours, many, durable=False), "load": lambda: nb.load(ours)}
    report(f"500,000 {kind} sequences", race(steps, 1), [])


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench formats", description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    repeats = parser.parse_args().repeats
    print_machine()
    time_payloads(repeats)
    with tempfile.TemporaryDirectory() as folder:
        time_csv(Path(folder), repeats)
        time_record_readers(Path(folder), repeats)
        for sparse in (False, True):
            time_sequences(Path(folder), sparse, repeats)


if __name__ == "__main__":
    main()
