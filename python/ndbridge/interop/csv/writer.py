"""Writes CSV: a header if there are names, text in quotes, and a null as an empty cell."""

import math
from itertools import chain
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from ...arrays.dtypes import NUMERIC, is_time
from ...arrays.nodes import Dense, Dict, List, Node, Sparse, Struct, Text, split_nulls
from ...arrays.runs import even_offsets
from ...arrays.to_python import to_python
from ...errors import InvalidError, UnsupportedError, about
from ..codec import Content, Options
from ..strings import Strings, format_numbers, join_all, join_runs, write_lines
from .patterns import FORMULA


def write(stream: BinaryIO, content: Content, options: Options) -> None:
    parts = iter(content.parts)
    first = next(parts)
    header = isinstance(first, Struct | Dict) if options.header is None else options.header
    delimiter = options.delimiter or ","
    for number, table in enumerate(Content(chain([first], parts)).tables()):
        columns = []
        for name, node in table.fields.items():
            with about(f"column {name!r}"):
                if isinstance(split_nulls(node)[0], List) and (header or len(table.fields) > 1):
                    raise UnsupportedError("a list has no fixed columns; see shapes= and layouts=")
                columns.append(_format_column(node, delimiter, options))
        if header and not number:
            names = [cell for item in table.fields.items() for cell in _header_names(*item)]
            quoted = _quote(pa.array(names, pa.string()), options)
            write_lines(stream, pa.array([join_all(quoted, delimiter).as_py()]))
        lines = pc.binary_join_element_wise(*columns, delimiter)
        # Readers skip a blank line, and delimiters alone unless our header tells them not to.
        is_bare = pc.equal(
            lines if header or options.exact else pc.ascii_ltrim(lines, delimiter), ""
        )
        write_lines(
            stream, pc.if_else(is_bare, pc.binary_join_element_wise('""', lines, ""), lines)
        )


def _header_names(name: str, node: Node) -> list[str]:
    inner, _ = split_nulls(node)
    if isinstance(inner, Dense) and inner.values.ndim > 1:
        return [f"{name}[{i}]" for i in range(math.prod(inner.values.shape[1:]))]
    return [name]


def _format_column(node: Node, delimiter: str, options: Options) -> Strings:
    """Formats a column as one string for each row, with a vector's cells joined."""
    node, valid = split_nulls(node)
    width = 1
    match node:
        case List():
            cells = join_runs(
                node.offsets, _format_column(node.item, delimiter, options), delimiter
            )
        case Dense():
            width = math.prod(node.values.shape[1:])
            if not width or (node.values.ndim > 2 and options.header is not False):
                raise UnsupportedError(
                    f"CSV would lose the shape {node.values.shape[1:]}; flatten it with shapes="
                )
            cells = join_runs(even_offsets(node.rows, width), _format_elements(node), delimiter)
        case Text(kind="text"):
            try:
                cells = _quote(pa.array(to_python(node), pa.string()), options)
            except UnicodeEncodeError:
                raise InvalidError("a text is not UTF-8") from None
        case Sparse():
            raise UnsupportedError('CSV is dense; if you want that, give the layout "dense"')
        case _:
            raise UnsupportedError(
                "CSV holds numbers, times and text; leave this out with columns="
            )
    return cells if valid is None else pc.if_else(valid, cells, delimiter * (width - 1))


def _format_elements(node: Dense) -> Strings:
    flat = Dense(node.values.reshape(-1), node.dtype)
    if node.dtype in NUMERIC:
        return format_numbers(flat.values, node.dtype)
    if is_time(node.dtype) and node.dtype.startswith("timedelta"):
        raise UnsupportedError("CSV would lose the unit of a timedelta; cast it to int64")
    return pa.array(to_python(flat).astype(str), pa.string())


def _quote(strings: Strings, options: Options) -> Strings:
    if options.escape_formulas is not False:  # our reader takes the mark off again
        strings = pc.replace_substring_regex(strings, f"^({FORMULA})", r"'\1")
    return pc.binary_join_element_wise('"', pc.replace_substring(strings, '"', '""'), '"', "")
