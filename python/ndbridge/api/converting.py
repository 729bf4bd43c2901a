"""Converts between our files and datasets, and other formats."""

import gzip
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import replace
from itertools import chain
from typing import Any, BinaryIO

from ..arrays.fill import fill_nulls
from ..arrays.inference import merge, type_of
from ..arrays.nodes import Dict, Node, Struct
from ..arrays.options import Conversion, by_column, check_choice, check_columns, column_names
from ..arrays.types import UNKNOWN
from ..arrays.untyped_columns import is_open
from ..errors import ExistsError, InvalidError, about
from ..format.encode import check_compression
from ..format.extensions import check_extension
from ..format.files import PathLike, checked_path, local_path
from ..interop import partitioned, registry
from ..interop.codec import Content, Options, as_table
from ..interop.sources import read_content, read_dataset
from ..runtime.disk import replacing
from ..stores.locate import open_store, options_by_side
from ..stores.store import Store
from ..table.commit import Commit
from ..table.ingest import fit_index, kept_index, write_tables
from ..table.partitions import can_partition
from ..table.settings import MODES, WriteSettings
from ..table.versions import current_manifest
from ..table.writer import Job, Written
from .dataset import Dataset


def convert(
    source: PathLike | Dataset,
    destination: PathLike,
    *,
    format: str | None = None,
    to: str | None = None,
    mode: str = "error",
    columns: Iterable[str] | None = None,
    dtypes: Mapping[str, Any] | None = None,
    layouts: Mapping[str, str] | None = None,
    shapes: Mapping[str, Any] | None = None,
    fill: Mapping[str, Any] | None = None,
    storage_options: Mapping[str, Any] | None = None,
    compression: str | None = None,
    partition_by: Iterable[str] | None = None,
    **options: Any,
) -> None:
    """Copies a dataset, a file or a folder of parts into [another format](formats.md).

    If the destination cannot hold a value, that is an error, unless an option asks for the change.

    Args:
        source: A local or remote path, whose magic number or extension gives its format. Or a
            `Dataset`, such as one day or a tagged version, with its view options.
        destination: Its format is found from its extension. One with no extension is a dataset.
        format: The format of the source, where it cannot be found.
        to: The format of the destination.
        mode: As for `write`.
        columns: The columns to keep. The others may be of any type.
        dtypes: As for `write`. For CSV it also takes `"text"`, and time and decimal types.
        layouts: As for `write`.
        shapes: As for `write`.
        fill: As for `open`.
        storage_options: As for `open`.
        compression: `"zstd"` compresses a dataset or a file of ours. Any other format refuses it.
        partition_by: The partition columns of a dataset, or of a folder of `key=value` folders. A
            new dataset, and Parquet under a name with no extension, [keep those of the
            source](formats.md#partitions) by default.
        **options: Those below. One that the source's format has no use for is refused.

    Other Args:
        delimiter (str): The character between the cells of CSV. A space stands for any run of
            spaces and tabs.
        decimal (str): The decimal mark, `"."` or `","`.
        header (bool): Whether the first row holds the names. With True, they may be in a comment
            above the data, as `np.savetxt` writes them.
        escape (str): What comes before a quote within quotes: another quote, or a backslash.
        comments (bool): Whether a line that starts with `#` is a comment, and not a row.
        encoding (str): One of Python's encodings, such as `"cp1252"`. A byte-order mark wins.
        skip_rows (int): The number of lines above the table.
        blank_lines (str): `"skip"` drops every row of only delimiters, and `"null"` keeps them all.
            In a file of one column, this is about blank lines.
        nulls (list[str]): More words that mean a missing value.
        escape_formulas (bool): With False, text that a spreadsheet would run as a formula is
            written with no `'` in front, and reading removes none.
        date_format (str): How dates are spelled, as for `strptime`, such as `"%d/%m/%Y"`.
        index_base (int): Whether the indices of a LibSVM source start at 0 or at 1, the default.
        weights (bool): With True, a LibSVM row starts with `label:weight`, which gives the column
            `weight`, and a row with no weight gets 1. With False, such a pair is the first entry of
            a row that has no label.
        raw (bool): With True, TFRecord and RecordIO records are read as bytes.

    Raises:
        StoreError: The source is missing, or the destination is there already.
        DamagedError: The source breaks the rules of its format.
        Error: A value would be lost, or the source could be read in two ways. The message names the
            option that settles it.

    Example:
        ```python
        nb.convert("visits", "visits.libsvm", columns=["features", "label"])
        ```
    """
    check_choice("mode", mode, MODES)
    as_text = {
        name for name, dtype in by_column("dtypes", dtypes).items() if dtype in ("text", str)
    }
    conversion = Conversion.parse(
        {n: d for n, d in (dtypes or {}).items() if n not in as_text}, layouts, shapes
    )
    parsed = Options.parse(
        **options,
        dtypes=conversion.dtypes | dict.fromkeys(as_text, "text"),
        shapes=conversion.shapes,
    )
    target = checked_path(destination)
    if isinstance(source, Dataset) and format not in (None, "dataset"):
        raise InvalidError("format= has no effect on a Dataset; leave it out")
    place = "." if isinstance(source, Dataset) else source
    source_options, target_options = options_by_side(storage_options, place, target)
    target_format = _destination_format(target, to)
    check_compression(compression)
    if compression and target_format and target_format.name != "safetensors":
        raise InvalidError(
            f"compression= is for datasets and our own files, not {target_format.name}"
        )
    kind = target_format.name if target_format else "dataset"
    parsed = replace(parsed, keep_layout=kind in ("dataset", "parquet"), to_csv=kind == "csv")
    names, fillers = None if columns is None else column_names(columns), by_column("fill", fill)
    keys = None if partition_by is None else tuple(column_names(partition_by))
    named = *(names or ()), *fillers, *conversion.dtypes, *conversion.layouts, *conversion.shapes
    parsed = replace(parsed, columns=None if names is None else named, index=named)

    def read(options: Options) -> Content:
        if isinstance(source, Dataset):
            content = read_dataset(source._reader, source._view, options)
        else:
            content = read_content(source, format, options, source_options)
        parts = (_convert_columns(part, names, fillers, conversion) for part in content.parts)
        return _with_usable_partitions(replace(content, parts=_check_same_type(parts)))

    if target_format is None:
        # Appends inherit the conversion. To apply it again changes nothing.
        asked = conversion.only(names) if names is not None else conversion
        settings = WriteSettings(mode, asked, compression=compression, partition_by=keys)
        _to_dataset(open_store(target, target_options), settings, read, parsed)
    elif _may_write(local_path(target), mode):
        content, is_bare = read(parsed), kind == "parquet" and not registry.by_extension(target)
        # Options on how the source is laid out must not shape the destination.
        writing = Options(
            delimiter="\t" if target.lower().removesuffix(".gz").endswith(".tsv") else None,
            escape_formulas=parsed.escape_formulas,
            compression=compression or "none",
            index=named,
            keep_layout=parsed.keep_layout,
        )
        if keys := content.partition_by if keys is None and is_bare else keys:
            partitioned.write(target, target_format, content, keys, writing)
            return
        with replacing(target) as file, _gzip_if_named(file, target) as stream:
            target_format.codec().write(stream, content, writing)


