"""Works out from a file's first lines how it is laid out. What is ambiguous is an error."""

import csv
import re
from collections import Counter
from dataclasses import dataclass

from ...errors import InvalidError
from ..codec import Options

NUMBER = r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|(?i:nan|inf|infinity))"
BOOLEAN = r"(?i:true|false)"
MISSING = ("", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None", "\\N")
COMMENT = r"\s*#(?:[\s#].*)?\s*"  # `#ff0000,1` is a row, unless it lacks a row's fields

_ANY_NUMBER = re.compile(rf"{NUMBER}|{BOOLEAN}|[-+]?[\d.,]*\d(?:[eE][-+]?\d+)?")
_DELIMITERS = ("\t", ";", "|", ",", " ")

Row = list[str]


@dataclass(frozen=True)
class Dialect:
    delimiter: str  # a space stands for any run of spaces and tabs
    decimal: str
    grouped: bool  # whether the other mark may group thousands
    first_line: int  # of the data
    names: list[str]
    has_header: bool


def sniff(lines: list[str], options: Options) -> Dialect:
    skipped = options.skip_rows or 0
    delimiter = options.delimiter
    if declared := re.fullmatch(r'"?sep=(.)"?\s*', lines[0] if lines else ""):  # Excel's
        delimiter, skipped = delimiter or declared[1], max(skipped, 1)
    lines = [""] * skipped + lines[skipped:]
    delimiter = delimiter or _delimiter(lines)
    records = _records(lines, delimiter)
    if not records:
        raise InvalidError("it has no rows")
    if options.skip_rows is None:
        records = _below_title(records, options)
    rows = [row for _, _, row in records]
    has_header = options.header
    if has_header is None:
        has_header = _has_header(rows, records[0][0], options)
    names = [
        name or f"c{i}" for i, name in enumerate(rows[0] if has_header else [""] * len(rows[0]))
    ]
    decimal, grouped = _decimal_mark(records[has_header:], delimiter, options)
    first_line = records[0][1] + 1 if has_header else records[0][0]
    return Dialect(delimiter, decimal, grouped, first_line, names, has_header)


def _records(lines: list[str], delimiter: str) -> list[tuple[int, int, Row]]:
    """The first line, last line and cells of each record that is not blank or a comment."""
    kept = ["" if re.fullmatch(COMMENT, line) or not line.strip() else line for line in lines]
    if delimiter == " ":
        kept = [line.replace("\t", " ").strip() for line in kept]
    reader = csv.reader(kept, delimiter=delimiter, skipinitialspace=True)
    records, first = [], 1
    try:
        for row in reader:
            records.append((first, reader.line_num, [cell.strip() for cell in row]))
            first = reader.line_num + 1
    except csv.Error as error:
        if not records:
            raise InvalidError(f"line {first}: {error}") from None
    records = [record for record in records if record[2]]
    width = _usual_width(records)
    return [r for r in records if len(r[2]) == width or not lines[r[0] - 1].startswith("#")]


def _usual_width(records: list[tuple[int, int, Row]]) -> int:
    counts = Counter(len(row) for _, _, row in reversed(records) if not row[0].startswith("#"))
    return counts.most_common(1)[0][0] if counts else len(records[0][2]) if records else 0


def _is_number(cell: str) -> bool:
    return _ANY_NUMBER.fullmatch(cell) is not None


def _delimiter(lines: list[str]) -> str:
    """The one that gives the most rows the same number of cells."""
    fitting: dict[str, list[Row]] = {}
    for delimiter in _DELIMITERS:
        records = _records(lines, delimiter)
        width = _usual_width(records)
        rows = [row for _, _, row in records if len(row) == width]
        # Spaces also stand between words, and after other delimiters.
        if width > 1 and (
            delimiter != " "
            or (
                any(map(_is_number, rows[-1]))
                and not any(re.search(r"[,;|]$|;", c) for c in rows[-1])
            )
        ):
            fitting[delimiter] = rows
    best = max(fitting, key=lambda delimiter: len(fitting[delimiter]), default=",")
    if best == "," and " " in fitting:
        last = fitting[" "][-1]
        if all(re.fullmatch(r"[-+]?\d+(,\d+)?", cell) for cell in last):
            raise InvalidError(
                f"{' '.join(last)!r:.60} may be split at commas or at spaces; give delimiter="
            )
        if len(fitting[" "]) == len(fitting[","]) and all(
            re.fullmatch(NUMBER, cell) for cell in last
        ):
            return " "
    return best


def _below_title(
    records: list[tuple[int, int, Row]], options: Options
) -> list[tuple[int, int, Row]]:
    width = _usual_width(records)

    def is_title(number: int) -> bool:
        row, below = records[number][2], [r[2] for r in records[number + 1 : number + 6]]
        if len(row) != width:
            return True
        # A spreadsheet pads a title with empty cells, so it is known by the header under it.
        filled = sum(map(bool, row))
        header_follows = any(
            len(r) == width and sum(map(bool, r)) > filled and not any(map(_is_number, r))
            for r in below
        )
        numbers_follow = any(map(_is_number, records[-1][2]))
        return (
            header_follows
            and numbers_follow
            and not any(map(_is_number, row))
            and (width > 1 and filled <= max(1, width // 2))
        )

    start = next(number for number in range(len(records)) if not is_title(number))
    if start:
        line, _, above = records[start - 1]
        first = records[start][2]
        over_data = any(map(_is_number, first)) and records[start][0] == line + 1
        decimal_commas = width == 2 and all(re.fullmatch(r"-?\d+", cell) for cell in first)
        if any(all(map(_is_number, r[2])) for r in records[:start]) or (
            over_data and (len(above) > 1 or decimal_commas)
        ):
            raise InvalidError(
                f"line {line} has {len(above)} cell(s), and the rows below have {width}; "
                "give skip_rows= if it is a title, or else delimiter="
            )
    return records[start:]


def _has_header(rows: list[Row], line: int, options: Options) -> bool:
    first, missing = rows[0], {*MISSING, *options.nulls}
    columns = [
        [row[i] for row in rows[1:] if len(row) == len(first) and row[i] not in missing]
        for i in range(len(first))
    ]
    above_numbers = {
        _is_number(name)
        for name, cells in zip(first, columns, strict=True)
        if name not in missing
        and (2 * sum(map(_is_number, cells)) > len(cells) or _is_number(name))
    }
    numbered = len(first) > 2 and [c for c in first if c] == list(
        map(str, range(sum(map(bool, first))))
    )
    if numbered and any("." in cell for cells in columns for cell in cells):
        above_numbers.add(False)  # pandas names unnamed columns 0, 1, 2, ...
    if len(above_numbers) != 1 and not all(cell in missing for cell in first):
        raise InvalidError(f"line {line} may be a header or data: {first[:6]}; give header=")
    return above_numbers == {False}


def _decimal_mark(
    records: list[tuple[int, int, Row]], delimiter: str, options: Options
) -> tuple[str, bool]:
    if options.decimal:
        return options.decimal, True
    sure: dict[str, tuple[int, str]] = {}
    unsure: dict[str, tuple[int, str]] = {}
    for line, _, row in records:
        for cell in row:
            for mark, other in (".,", ",."):
                if re.fullmatch(rf"[-+]?[1-9]\d{{0,2}}[{mark}]\d{{3}}", cell):
                    unsure.setdefault(mark, (line, cell))
                elif re.fullmatch(
                    rf"[-+]?(\d*|\d{{1,3}}([{other}]\d{{3}})+)[{mark}]\d+([eE][-+]?\d+)?", cell
                ):
                    sure.setdefault(mark, (line, cell))
    if len(sure) == 1:
        return next(iter(sure)), True
    # A point is taken at its word, except where semicolons suggest a decimal comma.
    doubtful = sure.get(",") or unsure.get(",") or (unsure.get(".") if delimiter == ";" else None)
    if doubtful:
        line, cell = doubtful
        raise InvalidError(
            f'line {line}: the decimal mark in {cell!r} is unclear; give decimal="." or ","'
        )
    return ".", False
