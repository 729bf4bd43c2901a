"""Prints a result for a person, or as JSON for a script."""

import json
import math
import sys
from collections.abc import Iterable
from typing import Any

from ..arrays.containers import Masked, Ragged
from ..check.tables import COLOURS, Table
from ..errors import require


def show(result: Any, tables: Iterable[Table], as_json: bool) -> None:
    if as_json:
        print(json.dumps(_json_value(result), default=str))
    elif sys.stdout.isatty():
        _draw(tables)
    else:
        text = "\n\n".join(table.text() for table in tables)
        print(text.encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding))


def _draw(tables: Iterable[Table]) -> None:
    require("rich", "cli")
    from rich import box, console, table

    terminal = console.Console(markup=False, emoji=False, highlight=False)
    for shown in tables:
        terminal.print(shown.heading, style=f"bold {COLOURS.get(shown.verdict, '')}")
        headings, *rows = shown.cells()
        grid = table.Table(
            *(table.Column(name, overflow="fold") for name in headings), box=box.SIMPLE_HEAD
        )
        for row in rows:
            grid.add_row(*row)
        if rows:
            terminal.print(grid)


def _json_value(value: Any) -> Any:
    """Plain JSON values. Floats that are not finite become strings, since JSON has none."""
    if hasattr(value, "tocoo"):
        entries = value.tocoo()
        value = {"size": value.shape[-1], "indices": entries.col, "values": entries.data}
    if hasattr(value, "tolist"):
        value = (value.astype(str) if value.dtype.kind in "mM" else value).tolist()
    if isinstance(value, dict):
        return {key: _json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple | Ragged | Masked):
        return [_json_value(value[i]) for i in range(len(value))]
    if isinstance(value, bytes):
        return value.hex()
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
