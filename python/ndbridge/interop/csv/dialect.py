"""Chooses a file's delimiter, header and decimal mark from its first lines."""

import re
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice

import pyarrow as pa

from ...errors import InvalidError
from ..codec import Input, Options
from ..strings import MAX_LINE, Strings, matches, read_lines
from .headers import Row, drop_titles, has_header, header_votes, usual_width
from .patterns import COMMENTS, FORMULA, MISSING, NUMBER, QUOTED, THIN_SPACE, is_number, separators
from .records import double_quotes, find_escape, split_records

MAX_COLUMNS = 1 << 21
_SAMPLE_LINES, _SAMPLE_BYTES = 200, 1 << 18
_OUR_CELL = rf"(?:{QUOTED}|[-\d][-+.:\w]*|nan|inf|NaT|true|false)?"  # we quote all but these


@dataclass(frozen=True)
class Dialect:
    """How one file is laid out."""

    options: Options  # with the choices filled in, and `skip_rows` up to the first row of data
    names: list[str]
    is_padded: bool  # whether blanks follow the delimiters
    starts_with_numbers: bool  # whether the first column holds numbers, so no row starts with #
    is_from_program: bool  # if so, it has no titles, comments or filler rows


def find_dialect(source: Input, options: Options) -> Dialect | None:
    """Fills in the options that were not given. Gives None for a file with no rows."""
    from_spark = bool(re.search(r"/part-\d+-(tid-|[0-9a-f]{8}-)[^/]*$", source.name))
    from_program = options.exact or from_spark or bool(re.search(r"/\d+\.part$", source.name))
    if from_program and options.comments is None:
        options = replace(options, comments=False)
    lines = _first_lines(source, options)
    found = replace(options, escape=options.escape or ("\\" if from_spark else '"'))
    if declared := re.fullmatch(r'"?sep=(.)"?\s*', "".join(lines[:1].to_pylist())):  # Excel's
        lines, skipped = lines[1:], (options.skip_rows or 0) + 1
        found = replace(found, delimiter=options.delimiter or declared[1], skip_rows=skipped)
    likely = replace(found, delimiter=found.delimiter or _find_delimiter(lines, found, source.name))
    found = replace(found, escape=options.escape or find_escape(source, likely, from_spark))
    if found.escape != likely.escape and not found.delimiter:
        likely = replace(found, delimiter=_find_delimiter(lines, found, source.name))
    found = replace(found, delimiter=likely.delimiter)
    if not (rows := _split_rows(lines, found)):
        if matches(lines, r'(?s)\s*".*').any():
            raise InvalidError("a quote is never closed")
        return None
    if from_spark and not options.delimiter and found.delimiter in (";", "|"):  # unquoted in text
        widths = {len(row.cells) for row in _split_rows(lines, replace(found, delimiter=","))}
        if len(widths) == 1 and widths != {1}:
            raise InvalidError(f"it may be split at ',' or at {found.delimiter!r}; give delimiter=")
    table = rows if from_program else drop_titles(rows, options)
    header = options.header or table[0] not in rows  # R's header has gained a cell
    header = has_header(table, options) if options.header is None and not header else header
    start = table[0].next_line if header else table[0].line
    if options.comments is None and (above := _comment_above(table[0], lines, found)):
        if header and header_votes(table, options) == {False}:  # as numpy's savetxt writes it
            table, start = [above, *table], table[0].line
        elif not header and any(map(is_number, above.cells[1:])):
            start = above.line  # it may be a row, which is judged with the others
    data, ends = table[header:], separators(found.delimiter)
    texts, ours = pa.array(row.text for row in table), f"{_OUR_CELL}([{ends}]{_OUR_CELL})*\n"
    is_ours = table[0].line == 1 and all(table[0].cells * header) and all(matches(texts, ours))
    names = [cell if header and cell else f"c{i}" for i, cell in enumerate(table[0].cells)]
    keeps_empty = len(names) > 1 and (
        from_program or (is_ours and header and table[0].text[0] == '"')
    )
    found = replace(
        found,
        header=header,
        skip_rows=start - 1,
        decimal=options.decimal or _find_decimal_mark(data, found.delimiter),
        blank_lines=options.blank_lines or ("null" if keeps_empty else None),
        escape_formulas=options.escape_formulas if is_ours and not from_program else False,
    )
    firsts = [bool(is_number(row.cells[0])) for row in data if row.cells[0] not in MISSING]
    is_marked = found.escape_formulas is not False
    return Dialect(
        found,
        [re.sub(f"^'({FORMULA})", r"\1", n) for n in names] if is_marked else names,
        found.delimiter == " " or (not from_program and _is_padded(table, header, found.delimiter)),
        2 * sum(firsts) > len(firsts),
        from_program,
    )


def _is_padded(rows: list[Row], header: bool, delimiter: str | None) -> bool:
    """Tells whether the header or all the data look like `a, b`, or any row like `a, "b"`."""
    bare = [re.sub(QUOTED, '"', row.text) for row in rows]
    spaced = [text.count(f"{delimiter} ") >= len(rows[0].cells) - 1 > 0 for text in bare]
    return (header and spaced[0]) or all(spaced[header:]) or f'{delimiter} "' in "".join(bare)


