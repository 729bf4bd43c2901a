"""The commits of a dataset, as users see them."""

from ..format.documents import Json
from . import partitions
from .manifest import Manifest


def shown(manifest: Manifest) -> list[Json]:
    """Lists each commit as `Dataset.history` gives it."""
    commits = list(manifest.history())
    tags: dict[int, list[str]] = {}
    for name, version in manifest.tags.items():
        tags.setdefault(version, []).append(name)
    overwrites = [commit["version"] for commit in commits if commit["mode"] == "overwrite"]
    latest = partitions.dtypes_of(manifest.schema, manifest.partition_by)
    found, dtypes = [], {}
    for commit in commits:
        version = commit["version"]
        if version >= max(overwrites[-1:], default=1):
            dtypes = latest
        elif version == 1 or commit["mode"] == "overwrite":
            dtypes = commit.get("partition_by", {})
        keys = [*commit.get("partitions", ()), *commit.get("changed", ())]
        found.append(
            {
                "version": version,
                "commit_id": commit["commit_id"],
                "mode": _shown_mode(commit),
                "time": commit["time"],
                "rows": commit["rows"],
                "partitions": [partitions.shown(key, dtypes or _stand_ins(key)) for key in keys],
                "tags": tags.get(version, []),
            }
        )
    return found


def _shown_mode(commit: Json) -> str:
    if commit["version"] == 1 and commit["mode"] in ("error", "ignore"):
        return "create"
    return "restore" if "restored" in commit else str(commit["mode"])


def _stand_ins(key: list[object]) -> dict[str, str]:
    """Makes up names for a key's columns, which 0.2.0 did not record before an overwrite."""
    return {str(place): "text" for place in range(len(key))}
