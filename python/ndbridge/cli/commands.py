"""The commands of `ndbridge`. One that returns a number exits with it."""

import json
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import asdict
from datetime import timedelta
from decimal import Decimal
from itertools import zip_longest
from typing import Any

import click
from click import argument, option

from ..api.compare import compare
from ..api.converting import convert
from ..api.dataset import Dataset
from ..api.maintenance import compact, delete, drop_columns, restore, tag, untag
from ..api.opening import open as open_path
from ..arrays import loops
from ..arrays.concat import concat
from ..arrays.fields import path_of, type_at
from ..arrays.inference import empty
from ..arrays.nodes import Node
from ..arrays.to_python import to_items
from ..check.rows import show_row
from ..check.sides import Column, open_side
from ..check.tables import Table
from ..display import summary
from ..errors import DamagedError, Error, InvalidError, NotFoundError
from ..interop.checksums import has_checksums
from ..interop.codec import OPTION, Options, without_options
from ..interop.sources import open_dataset, read_content
from ..table.settings import DEFAULT_SHARD_BYTES
from ..table.vacuum import vacuum
from ..upkeep.local import on_threads
from ..upkeep.verify import verify as verify_rows
from ..version import __version__
from .output import show

json_flag = option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
single_writer_flag = option(
    "--single-writer", is_flag=True, help="Allow a store that cannot keep writers apart."
)


@click.group(no_args_is_help=False)
@click.version_option(f"{__version__} ({loops.describe()})", message="ndbridge %(version)s")
def app() -> None:
    """Inspect, check and convert ndbridge files and datasets."""


@app.command()
@argument("path")
@json_flag
def inspect(path: str, as_json: bool) -> None:
    """Show the columns, their types and sizes, and a dataset's versions."""
    if reader := open_dataset(path):
        found = summary.of_dataset(reader)
    else:
        with without_options():
            found = summary.of_file(path, read_content(path, None, Options(verify=False)))
    show(found, summary.tables(found), as_json)


@app.command()
@argument("path")
@option("--rows", "-n", type=click.IntRange(min=1), default=5, show_default=True)
@json_flag
def head(path: str, rows: int, as_json: bool) -> None:
    """Show the first rows."""
    with ExitStack() as stack:
        columns = {name: _head_of(column, rows) for name, column in open_side(path, stack).items()}
        cells = [[show_row(node, row) for row in range(node.rows)] for node in columns.values()]
        values = {name: to_items(node) for name, node in columns.items()} if as_json else None
        show(values, [Table(path, list(columns), list(zip_longest(*cells)))], as_json)


def _head_of(column: Column, rows: int) -> Node:
    taken = [empty(column.type)]
    for chunk in column.chunks():
        taken.append(chunk.slice(0, min(rows, chunk.rows)))
        if not (rows := rows - taken[-1].rows):
            break
    return concat(taken)


@app.command()
@argument("path")
@json_flag
def verify(path: str, as_json: bool) -> None:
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
    """Reads a whole file or dataset, and returns whether checksums vouch for its values."""
    reader = open_dataset(path)
    if reader is None:
        with without_options():
            for _ in read_content(path, None, Options()).parts:
                pass
        return has_checksums(path)
    try:
        verify_rows(reader, on_threads)
    except NotFoundError as lost_shard:
        raise DamagedError(str(lost_shard)) from None
    return True


@app.command("compare")
@argument("a")
@argument("b")
@option("--rtol", default=0.0, help="The relative tolerance.")
@option("--atol", default=0.0, help="The absolute tolerance.")
@option("--key", help="Match rows by this column, in any order.")
@json_flag
def compare_command(a: str, b: str, as_json: bool, **options: Any) -> int:
    """Compare two files or datasets, bit for bit unless there is a tolerance."""
    report = compare(a, b, **options)
    show({"ok": report.ok, **asdict(report)}, report._tables(), as_json)
    return 0 if report.ok else 1


def _by_column(parse: Callable[[str], Any]) -> Callable[..., dict[str, Any]]:
    """Makes the callback for a repeatable option of the form COLUMN=VALUE."""

    def callback(_context: object, _option: object, settings: tuple[str, ...]) -> dict[str, Any]:
        values = {}
        for setting in settings:
            name, equals, value = setting.rpartition("=")
            if not equals:
                raise InvalidError(f"expected COLUMN=VALUE, found {setting!r}")
            values[name] = parse(value)
        return values

    return callback


