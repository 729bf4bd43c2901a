"""Epochs of every kind, as digests of their bits. A release runs this, so it uses only its API."""

import hashlib
import pickle
from decimal import Decimal
from pathlib import Path

import numpy as np
import scipy.sparse as sp

import ndbridge as nb

NULLS = ["gap", "maybe", "nested", "late"]


def table(rng, rows, kind):
    """By kind, it is stored as narrow words, by a dictionary, as float32, or as it is."""

    def numbers(*shape):
        few = rng.random(5)[rng.integers(0, 5, shape)]
        return [
            rng.integers(0, 3, shape) * 1.0,
            few,
            rng.random(shape, "f4").astype(float),
            rng.random(shape),
        ][kind]

    def integers(count):
        return [
            rng.integers(0, 200, count),
            rng.integers(0, 60_000, count),
            rng.integers(-1, 2, count) * 2**40,
            np.arange(count),
        ][kind]

    def words(count):
        return np.char.add("é", rng.integers(0, [3, 40, 10**6, 5][kind], count).astype(str))

    def lists(item):
        offsets = np.append(0, rng.integers(0, 5, rows).cumsum())
        return nb.Ragged(offsets, item(offsets[-1]))

    matrix = numbers(rows, 30) * (rng.random((rows, 30)) < 0.2)
    return {
        "k": rng.integers(0, 40, rows).astype("i2"),
        "n": integers(rows),
        "at": integers(rows).astype("datetime64[s]"),
        "flag": rng.random(rows) < 0.3,
        "x": numbers(rows, 2, 3),
        "sparse": sp.csr_array(matrix),
        "mixed": matrix if kind == 1 else sp.csr_array(matrix),
        "word": words(rows),
        "price": [Decimal(n) / 4 + Decimal("100000000000000000000.00") for n in range(rows)],
        "gap": nb.Masked(numbers(rows), (rng.random(rows) < 0.8) | (kind == 0)),
        "maybe": nb.Masked(words(rows), rng.random(rows) < 0.5),
        "ids": lists(integers),
        "nested": lists(
            lambda n: {"w": words(n), "v": nb.Masked(integers(n), rng.random(n) < 0.9)}
        ),
        "deep": lists(lambda n: nb.Ragged(np.arange(n + 1) * 2, numbers(2 * n))),
    } | ({"late": numbers(rows, 2)} if kind > 1 else {})


def write():
    for path, compressions in (("plain", ["none"]), ("zstd", ["zstd"]), ("both", ["zstd", "none"])):
        rng = np.random.default_rng(0)
        for kind in (0, 0, 1, 2, 3):
            options = {
                "compression": compressions[kind % len(compressions)],
                "schema_mode": "merge",
            }
            nb.write(table(rng, 700, kind), path, mode="append", **options)


def described(value):
    if isinstance(value, dict):
        return [(name, described(item)) for name, item in value.items()]
    if sp.issparse(value):
        parts = value.data, value.indices, value.indptr
        return type(value).__name__, value.shape, value.has_canonical_format, *map(described, parts)
    if isinstance(value, np.ndarray):
        data = value.tolist() if value.dtype == object else value.tobytes()
        return str(value.dtype), value.shape, value.flags.writeable, data
    return type(value).__name__, described(dict(sorted(vars(value).items())))


def digest(value):
    return hashlib.sha256(repr(described(value)).encode()).hexdigest()


def digests():
    found = {}
    for path in ("plain", "zstd", "both"):
        ds = nb.open(path, masked=NULLS)
        fills = {"gap": -1, "maybe": "?", "nested": {"v": 0}, "late": 7}
        viewed = nb.open(path, fill=fills, dtypes={"x": "float32", "sparse": "float32"})
        shaped = nb.open(path, masked=NULLS, layouts={"sparse": "dense"}, shapes={"x": (6,)})
        floats = dict.fromkeys(["k", "n", "flag", "gap", "ids"], "float32")
        cast = nb.open(path, fill=fills, dtypes=floats | {"k": "int8"})
        ranks = {"rank": 2, "world_size": 3, "start": 11, "drop_last": True, "row_numbers": "#"}
        epochs = {
            "stored": ds.batches(333),
            "shuffled": ds.batches(97, seed=1),
            "windows": ds.batches(250, seed=2, window=1500, drop_last=True),
            "alike": ds.subset(slice(1400)).batches(200, seed=1),
            "two kinds": ds.subset(slice(700, 2100)).batches(200, seed=1),
            "a rank": ds.batches(83, seed=3, window=2000, **ranks),
            "streams": ds.batches(100, seed=4, streams=6, **ranks),
            "stored streams": ds.batches(300, streams=3, **ranks),
            "filtered": ds.filter([("k", "=", 1)]).batches(16, seed=5),
            "split": nb.concat([ds, ds]).split([0.2, 0.8], key="n")[0].batches(300, seed=6),
            "viewed": viewed.batches(400, seed=7),
            "cast": cast.batches(400, seed=7, window=1500),
            "cast, stored": cast.batches(50),
            "shaped": shaped.batches(900, seed=8, columns=["x", "sparse"]),
            "taken": [ds.take([3000, 5, 5, -1, 1500])],
        }
        for name, batches in epochs.items():
            found[path, name] = tuple(map(digest, batches))
    return found


def save():
    Path("digests").write_bytes(pickle.dumps(digests()))