def _first_lines(source: Input, options: Options) -> Strings:
    """Reads a sample of the lines after `skip_rows`: fewer if they are long, but three rows."""
    lines, size, rows, quotes = list[str](), 0, 0, 0
    with closing(read_lines(source, options.encoding)) as chunks:
        for first, chunk in chunks:
            for line in chunk[max(0, (options.skip_rows or 0) + 1 - first) :][:_SAMPLE_LINES]:
                lines.append(text := line.as_py())
                size, quotes = size + len(text), quotes + text.count('"')
                rows += not re.fullmatch(rf"{COMMENTS[None]}|\s*", text)
                is_enough = rows >= 3 and size >= _SAMPLE_BYTES and quotes % 2 == 0
                if is_enough or len(lines) == _SAMPLE_LINES or size > 2 * MAX_LINE:
                    return pa.array(lines)
    return pa.array(lines, pa.string())


def _split_rows(lines: Strings, options: Options) -> list[Row]:
    """Splits the sample, without blank lines and comments. Arrow takes no rows of mixed widths."""
    records, offsets = split_records(lines, options)
    starts, ends = (offsets + 1 + (options.skip_rows or 0)).tolist(), separators(options.delimiter)
    blanks = " \t" if options.delimiter == " " else ""
    cell, rows = re.compile(f'[{ends}][ {blanks}]*(?:"([^"]*(?:""[^"]*)*)")?([^{ends}]*)'), []
    for i, text in enumerate(double_quotes(records, options.escape).to_pylist()):
        if not re.fullmatch(rf"{COMMENTS[options.comments]}|\s*", text):
            found = cell.finditer(f"{options.delimiter}{text}".rstrip(f"{blanks}\r\n"))
            cells = [
                ((c[1] or "").replace('""', '"') + c[2]).strip()
                for c in islice(found, MAX_COLUMNS + 1)
            ]
            rows.append(Row(starts[i], starts[i + 1], cells, text))
    width = usual_width(rows)
    return [
        r for r in rows if len(r.cells) == width or r.text[0] != "#" or options.comments is False
    ]


def _comment_above(row: Row, lines: Strings, options: Options) -> Row | None:
    """Gives the line above a row, if it starts with # and has as many cells without that."""
    place = row.line - 2 - (options.skip_rows or 0)
    if place < 0 or not (text := lines[place].as_py()).startswith("#"):
        return None
    bare = text.lstrip("# ").replace(", ", " " if options.delimiter == " " else ", ")
    found = _split_rows(pa.array([bare]), replace(options, comments=False, skip_rows=row.line - 2))
    if found and len(found[0].cells) == len(row.cells):
        return found[0]
    if options.header and all(map(is_number, row.cells)):
        raise InvalidError(
            f"the names may be in the comment {text.strip()!r:.60}, which is not laid out as a "
            f"header; give header=False if line {row.line} is data, or else comments=True"
        )
    return None


def _find_delimiter(lines: Strings, options: Options, name: str) -> str:
    """Finds the delimiter that gives the most rows the same number of cells."""
    fitting: dict[str, list[list[str]]] = {}
    for delimiter in "\t;|, ":
        rows = _split_rows(lines, replace(options, delimiter=delimiter))
        if (width := usual_width(rows)) > 1:
            fitting[delimiter] = [row.cells for row in rows if len(row.cells) == width]
    # Spaces also stand between words, and after other delimiters.
    spaced = " ".join(last := fitting.get(" ", [[]])[-1])
    if name.lower().endswith(".txt") and re.fullmatch(r"[-+.,:\w]+( \w+:[-+.\w]+)+( #.*)?", spaced):
        raise InvalidError('it may be LibSVM; give format="libsvm", or else delimiter=')
    if not any(map(is_number, last)) or re.search(r"[,|]( |$)|;", spaced):
        fitting.pop(" ", None)
    best = max(fitting, key=lambda delimiter: len(fitting[delimiter]), default=",")
    if best == "," and " " in fitting and "," in fitting:
        if re.fullmatch(r"([-+]?\d+(,\d+)? )+", f"{spaced} "):
            raise InvalidError(f"{spaced!r:.60} may be split at commas or spaces; give delimiter=")
        if len(fitting[" "]) == len(fitting[","]) and re.fullmatch(f"({NUMBER} )+", f"{spaced} "):
            return " "
    return best


def _find_decimal_mark(rows: list[Row], delimiter: str | None) -> str | None:
    """Finds the decimal mark. None stands for a point that is assumed, with no grouped digits."""
    sure, unsure = dict[str, str](), dict[str, str]()
    for mark, other in (".,", ",."):
        whole = rf"(\d*|\d{{1,3}}(([{other}]|{THIN_SPACE})\d{{3}})+)"
        number = re.compile(rf"[-+]?{whole}[{mark}]\d+([eE][-+]?\d+)?")
        for row in rows:
            for cell in filter(number.fullmatch, row.cells):
                kind = unsure if re.fullmatch(r"[-+]?[1-9]\d{0,2}[.,]\d{3}", cell) else sure
                kind.setdefault(mark, f"line {row.line}: the decimal mark in {cell!r} is unclear")
    if len(sure) == 1:
        return next(iter(sure))
    # A point is taken at its word, except where semicolons suggest a decimal comma.
    if doubt := sure.get(",") or unsure.get(",") or (delimiter == ";" and unsure.get(".")):
        raise InvalidError(f'{doubt}; give decimal="." or ","')
    return None
