"""A place in an epoch, and all that its order depends on: see "Checkpoints" in FORMAT.md."""

import json
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ..arrays.options import whole_number
from ..errors import InvalidError, NotFoundError
from ..format.documents import Json
from ..read.groups import Groups
from ..read.reader import Reader
from ..read.rows import Rows
from ..read.source_rows import distinct_versions
from ..stores.store import Store
from ..table.history import has_rows_of
from ..table.manifest import Manifest
from ..table.versions import find_manifest
from .choice import goes_by_bytes, window_of
from .settings import BatchSettings

_FORMAT = 1
_KEYS = {"checkpoint", "epoch", "start", "datasets", "rows", "subset", "seed", "window"}
_KEYS |= {"streams", "bytes"}
_PYTHONS_KEYS = ("groups", "mix", "buckets")


def checkpoint(source: Rows, plan: BatchSettings, start: int) -> str:
    place = {"checkpoint": _FORMAT, "epoch": plan.epoch, "start": start}
    return json.dumps(place | _order_inputs(source, plan))


def is_one(version: Any) -> bool:
    """True if what was given for a version is a checkpoint, and no tag."""
    return isinstance(version, str) and version.lstrip()[:1] == "{" and '"checkpoint"' in version


def manifest_of(store: Store, point: Any) -> Manifest:
    """Finds the version of this dataset, or of the one that it is a copy of, in a checkpoint."""
    saved = _parse_checkpoint(point)["datasets"]
    wanted = [d for d in saved if d["path"] == store.location] or saved
    found: list[Manifest] = []
    for dataset in wanted:
        with suppress(*[NotFoundError] * (len(wanted) > 1)):
            manifest = find_manifest(store, whole_number("its version", dataset["version"], 1))
            found += [manifest] * (manifest.seal == dataset["crc32"])
    if len(found) != 1:
        advice = "open each by its number" if found else f"{store.location} is another dataset"
        raise InvalidError(f"the checkpoint is of {_listed(saved)}; {advice}")
    return found[0]


def resumed(source: Rows, asked: BatchSettings, point: Any) -> BatchSettings:
    """The settings at the checkpoint's place. Raises unless they give the order that it had."""
    saved = _parse_checkpoint(point)
    streams = asked.streams or saved["streams"]
    plan = replace(
        asked,
        window=asked.window or saved["window"],
        streams=None if asked.mix or (streams, saved["streams"]) == (1, None) else streams,
        stream_bytes=saved["bytes"] and whole_number("the checkpoint's bytes", saved["bytes"], 1),
        rotates=not isinstance(saved.get("buckets"), dict) or "rotates" in saved["buckets"],
    )
    _check_versions(saved["datasets"], distinct_versions(source.readers))
    found = _order_inputs(source, plan)
    for key in ("seed", "streams", *_PYTHONS_KEYS, "rows", "subset", "window", "bytes"):
        if saved.get(key) != found.get(key):
            raise InvalidError(f"cannot resume: {_difference(key, saved.get(key), found.get(key))}")
    return plan.at(whole_number("the checkpoint's epoch", saved["epoch"], 0), saved["start"])


def _order_inputs(source: Rows, plan: BatchSettings) -> Json:
    by_bytes, window = goes_by_bytes(source, plan), None
    if plan.seed is not None or plan.bucket_by is not None:
        window = plan.window if by_bytes else window_of(source, plan)
    found: Json = {
        "datasets": list(map(_described, distinct_versions(source.readers))),
        "rows": plan.rows,
        "subset": source.fingerprint,
        "seed": None if plan.seed is None else (plan.seed + 2**63) % 2**64 - 2**63,
        "window": window,
        "streams": plan.streams,
        "bytes": plan.stream_bytes or source.decoded_bytes if by_bytes else None,
    }
    if isinstance(source, Groups):
        found["groups"] = source.key
    if plan.mix:
        found["mix"] = {"sizes": list(plan.mix.sizes), "counts": list(plan.mix.counts)}
    if plan.bucket_by is not None:
        options = ("bucket_by", "batch_size", "world_size")
        found["buckets"] = {name: getattr(plan, name) for name in options}
        found["buckets"]["drop_last"] = bool(plan.drop_last)
        if plan.mix and plan.rotates and plan.world_size > 1:
            found["buckets"]["rotates"] = True
    return found


def _parse_checkpoint(point: Any) -> Json:
    try:
        saved = json.loads(point)
        number = saved["checkpoint"]
        unknown = [key for key in saved.keys() - {*_KEYS, *_PYTHONS_KEYS} if saved[key] is not None]
        if number != _FORMAT or unknown:
            raise InvalidError("this checkpoint needs a later release of ndbridge")
        versions = [(d["path"], d["version"], d["crc32"]) for d in saved["datasets"]]
        are_typed = {tuple(map(type, version)) for version in versions} == {(str, int, str)}
        if are_typed and saved.keys() >= _KEYS:
            return dict(saved)
    except InvalidError:
        raise
    except (ValueError, TypeError, KeyError, RecursionError):
        pass
    raise InvalidError(f"expected the text that checkpoint() gave, found {point!r:.100}")


def _described(reader: Reader) -> Json:
    manifest = reader.manifest
    return {"path": reader.store.location, "version": manifest.version, "crc32": manifest.seal}


def _has_same_rows(saved: Json, reader: Reader) -> bool:
    if saved["version"] == reader.manifest.version:
        return bool(saved["crc32"] == reader.manifest.seal)
    return has_rows_of(reader.manifest, saved["version"], saved["crc32"], saved["path"])


def _check_versions(saved: list[Json], readers: list[Reader]) -> None:
    if len(saved) == len(readers) and all(map(_has_same_rows, saved, readers)):
        return
    found = list(map(_described, readers))
    told, seen = _listed(saved), _listed(found)
    if [d["version"] for d in saved] == [d["version"] for d in found]:
        seen += ", which is another dataset or was made anew"
    calls = " and ".join(f"nb.open({d['path']!r:.200}, version={d['version']})" for d in saved)
    raise InvalidError(f"cannot resume: the checkpoint is of {told}, found {seen}; use {calls}")


def _listed(datasets: list[Json]) -> str:
    return " and ".join(f"version {d['version']} of {d['path']!r:.200}" for d in datasets)


def _difference(key: str, saved: Any, found: Any) -> str:
    if key in ("rows", "subset", "bytes"):
        sizes = f" ({saved} of them, found {found})" if key == "rows" else ""
        return f"the checkpoint is of another subset of the rows{sizes}; choose them as before"
    if key == "buckets":
        advice = "give the same bucket_by, batch_size, world_size and drop_last"
    else:
        advice = "give the same"
    return f"the checkpoint was made with {key}={saved!r:.200}, found {found!r:.200}; {advice}"
