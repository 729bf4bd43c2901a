"""Arrays stated as plain JSON, so that values are judged by neither implementation.

Elements are the signed integers of their bits; a decimal is its digits without the point.
`build` and `describe` use numpy, scipy and the public containers only.
"""

import math
from decimal import Decimal

import ml_dtypes
import numpy as np
import scipy
import scipy.sparse as sp

import ndbridge as nb

# Before 1.15, scipy's sparse arrays have two axes.
SPARSE_OF_ANY_RANK = tuple(map(int, scipy.__version__.split(".")[:2])) >= (1, 15)
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
SPARSE_DTYPES = ["bool", *INTEGERS, "float32", "float64"]
TIMES = ["datetime64[D]", "datetime64[us]", "datetime64[ns]", "timedelta64[s]"]
DTYPES = [*SPARSE_DTYPES, "float16", "bfloat16", *TIMES, "decimal(18,2)", "decimal(38,10)"]
TEXTS = ["", "plain", "🙂 é 中", "a\0b", "trailing\0", '"\\\n']
NAMES = ["x", "a.b", "x.offsets", "", "🙂", "__metadata__", "A", "a", "we`ird \n"]

# -0.0, infinity, a quiet NaN with a payload, a signalling NaN, the least subnormal, and 1.0.
_FLOAT_BITS = {
    "float16": [-0x8000, 0x7C00, 0x7E01, 0x7C01, 1, 0x3C00],
    "bfloat16": [-0x8000, 0x7F80, 0x7FC1, 0x7F81, 1, 0x3F80],
    "float32": [-(2**31), 0x7F800000, 0x7FC01234, 0x7F800001, 1, 0x3F800000],
    "float64": [-(2**63), 0x7FF << 52, (0xFFF << 51) + 77, (0x7FF << 52) + 1, 1, 0x3FF << 52],
}


def numpy_dtype(name):
    return np.dtype(ml_dtypes.bfloat16 if name == "bfloat16" else name)


def edge_values(dtype):
    if dtype == "bool":
        return [1, 0]
    if dtype.startswith("decimal"):
        largest = 10 ** int(dtype[8:].split(",")[0]) - 1
        return [largest, -largest, 0, -1, 12345]
    if dtype in _FLOAT_BITS:
        return [*_FLOAT_BITS[dtype], 0]
    top = 2 ** (8 * numpy_dtype(dtype).itemsize - 1)
    return [-top, top - 1, -1, 0, 1, min(2**53 + 1, top - 2)]


def dense(dtype, shape, values=None):
    edges = edge_values(dtype)
    if values is None:
        values = [edges[i % len(edges)] for i in range(math.prod(shape))]
    return {"kind": "dense", "dtype": dtype, "shape": list(shape), "values": list(values)}


def sparse(dtype, shape, at):
    return dense(dtype, [len(at)]) | {"kind": "sparse", "shape": list(shape), "at": at}


def text(shape, values, kind="text"):
    return {"kind": kind, "shape": list(shape), "values": list(values)}


def lists(offsets, item):
    return {"kind": "list", "offsets": list(offsets), "item": item}


def fields(named):
    return {"kind": "fields", "fields": [[name, spec] for name, spec in named.items()]}


def sequence(*items):
    return {"kind": "sequence", "items": list(items)}


def masked(spec, valid):
    return spec if all(valid) else spec | {"valid": [bool(flag) for flag in valid]}


def numbers(*values, dtype="int64"):
    return fields({"n": dense(dtype, [len(values)], values)})


