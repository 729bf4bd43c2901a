"""A small table that takes every encoding, with the values that are hardest to keep."""

import random
import struct

from support import specs

ROWS = 300


def bits_of(value):
    return struct.unpack("<q", struct.pack("<d", value))[0]


def columns():
    """Each column under the name of the encoding that a writer should choose for it."""
    rng = random.Random(0)
    singles = [struct.unpack("<f", struct.pack("<f", rng.gauss(0, 1)))[0] for _ in range(ROWS)]
    singles[:4] = [-0.0, float("inf"), 2.0**-149, 3.4028234663852886e38]
    rising = [2**63 - 500 + 7 * n + rng.randrange(3) for n in range(ROWS)]  # and wrapping around
    return {
        "bits": specs.dense("int64", [ROWS], [rng.randrange(2**24) for _ in range(ROWS)]),
        "float32": specs.dense("float64", [ROWS], map(bits_of, singles)),
        "delta": specs.dense("int64", [ROWS], [(n + 2**63) % 2**64 - 2**63 for n in rising]),
        "dictionary": specs.dense(
            "float64", [ROWS], rng.choices(specs.edge_values("float64"), k=ROWS)
        ),
        "codes": specs.text([ROWS], rng.choices(specs.TEXTS, k=ROWS)),
    }


def table():
    return specs.fields(columns())
