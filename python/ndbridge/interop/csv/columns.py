"""Finds each column's type from all its cells, and then parses them."""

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
from .dialect import BOOLEAN, MISSING, NUMBER, Dialect

FORMULA = r"'*[-=+@\t\r]"  # the start of text that a spreadsheet would run


class Column:
    """`observe` sees every chunk of cells, `dtype` then decides, and `parse` converts."""

    def __init__(self, dialect: Dialect, options: Options, asked: str | None) -> None:
        self._dialect, self._options, self._asked = dialect, options, asked
        self.cells = self.nulls = self._numbers = self._booleans = self._integers = self._lists = 0
        self._first_word: tuple[int, str] | None = None  # the line and text of a non-number
        self._first_rounded: tuple[int, str] | None = None  # an integer too long for float64
        self._zero_padded = self._negative = False
        self._largest = 0

    def observe(self, strings: Strings, lines: Array) -> None:
        cells, valid = self._present(strings)
        lines, is_number = lines[valid], matches(cells, NUMBER)
        self.cells += len(cells)
        self.nulls += len(strings) - len(cells)
        self._numbers += int(is_number.sum())
        if not is_number.all():
            at = int(is_number.argmin())
            self._first_word = self._first_word or (lines[at], cells[at].as_py())
            self._booleans += int(matches(cells, BOOLEAN).sum())
            self._lists += int(matches(cells, rf"{NUMBER}( +{NUMBER})+").sum())
        is_integer = matches(cells, r"[-+]?\d+") & ~flags(pc.equal(cells, "-0"))
        if is_integer.any():
            integers, lines = pc.filter(cells, is_integer), lines[is_integer]
            self._integers += len(integers)
            self._zero_padded |= bool(matches(integers, r"0\d+").any())
            self._negative |= bool(flags(pc.starts_with(integers, "-")).any())
            long = pc.binary_length(integers).to_numpy() > 15
            values = np.abs(np.array(list(map(int, pc.filter(integers, long).to_pylist())), object))
            self._largest = max(self._largest, values.max(initial=0))
            if not self._first_rounded and (rounded := (values > 2**53).astype(bool)).any():
                self._first_rounded = lines[long][rounded][0], str(values[rounded][0])

    def dtype(self) -> str:
        """An element type, "text", or "list" for cells that hold several numbers."""
        asked = self._asked or ""
        if asked in ("text", "float32") or is_time(asked) or decimal_digits(asked):
            return asked
        if self.cells and self._booleans == self.cells:
            return "bool"
        if self._lists and self._lists + self._numbers == self.cells:
            return "list"
        if self._first_word and (self._asked or 2 * self._numbers >= self.cells):
            line, cell = self._first_word
            raise InvalidError(
                f"line {line}: expected a number, found {cell!r:.60}; if that is a missing value, "
                'name it in nulls=; else see decimal=, or give the column the dtype "text"'
            )
        whole = self.cells and self._integers == self.cells
        if self._first_word or (whole and self._zero_padded and not self._asked):  # 007 is a code
            return "text"
        if whole and self._largest < (2**63 + 1 if self._negative else 2**64):
            return "int64" if self._negative or self._largest < 2**63 else "uint64"
        if self._first_rounded and not self._asked:
            line, cell = self._first_rounded
            raise InvalidError(
                f'line {line}: float64 would round {cell}; give a dtype, such as "text"'
            )
        return "float64"

    def parse(self, strings: Strings, lines: Array, dtype: str) -> Node:
        if dtype == "text":
            if self._options.escape_formulas:
                strings = pc.replace_substring_regex(strings, f"^'({FORMULA})", r"\1")
            named = pc.is_in(strings, pa.array(list(self._options.nulls), pa.string()))
            return from_arrow(pc.if_else(named, None, strings), None)
        cells, valid = self._present(strings)
        node = _values(cells, lines[valid], dtype)
        return node if valid.all() else with_nulls(spread(node, valid), valid)

    def _present(self, strings: Strings) -> tuple[Strings, Array]:
        """The cells that are not missing, spelled as Arrow parses numbers."""
        cells = pc.utf8_trim_whitespace(strings)
        missing = pa.array([None, *MISSING, *self._options.nulls])
        valid = ~flags(pc.is_in(cells, missing))
        cells = pc.filter(cells, valid)
        mark = self._dialect.decimal
        other = "," if mark == "." else "."
        if flags(pc.match_substring(cells, other)).any():
            thousands = rf"[-+]?[1-9]\d{{0,2}}([{other}]\d{{3}})+([{mark}]\d*)?"
            grouped = matches(cells, thousands) & self._dialect.grouped
            cells = pc.if_else(grouped, pc.replace_substring(cells, other, ""), cells)
            # Any other point among decimal commas becomes a look-alike, so that it fails to parse.
            if mark == ",":
                cells = pc.replace_substring(cells, ".", "\u2024")
        cells = pc.replace_substring(cells, ",", ".") if mark == "," else cells
        return pc.replace_substring(cells, "\u2212", "-"), valid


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