def _as_number(text: str) -> int | float | str:
    """Parses a number, or else gives the text itself."""
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return text


def _as_shape(text: str) -> list[int | float | str]:
    return list(map(_as_number, text.split(",")))


def _as_json(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        raise InvalidError(f"--fill-json takes COLUMN=JSON, found {text!r}") from None


@app.command("convert")
@argument("source")
@argument("destination")
@option("--format", help="The source's format.")
@option("--to", help="The destination's format, or dataset.")
@option(
    "--mode",
    default="error",
    show_default=True,
    help="error, overwrite, append, replace or ignore.",
)
@option("--column", "columns", multiple=True, help="Keep this column; repeatable.")
@option("--dtype", "dtypes", multiple=True, callback=_by_column(str), metavar="COLUMN=float32")
@option("--layout", "layouts", multiple=True, callback=_by_column(str), metavar="COLUMN=dense")
@option("--shape", "shapes", multiple=True, callback=_by_column(_as_shape), metavar="COLUMN=28,28")
@option("--fill", multiple=True, callback=_by_column(_as_number), metavar="COLUMN=0")
@option("--fill-json", multiple=True, callback=_by_column(_as_json), metavar="COLUMN=[1,2]")
@option("--compression", help="zstd or none, for a dataset or a file of ours.")
@option("--partition-by", multiple=True, help="A partition column; repeatable. '' for none.")
@option("--date-format", help="How CSV spells dates, such as %d/%m/%Y.")
@option("--delimiter")
@option("--decimal")
@option("--header/--no-header", default=None)
@option("--skip-rows", type=int)
@option("--blank-lines", help="skip or null.")
@option("--nulls", multiple=True, help="Text that means null; repeatable.")
@option("--encoding")
@option("--escape", help='What comes before a quote within quotes: " or \\.')
@option("--comments/--no-comments", default=None, help="Whether lines with # are comments.")
@option("--weights/--no-weights", default=None, help="Whether LibSVM starts with label:weight.")
@option("--escape-formulas/--no-escape-formulas", default=None)
@option("--index-base", type=int)
@option("--raw", is_flag=True, help="Read records as bytes.")
@json_flag
def convert_command(source: str, destination: str, as_json: bool, **options: Any) -> None:
    """Convert between ndbridge, npy, npz, IDX, CSV, LibSVM, TFRecord, RecordIO and Parquet."""
    options["columns"] = options["columns"] or None
    options["partition_by"] = [*filter(None, names)] if (names := options["partition_by"]) else None
    options["fill"] |= options.pop("fill_json")
    if options["delimiter"] == "\\t":  # a tab is hard to type in a shell
        options["delimiter"] = "\t"
    try:
        convert(source, destination, **options)
    except Error as error:
        flags = {o.name: "/".join(o.opts + o.secondary_opts) for o in convert_command.params}
        if named := [flags[name] for name in OPTION.findall(str(error)) if name in options]:
            error.args = (f"{error} (here: {', '.join(dict.fromkeys(named))})",)
        raise
    show({"destination": destination}, [Table(f"{destination} is ready")], as_json)


@app.command()
@argument("path")
@json_flag
def history(path: str, as_json: bool) -> None:
    """Show every version of a dataset."""
    commits = open_path(path).history
    show(commits, [summary.history_table(path, commits)], as_json)


@app.command("delete")
@argument("path")
@option(
    "--where",
    nargs=3,
    multiple=True,
    required=True,
    metavar="COLUMN OPERATOR VALUE",
    help="Repeatable, and all must hold. For 'in', VALUE is a JSON list; for 'is', null.",
)
@option("--keep-tagged", is_flag=True, help="Go ahead though a tagged version may hold a match.")
@single_writer_flag
@json_flag
def delete_command(
    path: str, where: list[tuple[str, str, str]], as_json: bool, **options: Any
) -> None:
    """Drop the rows that match."""
    before = open_path(path)

    def value_of(column: str, sign: str, text: str) -> Any:
        stored = type_at(table := before._reader.schema, path_of(column, table))
        is_text = stored.kind == "text" or stored.dtype.startswith("datetime")
        try:
            if stored.kind == "bytes" and not sign.startswith("is"):
                is_many = sign.endswith("in")
                return (
                    list(map(bytes.fromhex, json.loads(text))) if is_many else bytes.fromhex(text)
                )
            if is_text and not sign.endswith("in") and not sign.startswith("is"):
                return text
            is_exact = stored.dtype.startswith("decimal")
            return json.loads(text, parse_float=Decimal if is_exact else float)
        except (ValueError, TypeError):
            raise InvalidError(
                "--where takes a number, hex digits, true, false, null or a JSON list, found "
                f"{text!r}"
            ) from None

    filters = [(column, sign, value_of(column, sign, text)) for column, sign, text in where]
    _show_change(before, delete(path, filters=filters, **options), as_json)


@app.command("drop-columns")
@argument("path")
@argument("columns", nargs=-1, required=True)
@single_writer_flag
@json_flag
def drop_columns_command(path: str, columns: list[str], as_json: bool, **options: Any) -> None:
    """Remove columns."""
    _show_change(open_path(path), drop_columns(path, columns, **options), as_json)


@app.command("compact")
@argument("path")
@option("--shard-bytes", type=int, default=DEFAULT_SHARD_BYTES, show_default=True)
@option("--compression", help="zstd or none. By default it stays as it is.")
@single_writer_flag
@json_flag
def compact_command(path: str, as_json: bool, **options: Any) -> None:
    """Join small shards."""
    _show_change(open_path(path), compact(path, **options), as_json)


@app.command("tag")
@argument("path")
@argument("name")
@option("--version", help="A number or another tag. By default it is the current version.")
@single_writer_flag
@json_flag
def tag_command(path: str, name: str, version: str | None, as_json: bool, **options: Any) -> None:
    """Name a version, and keep it from vacuums."""
    chosen = None if version is None else _as_version(version)
    _show_tags(tag(path, name, chosen, **options), as_json)


@app.command("untag")
@argument("path")
@argument("name")
@single_writer_flag
@json_flag
def untag_command(path: str, name: str, as_json: bool, **options: Any) -> None:
    """Take a tag away."""
    _show_tags(untag(path, name, **options), as_json)


@app.command("restore")
@argument("path")
@argument("version")
@option("--undo-deletes", is_flag=True, help="Go ahead though erased rows come back.")
@single_writer_flag
@json_flag
def restore_command(path: str, version: str, as_json: bool, **options: Any) -> None:
    """Make an earlier version, given by its number or a tag, the current one."""
    _show_change(open_path(path), restore(path, _as_version(version), **options), as_json)


def _as_version(text: str) -> int | str:
    return int(text) if text.isdecimal() else text


def _show_tags(dataset: Dataset, as_json: bool) -> None:
    rows = list(map(list, dataset.tags.items()))
    show(dataset.tags, [Table(dataset.path, ["tag", "version"], rows)], as_json)


def _show_change(before: Dataset, after: Dataset, as_json: bool) -> None:
    states = {
        name: {"version": ds.version, "rows": len(ds), "shards": len(ds._origin.shards)}
        for name, ds in (("before", before), ("after", after))
    }
    rows = [[name, *state.values()] for name, state in states.items()]
    show(states, [Table(after.path, ["", "version", "rows", "shards"], rows)], as_json)


@app.command("vacuum")
@argument("path")
@option(
    "--grace-hours",
    type=click.FloatRange(0, 1e6),
    default=168,
    help="Keep what is younger.",
    show_default=True,
)
@option("--dry-run", is_flag=True, help="Only list.")
@json_flag
def vacuum_command(path: str, grace_hours: float, dry_run: bool, as_json: bool) -> None:
    """Delete the shards of superseded versions and of failed writes."""
    paths = vacuum(path, grace=timedelta(hours=grace_hours), dry_run=dry_run)
    title = f"{'Would delete' if dry_run else 'Deleted'} {len(paths)} file(s)"
    table = Table(title, ["file"], [[file] for file in paths])
    show({"dry_run": dry_run, "files": paths}, [table], as_json)
