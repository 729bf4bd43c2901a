"""The commits of a dataset: as users see them, and what they did to its rows."""

from ..format.documents import Json
from . import partitions
from .manifest import Manifest
from .provenance import folder_of
from .versions import ExpiredError, current_manifest, read_manifest


def shown(manifest: Manifest) -> list[Json]:
    """Lists each commit as `Dataset.history` gives it."""
    commits = list(manifest.history())
    tags: dict[int, list[str]] = {}
    for name, version in manifest.tags.items():
        tags.setdefault(version, []).append(name)
    overwrites = [commit["version"] for commit in commits if commit["mode"] == "overwrite"]
    latest = partitions.dtypes_of(manifest.schema, manifest.partition_by)
    found, dtypes = [], {}
    rows_after = {commit["version"]: commit["rows"] for commit in commits}
    for commit in commits:
        version = commit["version"]
        if version >= max(overwrites[-1:], default=1):
            dtypes = latest
        elif version == 1 or commit["mode"] == "overwrite":
            dtypes = commit.get("partition_by", {})
        keys = [*commit.get("partitions", ()), *commit.get("changed", ())]
        changed = commit.get("changed_rows")
        if commit["mode"] == "delete" and version - 1 in rows_after:
            changed = rows_after[version - 1] - commit["rows"]
        found.append(
            {
                "version": version,
                "commit_id": commit["commit_id"],
                "mode": _shown_mode(commit),
                "time": commit["time"],
                "rows": commit["rows"],
                "changed_rows": changed,
                "columns": commit.get("columns", []),
                "partitions": [partitions.shown(key, dtypes or _stand_ins(key)) for key in keys],
                "tags": tags.get(version, []),
            }
        )
    return found


def has_steady_numbers(manifest: Manifest) -> bool:
    """True if the table is unpartitioned, and no row has changed its number since an overwrite."""
    if manifest.partition_by:
        return False
    first, last, is_steady = 1, {"version": 0, "rows": 0}, True
    for commit in manifest.history(skip_damage=True):
        if commit["mode"] == "overwrite" and "restored" not in commit:
            first, is_steady = commit["version"], True
        elif (
            commit["version"] != last["version"] + 1
            or commit.get("restored", first) < first
            or (commit["mode"] == "delete" and commit["rows"] != last["rows"])
        ):
            is_steady = False
        last = commit
    return is_steady


def has_rows_of(manifest: Manifest, version: int, seal: str, path: str) -> bool:
    """True if another version is of this dataset, and no commit between the two changed a row."""
    store, (low, high) = manifest.log.store, sorted((manifest.version, version))
    newest = manifest if high == manifest.version else current_manifest(store)
    commits = [c for c in newest.history(low - 1) if c["version"] <= high] if newest else []
    if len(commits) <= high - low or any(map(_changes_rows, commits, commits[1:])):
        return False
    try:
        return read_manifest(store, version).seal == seal
    except ExpiredError:
        return folder_of(path) == folder_of(store.location)


def _changes_rows(before: Json, commit: Json) -> bool:
    may_keep = commit["mode"] in ("tag", "untag", "compact", "append", "delete")
    return not may_keep or commit["rows"] != before["rows"]


def _shown_mode(commit: Json) -> str:
    if commit["version"] == 1 and commit["mode"] in ("error", "ignore"):
        return "create"
    return "restore" if "restored" in commit else str(commit["mode"])


def _stand_ins(key: list[object]) -> dict[str, str]:
    """Makes up names for a key's columns, which 0.2.0 did not record before an overwrite."""
    return {str(place): "text" for place in range(len(key))}
