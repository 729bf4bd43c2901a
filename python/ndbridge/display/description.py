"""The figures of every column, as a dict that shows as tables."""

from collections.abc import Mapping
from datetime import timedelta
from itertools import islice
from typing import Any

import numpy as np

from ..check.rows import excerpt
from ..check.tables import Table
from ..read.rows import Rows
from ..read.view import View
from .changes import changes
from .figures import FIGURES, Found, gather
from .previews import SHOWN_ROWS, Preview

_SHOWN_GROUPS, _SHOWN_CHANGES = 7, 20


def describe(source: Rows, view: View, by: str | None) -> Preview:
    groups = gather(source, view, [name for name in source.schema.fields if name != by], by)
    found = {
        value: {n: own.figures for n, own in columns.items()} for value, columns in groups.items()
    }
    if by is None:
        return Preview(found[None], *_tables_of(found[None]))
    return Preview(found, *_tables_by(by, groups))


def _tables_of(found: dict[str, dict[str, Any]]) -> list[Table]:
    headings = ["column", "type", "rows", "nulls", "mean", "std", "min", "25%", "50%", "75%", "max"]
    tables = [
        Table(f"{len(found):,} column(s)", headings, [[n, *_cells(f)] for n, f in found.items()])
    ]
    if texts := [[n, _commonest(facts, 5)] for n, facts in found.items() if "commonest" in facts]:
        tables.append(Table("The commonest values", ["column", "values"], texts))
    if lists := [[n, *_figure_cells(f["lengths"])] for n, f in found.items() if "lengths" in f]:
        tables.append(Table("The lengths of lists", ["column", *FIGURES], lists))
    return tables + [_table_of(n, f["features"]) for n, f in found.items() if "features" in f]


def _cells(facts: dict[str, Any]) -> list[object]:
    before = [facts[key] for key in ("type", "rows", "nulls", "mean", "std", "min")]
    return list(
        map(_format_figure, [*before, *(facts.get("quartiles") or [None] * 3), facts["max"]])
    )


def _commonest(facts: dict[str, Any], count: int) -> str:
    some = islice(facts["commonest"].items(), count)
    return ", ".join(f"{excerpt(str(value), 0)} ({rows:,})" for value, rows in some)


def _tables_by(by: str, groups: Mapping[Any, Mapping[str, Found]]) -> list[Table]:
    """What has changed, and then the columns side by side, with those that changed first."""
    found = changes(groups)
    cells = [
        [c.column, c.kind, _as_heading(c.group), _format_figure(c.before), _format_figure(c.after)]
        for c in found[:_SHOWN_CHANGES]
    ]
    title = f"{len(found):,} change(s)" if found else "No change stands out"
    title += f" from one {by} to the next" + ", of which the largest" * (len(found) > len(cells))
    first, shown = next(iter(groups.values()), {}), list(groups)[-_SHOWN_GROUPS:]
    changed = (c.column if c.column in first else c.column.rpartition("[")[0] for c in found)
    names = [name for name in dict.fromkeys([*changed, *first]) if name in first]
    rows = [[name, *(_in_short(groups[value][name]) for value in shown)] for name in names]
    rows[:0] = (
        [["rows", *(f"{groups[v][names[0]].figures['rows']:,}" for v in shown)]] if names else []
    )
    some = f", for the last {len(shown)} of {len(groups):,}" * (len(shown) < len(groups))
    return [
        Table(title, ["column", "what", by, "before", "then"], cells),
        Table(f"Means or commonest values, by {by}{some}", ["", *map(_as_heading, shown)], rows),
    ]


def _as_heading(value: Any) -> str:
    return "null" if value is None else excerpt(str(value), 0)


def _in_short(found: Found) -> str:
    facts = found.figures
    told = [] if facts["mean"] is None else [f"{facts['mean']:.4g}"]
    if found.counts:
        value, rows = next(iter(found.counts.items()))
        told = [f"{excerpt(str(value), 0)[:20]} {rows / facts['rows']:.0%}"]
    if facts["nulls"]:
        told.append(f"({100 * facts['nulls'] / facts['rows']:.3g}% null)")
    return " ".join(told)


def _table_of(column: str, features: list[dict[str, Any]]) -> Table:
    shown = islice(enumerate(features), SHOWN_ROWS)
    cells = [[at, feature["name"], *_figure_cells(feature)] for at, feature in shown]
    some = f"first {SHOWN_ROWS} of the " if len(features) > SHOWN_ROWS else ""
    return Table(
        f"The {some}{len(features):,} features in {column!r}", ["", "name", *FIGURES], cells
    )


def _figure_cells(figures: dict[str, Any]) -> list[object]:
    return [_format_figure(figures[key]) for key in FIGURES]


def _format_figure(value: object) -> object:
    if isinstance(value, np.datetime64):
        return np.datetime_as_string(value, unit="auto")
    if isinstance(value, np.timedelta64) and isinstance(value.item(), timedelta):
        return value.item()
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    if isinstance(value, float) and 1e5 <= abs(value) < 1e15:
        return f"{value:.1f}"
    return f"{value:.6g}" if isinstance(value, float) else value