def _to_dataset(
    store: Store, settings: WriteSettings, read: Callable[[Options], Content], options: Options
) -> None:
    early, stamps = None, list[str]()
    if settings.partition_by is None and current_manifest(store) is None:
        early = read(options)
        settings = replace(settings, partition_by=early.partition_by or None)

    def write(job: Job) -> Written:
        columns = job.expected.fields.items()
        texts = {name: "text" for name, own in columns if own.kind == "text" and not is_open(own)}
        index, dtypes = (*options.index, *kept_index(job)), {**texts, **options.dtypes}
        content = early or read(replace(options, index=index, dtypes=dtypes))
        stamps.extend(content.stamps)
        tables = (fit_index(table, content.index, job) for table in content.tables())
        return write_tables(job, tables, content.spark_fields, content.copied)

    Commit(store, settings).run(write, lambda: stamps)


def _destination_format(path: str, name: str | None) -> registry.Format | None:
    """Gives the format to write, or None for a dataset."""
    if name == "dataset":
        return None
    known = registry.by_name(name) if name else registry.by_extension(path)
    like_a_file = os.path.splitext(path)[1] and "://" not in path and not os.path.isdir(path)
    if known is None and like_a_file:
        raise InvalidError(f'the extension of {path} names no format; give to=, such as "dataset"')
    if known and not hasattr(known.codec(), "write"):
        raise InvalidError(f"{known.name} can only be read")
    if known:
        check_extension(path, known.name)
    return known


def _with_usable_partitions(content: Content) -> Content:
    """Keeps those of the source's partition columns that are still there, in a type for one."""
    if not content.partition_by:
        return content
    parts = iter(content.parts)
    types = type_of(as_table(first := next(parts))).fields
    names = tuple(n for n in content.partition_by if n in types and can_partition(types[n]))
    return replace(content, parts=chain([first], parts), partition_by=names)


def _may_write(path: str, mode: str) -> bool:
    if mode in ("append", "replace"):
        raise InvalidError("only a dataset can be appended to, or have its partitions replaced")
    if os.path.exists(path) and mode == "error":
        raise ExistsError(f'{path} exists already; use the mode "overwrite" or "ignore"')
    return mode == "overwrite" or not os.path.exists(path)


def _gzip_if_named(file: BinaryIO, path: str) -> Any:
    if not path.lower().endswith(".gz"):
        return nullcontext(file)
    return gzip.GzipFile(filename="", mode="wb", compresslevel=6, fileobj=file, mtime=0)


def _convert_columns(
    part: Node, names: list[str] | None, fill: dict[str, Any], conversion: Conversion
) -> Node:
    fields = part.fields if isinstance(part, Struct | Dict) else {"features": part}
    check_columns(
        [*(names or []), *fill, *conversion.dtypes, *conversion.layouts, *conversion.shapes], fields
    )
    kept = {}
    for name in fields if names is None else names:
        with about(f"column {name!r}"):
            node = fill_nulls(fields[name], fill[name]) if name in fill else fields[name]
            kept[name] = conversion.apply_to(name, node)
    return replace(part, fields=kept) if isinstance(part, Struct | Dict) else kept["features"]


def _check_same_type(parts: Iterator[Node]) -> Iterator[Node]:
    """Passes the parts on, and raises if one's type does not go with those before it."""
    first = next(parts)
    yield first
    expected = UNKNOWN
    for part in parts:
        expected = merge(expected or type_of(first), type_of(part))
        yield part