def random_column(rng, rows, depth=0):
    kind = rng.choice(
        ["dense", "dense", "sparse", "text", "bytes"] + ["list", "fields"] * (depth < 3)
    )
    if kind == "dense":
        shape = [rows, *rng.choices(range(4), k=rng.randrange(3))]
        dtype = rng.choice(DTYPES if math.prod(shape) else DTYPES[:-2])
        rest = rng.choices(edge_values(dtype), k=math.prod(shape))
        spec = dense(dtype, shape, [edge_values(dtype)[0], *rest][: len(rest)])
    elif kind == "sparse":
        width = rng.choice([1, 5, 2**20])
        some = [
            sorted(rng.sample(range(width), rng.randint(0, min(width, 3)))) for _ in range(rows)
        ]
        at = [[row, column] for row in range(rows) for column in some[row]]
        spec = sparse(rng.choice(SPARSE_DTYPES), [rows, width], at)
    elif kind == "text":
        spec = text([rows], rng.choices(TEXTS, k=rows))
    elif kind == "bytes":
        spec = text([rows], [rng.randbytes(rng.randrange(4)).hex() for _ in range(rows)], "bytes")
    elif kind == "list":
        offsets = np.cumsum([0, *rng.choices(range(4), k=rows)]).tolist()
        spec = lists(offsets, random_column(rng, offsets[-1], depth + 1))
    else:
        spec = random_table(rng, rows, depth + 1)
    return masked(spec, [rng.random() < 0.7 for _ in range(rows)]) if rng.random() < 0.3 else spec


def random_table(rng, rows, depth=0):
    names = rng.sample(NAMES, rng.randint(1, 4))
    return fields({name: random_column(rng, rows, depth) for name in names})


def random_tree(rng, depth=0):
    kind = rng.choice(["column", "scalar"] + ["fields", "sequence", "alike"] * (depth < 3))
    if kind == "scalar":
        return rng.choice([dense(rng.choice(DTYPES), []), text([], [rng.choice(TEXTS)])])
    if kind == "fields":
        return fields({n: random_tree(rng, depth + 1) for n in rng.sample(NAMES, rng.randrange(4))})
    if kind == "column":
        return random_column(rng, rng.randrange(5), 2)
    items = [random_tree(rng, depth + 1) for _ in range(rng.randrange(4))]
    return sequence(*(rng.choices(items, k=6) if items and kind == "alike" else items))


def select(spec, rows):
    """The spec of those rows."""
    rows, result = list(rows), dict(spec)
    if spec["kind"] == "fields":
        result["fields"] = [[name, select(field, rows)] for name, field in spec["fields"]]
    elif spec["kind"] == "list":
        runs = [range(*spec["offsets"][row : row + 2]) for row in rows]
        result["offsets"] = np.cumsum([0, *map(len, runs)]).tolist()
        result["item"] = select(spec["item"], [item for run in runs for item in run])
    elif spec["kind"] == "sparse":
        entries = list(zip(spec["at"], spec["values"], strict=True))
        kept = [([i, at[1]], v) for i, row in enumerate(rows) for at, v in entries if at[0] == row]
        result |= {"at": [at for at, _ in kept], "values": [value for _, value in kept]}
    else:
        size = math.prod(spec["shape"][1:])
        result["values"] = [v for row in rows for v in spec["values"][row * size :][:size]]
    if "shape" in spec:
        result["shape"] = [len(rows), *spec["shape"][1:]]
    valid = result.pop("valid", None)
    return masked(result, [valid[row] for row in rows]) if valid else result


def _scale(dtype):
    return int(dtype.split(",")[1][:-1])


def _elements(dtype, values):
    if dtype.startswith("decimal"):
        return np.array([Decimal(f"{v}E-{_scale(dtype)}") for v in values], object)
    return np.array(values, f"i{numpy_dtype(dtype).itemsize}").view(numpy_dtype(dtype))


def build(spec):
    kind = spec["kind"]
    if kind == "dense":
        value = _elements(spec["dtype"], spec["values"]).reshape(spec["shape"])
    elif kind == "sparse":
        at = np.array(spec["at"], np.int64).reshape(-1, len(spec["shape"])).T
        value = sp.coo_array((_elements(spec["dtype"], spec["values"]), tuple(at)), spec["shape"])
    elif kind in ("text", "bytes"):
        items = spec["values"] if kind == "text" else list(map(bytes.fromhex, spec["values"]))
        value = np.array(items, object if items or kind == "text" else "S1").reshape(spec["shape"])
    elif kind == "list":
        value = nb.Ragged(spec["offsets"], build(spec["item"]))
    elif kind == "fields":
        value = {name: build(field) for name, field in spec["fields"]}
    else:
        value = list(map(build, spec["items"]))
    return nb.Masked(value, spec["valid"]) if "valid" in spec else value


