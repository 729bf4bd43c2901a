"""The kernel does what its twin in numpy does, and refuses to leave its buffers."""

import os
import subprocess
import sys
from itertools import chain

import numpy as np
import pytest

import ndbridge as nb
from ndbridge.arrays import kernel, loops, twin
from ndbridge.arrays.cast import cast
from ndbridge.arrays.chunks import CHUNK
from ndbridge.arrays.early import Early
from ndbridge.arrays.fill import fill_nulls
from ndbridge.arrays.gather import gatherer
from ndbridge.arrays.nodes import Dense, Nullable, Struct
from ndbridge.arrays.packed import BITS, DICTIONARY, FLOAT32, Packed, alike, unpacked
from ndbridge.arrays.runs import offsets_of, positions
from ndbridge.arrays.selection import Selection
from ndbridge.arrays.text import from_objects
from ndbridge.arrays.to_python import to_python
from ndbridge.format.encodings import Bits, Delta
from ndbridge.read.hashing import hashes, permutation
from ndbridge.spark import shipping
from support.epochs import digest

pytestmark = [pytest.mark.kernel, pytest.mark.libraries]

BOTH = pytest.mark.parametrize("loop", [kernel, twin], ids=["kernel", "twin"])


def test_it_is_loaded_unless_it_is_turned_off():
    assert loops.chosen is kernel, kernel.obstacle
    script = "from ndbridge.arrays import loops; print(loops.describe())"
    off = os.environ | {"NDBRIDGE_NO_KERNEL": "1"}
    assert b"not loaded" in subprocess.check_output([sys.executable, "-c", script], env=off)


def test_the_zip_that_executors_get_falls_back_in_silence():
    archive = shipping._zip_package()
    script = f"from {archive.stem}.arrays import loops; print(loops.chosen.__name__)"
    path = os.environ | {"PYTHONPATH": str(archive)}
    shown = subprocess.check_output(
        [sys.executable, "-c", script], env=path, stderr=subprocess.STDOUT, text=True
    )
    assert shown == f"{archive.stem}.arrays.twin\n"


def misaligned(rng, values):
    """In a buffer of just its size, so that a sanitizer sees any byte past its end."""
    shift = int(rng.integers(0, 4))
    buffer = np.empty(shift + values.nbytes, np.uint8)[shift:]
    buffer[:] = values.reshape(-1).view(np.uint8)
    return buffer.view(values.dtype).reshape(values.shape)


def random_part(rng, dtype, shape, mode):
    if mode is None or dtype.itemsize not in (2, 4, 8):
        return misaligned(
            rng, rng.integers(0, 256, (*shape, dtype.itemsize), np.uint8).view(dtype)[..., 0]
        )
    if mode == FLOAT32 and dtype == np.float64:
        return Packed(misaligned(rng, rng.random(shape, np.float32).view("u4")), dtype, mode)
    word = np.dtype(f"u{rng.choice([w for w in (1, 2, 4) if w < dtype.itemsize])}")
    if mode != DICTIONARY:
        return Packed(misaligned(rng, rng.integers(0, 256**word.itemsize, shape, word)), dtype)
    entries = rng.integers(0, 256**dtype.itemsize, rng.choice([1, 2, 200]), f"u{dtype.itemsize}")
    return Packed(misaligned(rng, rng.integers(0, len(entries), shape, word)), dtype, mode, entries)


def elements_of(part):
    if not isinstance(part, Packed):
        return part
    if part.mode == FLOAT32:
        return part.words.view("f4").astype("f8")
    bits = part.words if part.mode == BITS else part.entries[part.words]
    return bits.astype(f"u{part.dtype.itemsize}").view(part.dtype)


@BOTH
@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "i8", "f8", "u8,i8"])
def test_gathering(loop, dtype):
    for seed in range(60):
        rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
        row_shape, modes = [(), (), (3,), (2, 40)][seed % 4], [None, BITS, DICTIONARY, FLOAT32]
        modes = [modes[n] for n in rng.integers(0, 4, rng.choice([1, 1, 2]))]
        sizes = [300, *rng.choice([0, 1, 70], rng.integers(0, 4))]
        parts = [
            random_part(rng, dtype, (n, *row_shape), modes[i % len(modes)])
            for i, n in enumerate(sizes)
        ]
        whole, ends = np.concatenate(list(map(elements_of, parts))), np.cumsum(sizes)
        assert unpacked(parts[0]).tobytes() == elements_of(parts[0]).tobytes()
        starts = rng.integers(0, len(whole), 200)
        homes = ends.searchsorted(starts, "right")
        assert np.array_equal(kernel.find(ends - sizes, starts), homes)
        lengths = rng.integers(0, ends[homes] - starts + 1)
        pieces = loop.Pieces(alike(parts))
        for rows, numbers in (
            (Selection(starts, None, homes), starts),
            (Selection(starts, lengths, homes), positions(starts, lengths)),
        ):
            out = pieces.gather(rows, np.empty((len(numbers), *row_shape), dtype))
            assert out.tobytes() == whole[numbers].tobytes(), seed


