"""All that a program could pickle. Each release runs this, so it uses only what is public."""

import datetime
import io
import pickle
from pathlib import Path

import numpy as np
import scipy.sparse

import ndbridge as nb
from ndbridge import errors, serializers

ROWS = 24


def columns():
    n = np.arange(ROWS)
    return {
        "n": n,
        "day": np.datetime64("2026-03-01") + n // 8,
        "word": [f"w{i % 3}" for i in n],
        "x": np.arange(ROWS * 4.0).reshape(ROWS, 4),
        "s": scipy.sparse.csr_array(np.eye(ROWS, 30)),
        "gap": nb.Masked(n / 2, n % 5 > 0),
        "tokens": nb.Ragged(np.arange(ROWS + 1) * 2, np.arange(ROWS * 2)),
        "point": {"a": n, "b": n / 4},
    }


def of_any_release():
    written = nb.write({"n": [1, 2, 3]}, "plain")
    nb.write({"n": [4]}, "plain", mode="append")
    nb.write(columns(), "all", shard_bytes=1000)
    ds = nb.open("all", masked=["gap"], verify=False, cache_bytes=1 << 20)
    viewed = nb.open(
        "all", dtypes={"n": "int8"}, layouts={"s": "dense"}, shapes={"x": (2, 2)}, fill={"gap": -1}
    )
    options = {"seed": 7, "epoch": 2, "rank": 1, "world_size": 2, "start": 3, "window": 8}
    options |= {"columns": ["n", "x"], "drop_last": True, "prefetch": 0, "row_numbers": "#"}
    kinds = [kind for kind in vars(errors).values() if isinstance(kind, type)]
    return {
        "superseded": written,
        "dataset": ds,
        "viewed": viewed,
        "batches": viewed.batches(5),
        "shuffled": ds.batches(4, seed=1),
        "batches with options": ds.batches(4, **options),
        "columns": ds[:],
        "schema": ds.schema,
        "history": ds.history,
        "report": nb.compare({"n": [1, 2]}, {"n": [1, 3]}),
        "errors": [kind("why") for kind in kinds if issubclass(kind, nb.Error)],
        "serializer": serializers.Serializer("text/csv"),
        "deserializer": serializers.Deserializer("text/csv", dtype="float32"),
        "functions": [getattr(nb, name) for name in nb.__all__ if name != "__version__"],
    }


def since_the_second():
    nb.write(columns(), "days", partition_by=["day"], compression="zstd")
    ds, day = nb.open("days", masked=["gap"]), datetime.date(2026, 3, 2)
    on_rows = [("word", "in", ["w0", "w2"]), ("n", "!=", 3), ("gap", ">", 0.5)]
    subsets = {
        "partitions": nb.open("days", masked=["gap"], filters=[("day", ">=", day)]),
        "filter": ds.filter([*on_rows, ("day", "<=", day)]),
        "numbers": ds.subset([5, -1, 5]),
        "slice": ds.subset(slice(20, 2, -3)),
        "mask": ds.subset(np.arange(ROWS) % 4 == 1),
        "split": ds.split([0.5, 0.5], seed=3)[1],
        "split by key": ds.split([0.5, 0.5], seed=3, key="n")[0],
    }
    joined = nb.concat(list(subsets.values()))
    return subsets | {
        "concat": joined,
        "subset of a concat": joined.filter([("n", "<", 20)]).subset(slice(1, 9)),
        "streams": joined.batches(4, seed=1, streams=4, rank=1, world_size=2),
        "statistics": ds.statistics("x"),
        "head": ds.head(2),
        "description": ds.describe(),
    }


def of_torch():
    from ndbridge.torch import Batches

    ds = nb.write({"n": np.arange(ROWS)}, "torch")
    batches = Batches(ds, 5, seed=7, rank=1, world_size=2)
    batches.set_epoch(3)
    return {"torch": batches}


def seen(value):
    """What a program sees of it, as plain values."""
    name = type(value).__name__
    if isinstance(value, nb.Dataset):
        return seen(value[:])
    if isinstance(value, dict):
        return {key: seen(item) for key, item in value.items()}
    if isinstance(value, list | tuple) or name == "Batches":
        return [len(value), *map(seen, value)]
    if isinstance(value, Exception):
        return [str(value), isinstance(value, nb.Error), isinstance(value, OSError)]
    if scipy.sparse.issparse(value):
        return ["sparse", seen(value.toarray())]
    if isinstance(value, np.ndarray) or name == "Tensor":
        return [str(value.dtype), value.tolist()]
    if name == "Serializer":
        return value.serialize(np.eye(2))
    if name == "Deserializer":
        return seen(value.deserialize(io.BytesIO(b"1,2\n"), "text/csv"))
    if name in ATTRIBUTES:
        return {key: seen(getattr(value, key)) for key in ATTRIBUTES[name].split()}
    return value.__name__ if callable(value) else value


ATTRIBUTES = {
    "Masked": "values valid",
    "Ragged": "offsets values",
    "Statistics": "count mean std min max",
    "ColumnType": "kind dtype shape width layout item fields rows nulls",
    "Report": "ok columns",
    "ColumnReport": "ok schema_differences differing_rows first_row first_values largest_error",
}


def save(objects):
    """Each object's pickle, with what the release that made it saw."""
    pairs = {name: (pickle.dumps(value), seen(value)) for name, value in objects.items()}
    Path("pickles").write_bytes(pickle.dumps(pairs))


def assert_they_load(folder):
    pairs = pickle.loads((folder / "pickles").read_bytes())
    assert pairs
    for name, (data, expected) in pairs.items():
        loaded = pickle.loads(data)
        assert seen(loaded) == expected, name
        assert seen(pickle.loads(pickle.dumps(loaded))) == expected, name