def _raw(array):
    return np.ascontiguousarray(array).reshape(-1).view(f"i{array.itemsize}").tolist()


def describe(value, hint):
    """`hint` names only what objects do not tell: the type of decimals and of empty text."""
    if isinstance(value, nb.Masked):
        return masked(describe(value.values, hint), value.valid.tolist())
    if isinstance(value, nb.Ragged):
        return lists(value.offsets.tolist(), describe(value.values, hint["item"]))
    if isinstance(value, dict):
        hints = dict(hint["fields"]) if hint else dict.fromkeys(value)
        return fields({name: describe(field, hints[name]) for name, field in value.items()})
    if isinstance(value, list):
        return sequence(*(describe(*pair) for pair in zip(value, hint["items"], strict=True)))
    if sp.issparse(value):
        coo = value.tocoo()
        at = np.array(coo.coords if SPARSE_OF_ANY_RANK else (coo.row, coo.col)).T.tolist()
        return sparse(coo.dtype.name, coo.shape, at) | {"values": _raw(coo.data)}
    array = np.array(value, object) if isinstance(value, str | bytes) else np.asarray(value)
    if array.dtype != object:
        return dense(array.dtype.name, array.shape, _raw(array))
    items = array.reshape(-1).tolist()
    if hint["kind"] == "dense":
        assert all(item.as_tuple().exponent == -_scale(hint["dtype"]) for item in items)
        return dense(hint["dtype"], array.shape, [int(f"{v:f}".replace(".", "")) for v in items])
    return text(
        array.shape, items if hint["kind"] == "text" else map(bytes.hex, items), hint["kind"]
    )


def every_column():
    """Three rows of every kind and element type."""
    at = [[0, 1], [0, 4], [2, 0], [2, 1], [2, 2], [2, 3], [2, 4]]
    words = text([6], TEXTS)
    return fields(
        {dtype: dense(dtype, [3, 3]) for dtype in DTYPES}
        | {f"sparse {dtype}": sparse(dtype, [3, 5], at) for dtype in SPARSE_DTYPES}
        | {
            "scalars": dense("int64", [3], [2**53 + 1, -1, 0]),
            "images": dense("uint8", [3, 2, 2]),
            "no width": dense("float32", [3, 0]),
            "a.b": text([3], TEXTS[2:5]),
            "bytes": text([3], ["", "00ff", "80"], "bytes"),
            "words": lists([0, 2, 2, 6], masked(words, [1, 1, 0, 1, 1, 1])),
            "sequences": lists([0, 0, 1, 3], sparse("float32", [3, 5], at)),
            "struct": masked(
                fields({"n": dense("int8", [3]), "": text([3], TEXTS[:3])}), [0, 1, 1]
            ),
        }
    )


SPARSE_OF_OTHER_RANKS = {
    "sparse 1-d": sparse("float64", [9], [[2], [8]]),
    "sparse 3-d": sparse("int32", [2, 3, 4], [[0, 0, 1], [1, 2, 3]]),
}


def every_kind():
    """Adds what only a file can hold."""
    pieces = [dense("float32", [n, 2]) for n in (2, 0, 1)]
    return fields(
        {
            "columns": every_column(),
            "scalars": fields({dtype: dense(dtype, []) for dtype in DTYPES}),
            "empty": dense("float64", [0, 3]),
            "text grid": text([2, 3], TEXTS),
            "one text": text([], ["🙂"]),
            **(SPARSE_OF_OTHER_RANKS if SPARSE_OF_ANY_RANK else {}),
            "alike": sequence(*pieces),
            "nested": sequence(sequence(*pieces), sequence(), sequence(pieces[0])),
            "unlike": sequence(
                pieces[0], text([], ["x"]), fields({"k": pieces[2]}), dense("int8", [])
            ),
        }
    )
