"""`./dev fuzz`: any input must give values or an `nb.Error`, and no sanitizer may object.

Inputs are JSON and data without checksums, which are added here so that mutations get past them.
A finding lands in tests/data/fuzz, where the tests replay it. ndbridge is imported late, so
that atheris can instrument it.
"""

import json
import random
import re
import sys
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

from support.forge import crc, edit_manifest, manifest_file

TESTS = Path(__file__).parent
HEADER_PREFIX = b'{"__metadata__":{"ndbridge.crc32":"'
JSON_VALUE = re.compile(rb'"[^"]*"(?=[,}\]])|\[[^][{}]*\]|-?\d+(?=[,}\]])|null|true|false')
ODD_VALUES = (
    b'null true [] {} -1 0 0.5 1e999 [0] [[]] "x" 72057594037927936 9223372036854775807'.split()
)


def sealed(prefix, rest):
    return prefix + crc(rest).encode() + rest


def as_file(data):
    """The input is the description, the tensors' entries and their bytes, with newlines between."""
    description, entries, tensors = [*data.split(b"\n", 2), b"", b""][:3]
    quoted = json.dumps(description.decode(errors="replace")).encode()
    header = sealed(HEADER_PREFIX, b'","ndbridge":' + quoted + b"}," + entries[1:])
    return len(header).to_bytes(8, "little") + header + tensors


def as_input(file):
    end = 8 + int.from_bytes(file[:8], "little")
    entries = json.loads(file[8:end])
    description = entries.pop("__metadata__")["ndbridge"]
    return b"\n".join([description.encode(), json.dumps(entries).encode(), file[end:]])


def parse_file(data):
    import ndbridge as nb

    nb.loads(as_file(data), verify=False)


def parse_manifest(data):
    import ndbridge as nb
    from ndbridge.arrays.inference import merge
    from ndbridge.arrays.options import Conversion
    from ndbridge.arrow.spark_types import spark_schema
    from ndbridge.format.sources import Source
    from ndbridge.read.reader import Reader
    from ndbridge.read.rows import Rows
    from ndbridge.read.view import View
    from ndbridge.stores.local import LocalStore
    from ndbridge.table import log, schema, spark_fields
    from ndbridge.table.manifest import Manifest

    store = LocalStore(str(TESTS / "frozen" / "v1" / "python"))
    source = Source(sealed(b'{"crc32":"', b'",' + data[1:]))
    manifest = Manifest(log.unsealed(source, "manifest"), log.Log(store))
    manifest.to_bytes()
    view = View.parse(Conversion.parse(), masked=manifest.schema.fields)
    view.check(manifest.schema)
    dataset = nb.Dataset(Rows([Reader(store, manifest)]), view)
    repr(dataset), dataset[:0], dataset.history, dataset.partitions
    merge(*schema.unified(manifest.schema, manifest.schema)[:2])
    spark_fields.appended(manifest.schema, spark_fields.of(manifest.schema))
    spark_schema(manifest.schema)


@cache
def two_shards(column, kind=0):
    """A compressed dataset of one column, and the name of its last shard."""
    import ndbridge as nb
    from support import epochs

    folder = tempfile.TemporaryDirectory()
    for each in (1, kind):
        table = epochs.table(np.random.default_rng(each), 150, each)
        nb.write({column: table[column]}, folder.name, mode="append", compression="zstd")
    return folder, json.loads(manifest_file(Path(folder.name), 2).read_bytes())["shards"][1]["path"]


def read_shard(data):
    """The input is a column's name and a file, which is shuffled together with a sound shard."""
    import ndbridge as nb
    from ndbridge.arrays import kernel, loops, twin
    from support import epochs

    column, _, rest = data.partition(b"\n")
    if (column := column.decode(errors="replace")) not in COLUMNS:
        return
    (folder, name), file = two_shards(column), as_file(rest)
    entry = {"bytes": len(file), "crc32": file[8 + len(HEADER_PREFIX) :][:8].decode()}
    Path(folder.name, name).unlink()  # it may still be mapped
    Path(folder.name, name).write_bytes(file)
    edit_manifest(Path(folder.name), lambda manifest: manifest["shards"][1].update(entry), 2)
    outcomes = []
    for loops.chosen in (twin, kernel):
        try:
            ds = nb.open(folder.name, verify=False, masked=[column])
            outcomes.append(list(map(epochs.digest, ds.batches(128, seed=0, prefetch=0))))
        except nb.Error as error:
            outcomes.append(error)
    if all(isinstance(outcome, nb.Error) for outcome in outcomes):
        raise outcomes[0]
    assert outcomes[0] == outcomes[1], outcomes


