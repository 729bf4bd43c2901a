"""Describes chosen rows in plain values, for a pickle, and opens them again."""

import zlib
from dataclasses import asdict, astuple, replace
from typing import Any

import numpy as np

from ..format.documents import Json
from ..format.files import dumps, loads
from ..stores import secrets
from ..stores.locate import open_store
from ..table import schema
from ..table.filters import Filter
from ..table.versions import whole_manifest
from . import stacks
from .flag_maps import Bitmap, Hashed
from .groups import Groups
from .reader import Reader
from .row_maps import Joined, Numbers, RowMap, Span, Stretches, Through
from .rows import Lineage, Rows
from .settings import ReadSettings
from .stacked_rows import with_stacks

_MAPS = {
    kind.__name__: kind for kind in (Bitmap, Hashed, Joined, Numbers, Span, Stretches, Through)
}


def to_plain(source: Rows) -> Json:
    """Describes the rows. A split or a filter carries its counts or bits, so nothing is scanned."""
    if isinstance(source, Groups):
        return to_plain(source.members) | {"groups": (source.key, dumps(source.offsets))}
    if source.stacks:
        return to_plain(source.unstacked) | {"stacks": stacks.to_plain(source.stacks)}
    plain: Json = {"readers": list(map(_plain_reader, source.readers))}
    plain["columns"] = list(source.schema.fields)
    plain |= {"is_picked": source.lineage.is_picked, "draws": sorted(source.lineage.draws)}
    if not source.is_whole:
        plain["chosen"] = _to_plain_arg(source.chosen)
        plain["types"] = schema.to_json(source.schema, with_spark=False)
        plain["fingerprint"] = vars(source).get("fingerprint")
    return plain


def from_plain(plain: Json) -> Rows:
    """Opens the rows that `to_plain` described. It raises if their version is gone."""
    lineage = Lineage(plain["is_picked"], frozenset(plain["draws"]))
    source = Rows(readers := list(map(_from_plain_reader, plain["readers"])), lineage=lineage)
    if "chosen" not in plain:
        source = source.only(plain["columns"])
    else:
        types = schema.from_json(plain["types"])
        source = Rows(readers, _from_plain_arg(plain["chosen"]), types, lineage)
        if plain["fingerprint"]:
            source.fingerprint = plain["fingerprint"]
    source = with_stacks(source, stacks.from_plain(plain.get("stacks", {})))
    if "groups" in plain:
        return Groups(source, plain["groups"][0], loads(plain["groups"][1]))
    return source


def _plain_reader(reader: Reader) -> Json:
    options, ticket = secrets.withhold(reader.store.settings().get("storage_options", {}))
    return {
        "store": reader.store.settings() | {"storage_options": options},
        "ticket": ticket,
        "version": reader.manifest.version,
        "seal": reader.manifest.seal,
        "settings": asdict(replace(reader.settings, filters=())),
        "filters": list(map(astuple, reader.settings.filters)),
    }


def _from_plain_reader(plain: Json) -> Reader:
    whole = secrets.redeem(plain["ticket"])
    store = open_store(**plain["store"] | ({"storage_options": whole} if whole else {}))
    store.has_answered = True  # to the process that pickled this
    manifest = whole_manifest(store, plain["version"], seal=plain["seal"])
    filters = tuple(Filter(*parts) for parts in plain["filters"])
    return Reader(store, manifest, ReadSettings(**plain["settings"] | {"filters": filters}))


def _to_plain_arg(value: Any) -> Any:
    """Encodes a row map as a tuple, a range as a dict, and an array as its compressed file."""
    if isinstance(value, RowMap):
        return type(value).__name__, *map(_to_plain_arg, value.arguments())
    if isinstance(value, range):
        return {"range": (value.start, value.stop, value.step)}
    if isinstance(value, np.ndarray):
        return zlib.compress(dumps(value, checksums=False), 1)
    return list(map(_to_plain_arg, value)) if isinstance(value, list) else value


def _from_plain_arg(plain: Any) -> Any:
    if isinstance(plain, tuple):
        return _MAPS[plain[0]](*map(_from_plain_arg, plain[1:]))
    if isinstance(plain, dict):
        return range(*plain["range"])
    if isinstance(plain, bytes):
        return loads(zlib.decompress(plain))
    return list(map(_from_plain_arg, plain)) if isinstance(plain, list) else plain
