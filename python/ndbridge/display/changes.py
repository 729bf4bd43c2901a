"""Finds where a group's figures leave those of the groups before it."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from statistics import median_low
from typing import Any, NamedTuple

from .figures import Found

_BASELINE = 30  # the latest groups that another is held against
_LEAST_SHIFT = 0.25  # of a mean, in standard deviations, or of a share, in those of its flags
_SURE = 5  # standard errors, past which a difference is no chance


class Change(NamedTuple):
    size: float  # at least 1, by which changes are ranked
    column: str
    kind: str
    group: Any
    before: Any
    after: Any


def changes(groups: Mapping[Any, Mapping[str, Found]]) -> list[Change]:
    """The largest change of each kind in each column, from the largest on."""
    found: dict[tuple[str, str], Change] = {}
    for name in next(iter(groups.values()), {}):
        for change in _of_column(name, {value: own[name] for value, own in groups.items()}):
            known = found.setdefault(change[1:3], change)
            found[change[1:3]] = change if change.size > 1.5 * known.size else known
    return sorted(found.values(), key=lambda change: -change.size)


def _of_column(name: str, groups: Mapping[Any, Found]) -> Iterator[Change]:
    earlier: list[Found] = []
    seen: Counter[Any] = Counter()
    for group, now in groups.items():
        if recent := earlier[-_BASELINE:]:
            for size, part, kind, *values in _against(now, recent, seen):
                yield from [Change(size, name + part, kind, group, *values)] * (size >= 1)
        earlier.append(now)
        seen.update(now.counts)


def _against(now: Found, recent: list[Found], seen: Counter[Any]) -> Iterator[tuple[Any, ...]]:
    rows = min(now.figures["rows"], sum(old.figures["rows"] for old in recent))
    before, after = median_low(map(_null_share, recent)), _null_share(now)
    yield _share_shift(before, after, rows), "", "nulls", f"{before:.1%}", f"{after:.1%}"
    if now.counts:
        yield from _of_values(now, recent, seen, rows)
        return
    rows = min(rows, now.figures["rows"] - now.figures["nulls"])
    yield from _mean_shift("", now.figures, [old.figures for old in recent], rows)
    for place, feature in enumerate(now.figures.get("features", ())):
        olds = [old.figures["features"][place] for old in recent]
        yield from _mean_shift(f"[{feature['name'] or place}]", feature, olds, rows)


def _of_values(
    now: Found, recent: list[Found], seen: Counter[Any], rows: int
) -> Iterator[tuple[Any, ...]]:
    total, new = sum(now.counts.values()), [value for value in now.counts if value not in seen]
    count = sum(now.counts[value] for value in new)
    # Values that were seen just once tell how many new ones are to be expected.
    expected = total * (list(seen.values()).count(1) + 1) / (sum(seen.values()) + 1)
    if now.is_exact and count > 3 * expected:
        told = ", ".join(f"{value!s:.40} {now.counts[value] / total:.1%}" for value in new[:3])
        yield 2 + 10 * count / total, "", "new values", "", told
        return
    for value in {*list(now.counts)[:3], *list(recent[-1].counts)[:3]}:
        before = median_low(old.counts.get(value, 0) / old.figures["rows"] for old in recent)
        after = now.counts.get(value, 0) / now.figures["rows"]
        told = f"{value!s:.40}"
        yield (
            _share_shift(before, after, rows),
            "",
            "share",
            f"{told} {before:.1%}",
            f"{told} {after:.1%}",
        )


def _mean_shift(
    part: str, now: Mapping[str, Any], olds: list[dict[str, Any]], rows: int
) -> Iterator[tuple[Any, ...]]:
    olds = [old for old in olds if _is_number(old["mean"]) and _is_number(old["std"])]
    if olds and _is_number(now["mean"]):
        before, spread = (median_low(old[key] for old in olds) for key in ("mean", "std"))
        yield (
            _shift(now["mean"] - before, spread, now["std"], rows),
            part,
            "mean",
            before,
            now["mean"],
        )


def _share_shift(before: float, after: float, rows: int) -> float:
    old, new = (math.sqrt(max(share * (1 - share), 0)) for share in (before, after))
    return _shift(after - before, old, new, rows)


def _shift(distance: float, before: float, after: float, rows: int) -> float:
    """How many times over a distance is both sure and large, given the spreads on its two sides."""
    least = max(_LEAST_SHIFT * before, _SURE * max(before, after) / math.sqrt(max(rows, 1)))
    return min(abs(distance) / least, 100) if least else 100 * bool(distance)


def _null_share(found: Found) -> float:
    return float(found.figures["nulls"] / found.figures["rows"])


def _is_number(value: Any) -> bool:
    return isinstance(value, float) and math.isfinite(value)