def call_kernel(data):
    """The input seeds arguments that are mostly sound, with a few numbers that are not."""
    import ndbridge as nb
    from ndbridge.arrays import kernel
    from ndbridge.arrays.chunks import CHUNK
    from ndbridge.arrays.early import Early
    from ndbridge.arrays.nodes import Dense, Nullable
    from ndbridge.arrays.packed import DICTIONARY, Packed, on_the_heap
    from ndbridge.arrays.records import Records
    from ndbridge.arrays.selection import Selection
    from ndbridge.format.encodings import Bits, Delta

    rng = np.random.default_rng(list(data[:64]))

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    def spoiled(values):
        values = np.array(values)
        if values.size and rng.random() < 0.3:
            at, limits = rng.integers(values.size), np.iinfo(values.dtype)
            near = min(max(int(values.flat[at]) + pick(-1, 1, 2, 40), limits.min), limits.max)
            values.flat[at] = pick(near, near, 0, limits.min, limits.max, limits.max // 4 + 1)
        return values

    size, width, mode = pick(1, 2, 4, 8, 8), pick(1, 1, 2, 4, 8), pick(0, 0, 1, 1, 2, 3)
    dtype, row_shape = np.dtype(f"i{size}"), pick((), (), (0,), (3,), (70,))

    def part(rows, row_shape):
        entries = np.arange(pick(0, 1, 2, 200), dtype=f"u{size}") if mode == DICTIONARY else None
        codes = 200 if entries is None else max(len(entries), 1)
        words = rng.integers(0, codes, (rows, *row_shape), f"u{width}")
        return Packed(spoiled(np.sort(words, axis=0)), dtype, mode, entries)

    sizes = np.array([pick(1, 2, 9, 40) for _ in range(pick(1, 1, 3))])
    firsts, homes = sizes.cumsum() - sizes, rng.integers(0, len(sizes), pick(0, 1, 9, 130))
    rows = rng.integers(0, sizes[homes])
    lengths = pick(None, rng.integers(0, sizes[homes] - rows + 1))
    room = max(0, (len(rows) if lengths is None else lengths.sum()) + pick(0, 0, 0, 0, -1, 1))
    starts, parts = spoiled(firsts[homes] + rows), pick(None, *[spoiled(homes.astype("i4"))] * 3)
    runs = Selection(starts, None if lengths is None else spoiled(lengths), parts)
    offsets = spoiled(np.sort(rng.integers(0, sizes[0] + 1, pick(0, 1, 2, 30))))
    words = rng.integers(0, pick(2, 256), (pick(1, 9, 400), size), "u1").view(f"u{size}")[:, 0]
    file = spoiled(np.frombuffer((encoding := pick(Bits(), Delta())).encode(words), "u1"))
    chunk = [
        0,
        len(file),
        len(words),
        size,
        size * (encoding.name == "delta"),
        mode,
        pick(0, 2, 999),
    ]
    chunks = spoiled([[*chunk, 0, len(words), 0, size]] * pick(1, 2)).view(CHUNK)[:, 0]

    def from_records():
        names = [f"c{n}" for n in range(pick(1, 3, 70))]
        valid = [rng.random(rows) < 0.5 for rows in sizes]
        nodes = [Nullable(Dense(part(len(flags), ()), dtype.name), flags) for flags in valid]
        early = pick(
            Early(),
            Early({"c0": "float32"}, {"c0": 1}),
            Early({}, dict.fromkeys(names, 0), {"": names}),
        )
        if mode < 2 and width < size and (mode or width < 4):  # else a spoiled word may be huge
            Records(dict.fromkeys(names, nodes), early, on_the_heap).gather(starts)

    pieces = kernel.Pieces([part(rows, row_shape) for rows in sizes])
    for call in (
        lambda: pieces.gather(runs, np.empty((room, *row_shape), dtype)),
        lambda: kernel.rise(offsets, part(sizes[0], ()), pick(-1, 0, 100, 2**63 - 1)),
        lambda: kernel.find(spoiled(firsts)[: pick(0, 3, 3)].copy(), starts),
        lambda: kernel.measure(file, chunks.copy()),
        lambda: kernel.decode(file, chunks, np.empty(words.nbytes - pick(0, 0, 1), "u1")),
        lambda: kernel.under(offsets, starts),
        lambda: kernel.number([(offsets, file), (None, words)], pick(0, 3, 1000)),
        from_records,
        lambda: kernel.shuffle(int(rng.integers(0, 2**64, dtype="u8")), pick(0, 1, 513, 5000)),
    ):
        with suppress(nb.Error):
            call()


COLUMNS = [
    "k",
    "n",
    "at",
    "flag",
    "x",
    "sparse",
    "word",
    "price",
    "gap",
    "maybe",
    "ids",
    "nested",
    "deep",
]
PARSERS = {"file": parse_file, "manifest": parse_manifest}
PARSERS |= {"shard": read_shard, "kernel": call_kernel}


def file_seeds():
    import ndbridge as nb
    from support import compressible, specs

    kinds = dict(specs.every_kind()["fields"])
    for spec in [
        *dict(kinds.pop("columns")["fields"]).values(),
        *dict(kinds.pop("scalars")["fields"]).values(),
        *kinds.values(),
        *(encoded := list(compressible.columns().values())),
    ]:
        yield as_input(nb.dumps(specs.build(spec), compression="zstd" if spec in encoded else None))


def manifest_seeds():
    from ndbridge.arrow.spark_types import spark_schema
    from ndbridge.table import schema

    manifest = json.loads(min(TESTS.glob("frozen/v1/python/manifests/*")).read_bytes())
    del manifest["crc32"]
    for column in manifest["schema"]["fields"]:
        types = manifest["schema"] | {"fields": [column]}
        with suppress(TypeError):
            column["spark"] = spark_schema(schema.from_json(types))["fields"][0]
        yield json.dumps(manifest | {"schema": types}).encode()


def shard_seeds():
    for column in COLUMNS:
        for kind in range(4):
            folder, name = two_shards.__wrapped__(column, kind)
            yield column.encode() + b"\n" + as_input(Path(folder.name, name).read_bytes())


SEEDS = {"file": file_seeds, "manifest": manifest_seeds, "shard": shard_seeds, "kernel": list}


def main(parser, *flags):
    import atheris

    with atheris.instrument_imports(include=["ndbridge"]):
        import ndbridge as nb
    if parser in ("shard", "kernel"):
        import support.sanitized  # noqa: F401
    corpus = TESTS.parent / ".build" / f"fuzz-{parser}"
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS[parser]()):
        (corpus / f"seed{number}").write_bytes(seed)

    def mutate(data, limit, seed):
        """Mostly swaps one JSON value for another, since random bytes rarely stay JSON."""
        rng, found = random.Random(seed), list(JSON_VALUE.finditer(data))
        if parser == "shard" and rng.random() < 0.6:  # one byte of a tensor, so that sizes hold
            header = sum(map(len, data.split(b"\n", 3)[:3])) + 3
            at = rng.randrange(min(header, len(data)), len(data) + 1)
            return (data[:at] + rng.randbytes(1) + data[at + 1 :])[:limit]
        if not found or rng.random() < 0.3:
            return atheris.Mutate(data, limit)
        old, new = rng.choice(found), rng.choice([rng.choice(found)[0], rng.choice(ODD_VALUES)])
        return (data[: old.start()] + new + data[old.end() :])[:limit]

    def run(data):
        with suppress(nb.Error):
            PARSERS[parser](data)

    findings = f"-artifact_prefix={TESTS}/data/fuzz/{parser}-"
    atheris.Setup(
        [sys.argv[0], findings, "-timeout=10", *flags, str(corpus)], run, custom_mutator=mutate
    )
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
