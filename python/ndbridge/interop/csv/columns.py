"""Finds each column's type from all its cells, and then parses them."""

import warnings

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...arrays.dtypes import Array, decimal_digits, is_time
from ...arrays.nodes import Dense, List, Node, with_nulls
from ...arrays.nulls import spread
from ...arrow.from_spark import from_arrow
from ...errors import InvalidError
from ..codec import Options
from ..strings import Strings, flags, matches, parse_numbers
from .cells import Cells
from .dialect import Dialect
from .spellings import BOOLEAN, FORMULA, MISSING, NUMBER, THIN_SPACE

Examples = dict[int, tuple[int, str]]  # by column: the line and text of its first such cell


class Survey:
    """`observe` sees every chunk of cells, and `dtype` then decides. Counts are by column."""

    def __init__(self, width: int) -> None:
        counts = np.zeros((10, width), np.int64)
        self.cells, self.nulls, self._numbers, self._booleans, self._lists = counts[:5]
        self._integers, self._zero_padded, self._negative = counts[5:8]
        self._past_int64, self._past_uint64 = counts[8:]
        self._words: Examples = {}
        self._rounded: Examples = {}  # integers that are too long for float64

    def observe(self, chunk: Cells, dialect: Dialect, options: Options) -> None:
        cells, valid = _present(chunk.strings, dialect, options)
        places = np.flatnonzero(valid)

        def count(where: Array) -> Array:
            return np.bincount(where % chunk.width, minlength=chunk.width)

        def note(examples: Examples, where: Array) -> None:
            columns, firsts = np.unique(where % chunk.width, return_index=True)
            new = ~np.isin(columns, list(examples))
            for column, place in zip(columns[new].tolist(), where[firsts[new]], strict=True):
                text = chunk.strings[place].as_py().strip()
                examples[column] = chunk.lines[place // chunk.width], text

        is_number = matches(cells, NUMBER)
        self.cells += (present := count(places))
        self.nulls += len(chunk.lines) - present
        self._numbers += count(places[is_number])
        if not is_number.all():
            words, where = pc.filter(cells, ~is_number), places[~is_number]
            note(self._words, where)
            self._booleans += count(where[matches(words, BOOLEAN)])
            self._lists += count(where[matches(words, rf"{NUMBER}( +{NUMBER})+")])
        is_integer = matches(cells, r"[-+]?\d+") & ~flags(pc.equal(cells, "-0"))
        integers, where = pc.filter(cells, is_integer), places[is_integer]
        negative, digits = flags(pc.starts_with(integers, "-")), pc.ascii_ltrim(integers, "+-0")
        self._integers += count(where)
        self._zero_padded += count(where[matches(integers, r"0\d+")])
        self._negative += count(where[negative])
        if (is_long := _above(digits, 2**53)).any():
            note(self._rounded, where[is_long])
            past = np.where(negative, _above(digits, 2**63), _above(digits, 2**63 - 1))
            self._past_int64 += count(where[past])
            self._past_uint64 += count(where[_above(digits, 2**64 - 1)])

    def dtype(self, column: int, asked: str) -> str:
        """An element type, "text", or "list" for cells that hold several numbers."""
        cells, numbers, word = self.cells[column], self._numbers[column], self._words.get(column)
        if asked and (asked in ("text", "float32") or is_time(asked) or decimal_digits(asked)):
            return asked
        if cells and self._booleans[column] == cells:
            return "bool"
        if self._lists[column] and self._lists[column] + numbers == cells:
            return "list"
        if word and (asked or 2 * numbers >= cells):
            raise InvalidError(
                f"line {word[0]}: expected a number, found {word[1]!r:.60}; name a missing value "
                'in nulls=; else see decimal=, or give the column the type "text" in dtypes='
            )
        whole = cells and self._integers[column] == cells
        if word or (whole and self._zero_padded[column] and not asked):  # 007 is a code
            return "text"
        if whole and not self._past_int64[column]:
            return "int64"
        if whole and not self._negative[column] and not self._past_uint64[column]:
            return "uint64"
        if column in self._rounded and not asked:
            line, cell = self._rounded[column]
            raise InvalidError(
                f'line {line}: float64 would round {cell}; give a type in dtypes=, such as "text"'
            )
        return "float64"


def _above(digits: Strings, limit: int) -> Array:
    spare = pc.binary_length(digits).to_numpy() - len(str(limit))
    return np.asarray((spare > 0) | ((spare == 0) & flags(pc.greater(digits, str(limit)))))


def parse(chunk: Cells, dtype: str, dialect: Dialect, options: Options) -> Node:
    """All the cells as one column."""
    strings = chunk.strings
    if dtype == "text":
        if dialect.has_marked_formulas and flags(pc.starts_with(strings, "'")).any():
            if matches(strings, r"'[-=+@][^']*'").any():
                warnings.warn(
                    "a text in single quotes loses the first, which is taken for our mark on a "
                    "formula; escape_formulas=False keeps it",
                    stacklevel=2,
                )
            strings = pc.replace_substring_regex(strings, f"^'({FORMULA})", r"\1")
        named = pc.is_in(strings, pa.array(list(options.nulls), pa.string()))
        return from_arrow(pc.if_else(named, None, strings), None)
    cells, valid = _present(strings, dialect, options)
    node = _values(cells, np.repeat(chunk.lines, chunk.width)[valid], dtype)
    return node if valid.all() else with_nulls(spread(node, valid), valid)


def _present(strings: Strings, dialect: Dialect, options: Options) -> tuple[Strings, Array]:
    """The cells that are not missing, spelled as Arrow parses numbers."""
    cells = pc.utf8_trim_whitespace(strings)
    valid = ~flags(pc.is_in(cells, pa.array([None, *MISSING, *options.nulls])))
    cells = pc.filter(cells, valid)
    mark = dialect.decimal
    other = "," if mark == "." else "."
    if not pc.all(pc.string_is_ascii(cells)).as_py():
        cells = _ungrouped(pc.replace_substring(cells, "\u2212", "-"), THIN_SPACE, mark)
    if flags(pc.match_substring(cells, other)).any():
        cells = _ungrouped(cells, f"[{other}]", mark) if dialect.grouped else cells
        # Any other point among decimal commas becomes a look-alike, so that it fails to parse.
        cells = pc.replace_substring(cells, ".", "\u2024") if mark == "," else cells
    return pc.replace_substring(cells, ",", ".") if mark == "," else cells, valid


def _ungrouped(cells: Strings, separator: str, mark: str) -> Strings:
    grouped = matches(cells, rf"[-+]?[1-9]\d{{0,2}}({separator}\d{{3}})+([{mark}]\d*)?")
    if not grouped.any():
        return cells
    return pc.if_else(grouped, pc.replace_substring_regex(cells, separator, ""), cells)


def _values(cells: Strings, lines: Array, dtype: str) -> Node:
    if dtype == "list":
        words = pc.ascii_split_whitespace(cells)
        offsets = words.offsets.to_numpy().astype(np.int64)
        line_of_each = np.repeat(lines, np.diff(offsets))
        return List(offsets, _values(words.flatten(), line_of_each, "float64"))
    if is_time(dtype):
        try:
            return Dense(cells.to_numpy(zero_copy_only=False).astype(dtype).view(np.int64), dtype)
        except ValueError as error:
            raise InvalidError(f"from line {lines[0]}: expected ISO 8601 times: {error}") from None
    digits = decimal_digits(dtype)
    arrow_type = pa.decimal128(*digits) if digits else pa.from_numpy_dtype(dtype)
    return from_arrow(parse_numbers(cells, arrow_type, lines.__getitem__, dtype), None)
