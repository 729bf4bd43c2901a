"""Endpoint payloads beside SageMaker's serializers, and ragged features beside one tensor each."""

import argparse
import importlib
import json
import sys
import tempfile
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import safetensors.numpy
import scipy.sparse as sp

import ndbridge as nb
from ndbridge.serializers import serialize
from timing import print_machine, race, report

SAGEMAKER = Path(__file__).parent.parent / ".build" / "sagemaker" / "sagemaker"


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
        for sparse in (False, True):
            time_sequences(Path(folder), sparse, repeats)


if __name__ == "__main__":
    main()
