"""`./dev fuzz`: any input must give values or an `nb.Error`.

Inputs are JSON and data without checksums, which are added here so that mutations get past them.
A finding lands in tests/data/fuzz, where the tests replay it. ndbridge is imported late, so
that atheris can instrument it.
"""

import json
import random
import re
import sys
from contextlib import suppress
from pathlib import Path

from support.forge import crc

TESTS = Path(__file__).parent
JSON_VALUE = re.compile(rb'"[^"]*"(?=[,}\]])|\[[^][{}]*\]|-?\d+(?=[,}\]])|null|true|false')
ODD_VALUES = (
    b'null true [] {} -1 0 0.5 1e999 [0] [[]] "x" 72057594037927936 9223372036854775807'.split()
)


def sealed(prefix, rest):
    return prefix + crc(rest).encode() + rest


def parse_file(data):
    """The input is the description, the tensors' entries and their bytes, with newlines between."""
    import ndbridge as nb

    description, entries, tensors = [*data.split(b"\n", 2), b"", b""][:3]
    quoted = json.dumps(description.decode(errors="replace")).encode()
    rest = b'","ndbridge":' + quoted + b"}," + entries[1:]
    header = sealed(b'{"__metadata__":{"ndbridge.crc32":"', rest)
    nb.loads(len(header).to_bytes(8, "little") + header + tensors, verify=False)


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


PARSERS = {"file": parse_file, "manifest": parse_manifest}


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
        data = nb.dumps(specs.build(spec), compression="zstd" if spec in encoded else None)
        end = 8 + int.from_bytes(data[:8], "little")
        entries = json.loads(data[8:end])
        description = entries.pop("__metadata__")["ndbridge"]
        yield b"\n".join([description.encode(), json.dumps(entries).encode(), data[end:]])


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


def main(parser, *flags):
    import atheris

    with atheris.instrument_imports(include=["ndbridge"]):
        import ndbridge as nb
    corpus = TESTS.parent / ".build" / f"fuzz-{parser}"
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(file_seeds() if parser == "file" else manifest_seeds()):
        (corpus / f"seed{number}").write_bytes(seed)

    def mutate(data, limit, seed):
        """Mostly swaps one JSON value for another, since random bytes rarely stay JSON."""
        rng, found = random.Random(seed), list(JSON_VALUE.finditer(data))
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