def one_chunk(data, count, size, **fields):
    chunks = np.zeros(1, CHUNK)
    for name, value in (
        {"stop": len(data), "count": count, "last": count, "planes": size} | fields
    ).items():
        chunks[name] = value
    return chunks


@BOTH
@pytest.mark.parametrize("encoding", [Bits(), Delta()], ids=["bits", "delta"])
@pytest.mark.parametrize("size", [1, 2, 4, 8])
@pytest.mark.parametrize("count", [1, 37, 65_536])
def test_decoding(loop, encoding, size, count):
    rng = np.random.default_rng(count)
    columns = rng.integers(0, rng.choice([1, 3, 256], size), (count, size), np.uint8)
    elements = columns.view(f"u{size}")[:, 0]
    file = misaligned(rng, np.frombuffer(encoding.encode(elements), np.uint8))
    chunks = one_chunk(file, count, size, head=size * isinstance(encoding, Delta)).repeat(2)
    loop.measure(file, chunks)
    if not chunks["head"][0]:
        assert chunks["width"][0] == np.min_scalar_type(elements.max()).itemsize
    cut = count // 2 + 1  # two stretches of one chunk
    chunks["last"][0], chunks["first"][1], chunks["place"][1] = cut, count // 3, cut * size
    chunks["width"], expected = size, np.append(elements[:cut], elements[count // 3 :])
    loop.decode(file, chunks, out := misaligned(rng, np.ones(expected.nbytes, np.uint8)))
    assert out.tobytes() == expected.tobytes()


@pytest.mark.parametrize(
    "fields",
    [
        {"start": -1},
        {"stop": 2**40},
        {"count": 2**17},
        {"planes": 9},
        {"head": 9},
        {"first": 200},
        {"last": 101},
        {"place": 1},
        {"place": -1},
        {"width": 1},
        {"width": 3},
        {"width": 2**61},
        {"mode": DICTIONARY, "entry_count": 0},
        {"mode": DICTIONARY, "entry_count": 256},
    ],
)
def test_a_chunk_outside_its_buffers_is_refused(fields):
    file = np.frombuffer(Bits().encode(np.full(100, 256, np.uint16)), np.uint8).copy()
    kernel.decode(file, one_chunk(file, 100, 2, width=2), out := np.empty(200, np.uint8))
    chunks = one_chunk(file, 100, 2, width=2)
    for name, value in fields.items():
        chunks[name] = value
    with pytest.raises(nb.DamagedError):
        kernel.decode(file, chunks, out)


def test_the_items_under_rows():
    rng = np.random.default_rng(0)
    offsets, rows = offsets_of(rng.integers(0, 5, 100)), rng.integers(0, 100, 300)
    assert all(map(np.array_equal, kernel.under(offsets, rows), twin.under(offsets, rows)))
    for row in (-1, 100):
        with pytest.raises(nb.DamagedError):
            kernel.under(offsets, np.array([row]))


def test_equal_items_get_one_code():
    rng = np.random.default_rng(0)
    words = [bytes(n) for n in range(20)] + [bytes(k) + b"x" + bytes(19 - k) for k in range(20)]
    pieces = [[words[n] for n in rng.integers(0, 40, rows)] for rows in (0, 300, 1)]
    texts = [from_objects(piece, "bytes") for piece in pieces]
    lists, items = [(t.offsets, misaligned(rng, t.data)) for t in texts], [*chain(*pieces)]
    codes, firsts = kernel.number(lists, 40)
    assert firsts.tolist() == sorted(map(items.index, set(items)))
    assert [items[firsts[code]] for code in codes] == items
    assert kernel.number(lists, 39) is None
    for offsets in ([0, 3], [-1, 1], [2, 1]):
        assert kernel.number([(np.array(offsets), np.zeros(2, "u1"))], 9) is None


@pytest.mark.parametrize("seed", range(40))
def test_records_give_what_the_twin_and_a_late_cast_give(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    sizes, columns, dtypes, fillers = [300, *rng.choice([0, 1, 70], seed % 4)], {}, {}, {}
    for name in map(str, range(rng.choice([3, 9, 150]))):
        dtype = np.dtype(rng.choice(["u1", "i2", "f4", "i4", "i8", "f8"]))
        modes = [[None, BITS, DICTIONARY, FLOAT32][n] for n in rng.integers(0, 4, 2)]
        parts = [random_part(rng, dtype, (n,), modes[int(n < 70)]) for n in sizes]
        columns[name] = [Dense(part, dtype.name) for part in parts]
        if rng.random() < 0.4:
            columns[name][0] = Nullable(columns[name][0], rng.random(300) < 0.7)
            fillers |= {name: 0} if rng.random() < 0.7 else {}
        if rng.random() < 0.5 and (dtype != "f8" or modes == [FLOAT32] * 2 or seed % 8 == 0):
            dtypes[name] = "float32" if dtype != "f4" else "float64"
    tables = [Struct({n: c[i] for n, c in columns.items()}, rows) for i, rows in enumerate(sizes)]
    rows = rng.integers(0, sum(sizes), 200)

    def shown(early):
        found = {}
        for name, node in gatherer(tables, early=early)(rows).fields.items():
            node = fill_nulls(node, 0) if name in fillers else node
            try:
                found[name] = digest(
                    to_python(cast(node, dtypes[name]) if name in dtypes else node)
                )
            except nb.Error as error:
                found[name] = str(error)
        return found

    ours = shown(Early(dtypes, fillers))
    monkeypatch.setattr(loops, "chosen", twin)
    assert list(ours.items()) == list(shown(None).items())


@BOTH
def test_the_check_of_indices(loop, monkeypatch):
    monkeypatch.setattr(twin, "_SLAB", 5)
    outcomes = set()
    for seed in range(300):
        rng = np.random.default_rng(seed)
        rows = [np.sort(rng.choice(40, rng.integers(0, 6), replace=False)) for _ in range(5)]
        offsets = offsets_of(np.array(list(map(len, rows))))
        indices = np.concatenate(rows).astype(rng.choice(["i4", "i8"]))
        if seed % 2 and len(indices):
            indices[rng.integers(len(indices))] = rng.choice([-1, 0, 20, 39, 40])
        rows = np.split(indices, offsets[1:-1])
        expected = all((np.diff(row, prepend=-1, append=40) > 0).all() for row in rows)
        entries, codes = np.unique(indices.view(f"u{indices.itemsize}"), return_inverse=True)
        for given in (indices, Packed(codes.astype("u1"), indices.dtype, DICTIONARY, entries)):
            assert loop.rise(offsets, given, 40) == expected, seed
        outcomes.add(expected)
    assert outcomes == {True, False}


@BOTH
@pytest.mark.parametrize("count", [0, 1, 2, 777, 70_000, 2**20, 2**20 + 1])
def test_shuffling(loop, monkeypatch, count):
    monkeypatch.setattr(loops, "chosen", loop)
    keys = hashes(2**64 - count - 1, np.arange(count, dtype=np.uint64)) >> np.uint64(33)
    found = permutation(2**64 - count - 1, count)
    assert np.array_equal(np.sort(found), np.arange(count))
    assert (np.diff(keys[found].astype(np.int64) * 2**31 + found) > 0).all()


@pytest.mark.parametrize("row_shape", [(), (3,)])
@pytest.mark.parametrize(
    ("start", "length", "part", "room"),
    [
        (-1, None, 0, 1),
        (4, None, 0, 1),
        (3, None, 1, 1),
        (0, None, 2, 1),
        (0, None, -1, 1),
        (0, None, 0, 2),
        (0, None, 0, 0),
        (3, 2, 0, 2),
        (0, 3, 0, 2),
        (0, -1, 0, 1),
        (2**63 - 1, 2**63 - 1, 1, 1),
        (-(2**63), 1, 1, 1),
    ],
)
def test_a_run_outside_its_buffers_is_refused(row_shape, start, length, part, room):
    pieces = kernel.Pieces([np.zeros((4, *row_shape))] * 2)
    lengths = None if length is None else np.array([length])
    with pytest.raises(nb.DamagedError):
        pieces.gather(
            Selection(np.array([start]), lengths, np.array([part])), np.empty((room, *row_shape))
        )


@pytest.mark.parametrize("entries", [0, 2])  # the codes of one entry are never read
def test_a_code_or_an_offset_outside_its_buffers_is_refused(entries):
    codes = Packed(np.uint8([2, 2]), np.dtype("i8"), DICTIONARY, np.zeros(entries, "u8"))
    for rows in (Selection(np.array([0, 1])), Selection(np.array([0]), np.array([2]))):
        with pytest.raises(nb.DamagedError):
            kernel.Pieces([codes]).gather(rows, np.empty(2, "i8"))
    assert not kernel.rise(np.array([0, 1]), codes, 9)
    for offsets in ([], [0, 3], [-1, 1], [2, 1], [0, 2**63 - 1]):
        assert not kernel.rise(np.array(offsets), np.array([0, 1]), 9)
