"""The commands."""

import json
from contextlib import ExitStack, suppress
from dataclasses import asdict
from datetime import timedelta
from itertools import zip_longest
from typing import Annotated, Any

import typer
from typer import Option

from ..api.compare import compare
from ..arrays.concat import concat
from ..arrays.nodes import Node
from ..arrays.to_python import to_items
from ..arrays.types import empty
from ..check.rows import show_row
from ..check.sides import Column, open_side
from ..check.tables import Table
from ..dataset.vacuum import vacuum
from ..errors import DamagedError, InvalidError, NotFoundError
from ..interop.checksums import has_checksums
from ..interop.codec import Options
from ..interop.convert import convert, open_dataset, read_content
from ..version import __version__
from .inspection import show_summary
from .output import show

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)

AsJson = Annotated[bool, Option("--json", help="Print JSON, for scripts.")]
Text = Annotated[str | None, Option()]


def _print_version(asked: bool) -> None:
    if asked:
        print(f"ndbridge {__version__}")
        raise typer.Exit


@app.callback()
def _common(
    version: Annotated[bool, Option("--version", callback=_print_version, is_eager=True)] = False,
) -> None:
    """Inspect, check and convert ndbridge files and datasets."""


@app.command()
def inspect(path: str, as_json: AsJson = False) -> None:
    """Show the columns, their types and sizes, and a dataset's versions."""
    show_summary(path, as_json)


@app.command()
def head(
    path: str, rows: Annotated[int, Option("--rows", "-n", min=1)] = 5, as_json: AsJson = False
) -> None:
    """Show the first rows."""
    with ExitStack() as stack:
        columns = {name: _first(column, rows) for name, column in open_side(path, stack).items()}
        cells = [[show_row(node, row) for row in range(node.rows)] for node in columns.values()]
        values = {name: to_items(node) for name, node in columns.items()} if as_json else None
        show(values, [Table(path, list(columns), list(zip_longest(*cells)))], as_json)


def _first(column: Column, rows: int) -> Node:
    taken = [empty(column.type)]
    for chunk in column.chunks():
        taken.append(chunk.slice(0, min(rows, chunk.rows)))
        if not (rows := rows - taken[-1].rows):
            break
    return concat(taken)


@app.command()
def verify(path: str, as_json: AsJson = False) -> None:
    """Read every byte, and check every checksum."""
    try:
        checksums = _read_all(path)
    except DamagedError as error:
        if as_json:
            show({"ok": False, "error": str(error)}, [], as_json)
        raise
    unsure = "is well formed, but has no checksums that ndbridge checks: values may have changed"
    title = f"{path} {'is intact' if checksums else unsure}"
    show({"ok": True, "checksums": checksums}, [Table(title)], as_json)


def _read_all(path: str) -> bool:
    """Returns whether checksums vouch for the values."""
    reader = open_dataset(path)
    if reader is None:
        for _ in read_content(path, None, Options()).parts:
            pass
        return has_checksums(path)
    try:
        reader.check()
    except NotFoundError as lost_shard:
        raise DamagedError(str(lost_shard)) from None
    return True


@app.command("compare")
def compare_command(
    a: str, b: str, rtol: float = 0, atol: float = 0, as_json: AsJson = False
) -> int:
    """Compare two files or datasets, bit for bit unless there is a tolerance."""
    report = compare(a, b, rtol=rtol, atol=atol)
    show({"ok": report.ok, **asdict(report)}, report._tables(), as_json)
    return 0 if report.ok else 1


@app.command("convert")
def convert_command(
    source: str,
    destination: str,
    format: Annotated[str | None, Option(help="The source's format.")] = None,
    to: Annotated[str | None, Option(help="The destination's format, or dataset.")] = None,
    mode: Annotated[str, Option(help="error, overwrite, append or ignore.")] = "error",
    column: Annotated[list[str] | None, Option(help="Keep this column; repeatable.")] = None,
    dtype: Annotated[list[str] | None, Option(metavar="COLUMN=float32")] = None,
    layout: Annotated[list[str] | None, Option(metavar="COLUMN=dense")] = None,
    shape: Annotated[list[str] | None, Option(metavar="COLUMN=28,28")] = None,
    fill: Annotated[list[str] | None, Option(metavar="COLUMN=0")] = None,
    fill_json: Annotated[list[str] | None, Option(metavar="COLUMN=[1,2]")] = None,
    delimiter: Text = None,
    decimal: Text = None,
    header: bool | None = None,
    skip_rows: int | None = None,
    blank_lines: Annotated[str | None, Option(help="skip or null.")] = None,
    nulls: Annotated[list[str] | None, Option(help="Text that means null; repeatable.")] = None,
    encoding: Text = None,
    escape_formulas: bool = True,
    index_base: int | None = None,
    raw: Annotated[bool, Option("--raw", help="Read records as bytes.")] = False,
    as_json: AsJson = False,
) -> None:
    """Convert between ndbridge, npy, npz, IDX, CSV, LibSVM, TFRecord, RecordIO and Parquet."""
    convert(
        source,
        destination,
        format=format,
        to=to,
        mode=mode,
        columns=column,
        dtypes=_by_column(dtype),
        layouts=_by_column(layout),
        shapes={
            name: list(map(_number, axes.split(","))) for name, axes in _by_column(shape).items()
        },
        fill={name: _number(value) for name, value in _by_column(fill).items()}
        | {name: _json(value) for name, value in _by_column(fill_json).items()},
        delimiter="\t" if delimiter == "\\t" else delimiter,
        decimal=decimal,
        header=header,
        skip_rows=skip_rows,
        blank_lines=blank_lines,
        nulls=nulls or (),
        encoding=encoding,
        escape_formulas=escape_formulas,
        index_base=index_base,
        raw=raw,
    )
    show({"destination": destination}, [Table(f"{destination} is ready")], as_json)


def _by_column(settings: list[str] | None) -> dict[str, str]:
    for setting in settings or ():
        if "=" not in setting:
            raise InvalidError(f"expected COLUMN=VALUE, found {setting!r}")
    return dict(setting.rpartition("=")[::2] for setting in settings or ())


def _number(text: str) -> int | float | str:
    """The text itself, if it is no number."""
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return text


def _json(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        raise InvalidError(f"--fill-json takes COLUMN=JSON, found {text!r}") from None


@app.command("vacuum")
def vacuum_command(
    path: str,
    grace_hours: Annotated[float, Option(min=0, max=1e6, help="Keep what is younger.")] = 168,
    dry_run: Annotated[bool, Option("--dry-run", help="Only list.")] = False,
    as_json: AsJson = False,
) -> None:
    """Delete the shards of superseded versions and of failed writes."""
    paths = vacuum(path, grace=timedelta(hours=grace_hours), dry_run=dry_run)
    title = f"{'Would delete' if dry_run else 'Deleted'} {len(paths)} file(s)"
    table = Table(title, ["file"], [[file] for file in paths])
    show({"dry_run": dry_run, "files": paths}, [table], as_json)
