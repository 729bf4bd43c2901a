"""Works out from a file's first lines how it is laid out. What is ambiguous is an error."""

import re
from dataclasses import dataclass, replace

import pyarrow as pa

from ...errors import InvalidError
from ..codec import Input, Options
from ..strings import Strings, matches
from . import headers
from .escapes import find_escape, in_pattern
from .sample import Row, first_lines, rows_of, usual_width
from .spellings import FORMULA, MISSING, NUMBER, THIN_SPACE, all_match, has_number, is_number
from .tokenizer import QUOTED

_DELIMITERS = ("\t", ";", "|", ",", " ")
_FROM_SPARK = re.compile(r"/part-\d+-(tid-|[0-9a-f]{8}-)[^/]*$")
_FROM_DASK = re.compile(r"/\d+\.part$")
_OUR_CELL = rf"(?:{QUOTED}|[-\d][-+.:\w]*|nan|inf|NaT|true|false)?"


@dataclass(frozen=True)
class Dialect:
    delimiter: str  # a space stands for any run of spaces and tabs
    decimal: str
    grouped: bool  # whether the other mark may group thousands
    escape: str
    comments: bool | None  # None: where a line cannot be a row
    first_line: int  # of the data
    names: list[str]
    has_header: bool
    starts_with_numbers: bool  # its first column does, so no row starts with #
    is_exact: bool  # a program wrote it, with nothing for people to read
    has_no_filler: bool
    has_marked_formulas: bool


def sniff(source: Input, options: Options, like: Dialect | None = None) -> Dialect | None:
    """None if it has no rows. `like` is that of a larger part of the same table."""
    from_spark = bool(_FROM_SPARK.search(source.name))
    is_exact = options.exact or from_spark or bool(_FROM_DASK.search(source.name))
    if like:
        options = replace(options, delimiter=like.delimiter, header=like.has_header)
    comments = False if is_exact and options.comments is None else options.comments
    lines, first = first_lines(source, options), 1 + (options.skip_rows or 0)
    delimiter = options.delimiter
    if declared := re.fullmatch(r'"?sep=(.)"?\s*', "".join(lines[:1].to_pylist())):  # Excel's
        delimiter, lines, first = delimiter or declared[1], lines[1:], first + 1
    likely = delimiter or _delimiter(lines, "\\" if from_spark else '"', comments)
    escape = options.escape or find_escape(source, likely, from_spark, options)
    delimiter = delimiter or (likely if escape == '"' else _delimiter(lines, escape, comments))
    rows = rows_of(lines, delimiter, escape, comments, first)
    if not rows:
        if any(line.strip()[:1] == '"' for line in lines.to_pylist()):
            raise InvalidError(f"from line {first}: a quote is never closed")
        return None
    if from_spark and not options.delimiter and delimiter in ";|":  # it quotes neither in text
        widths = {len(row.cells) for row in rows_of(lines, ",", escape, comments)}
        if len(widths) == 1 and widths != {1}:
            raise InvalidError(f"its rows may be split at ',' or at {delimiter!r}; give delimiter=")
    rows, has_header = _from_the_header(rows, options, is_exact)
    first_line = rows[0].next_line if has_header else rows[0].line
    if comments is None and (above := _comment_above(rows[0], lines, first, delimiter)):
        if has_header and headers.votes(rows, options) == {False}:  # as from numpy's savetxt
            rows, first_line = [above, *rows], rows[0].line
        elif not has_header and has_number(above.cells[1:]):
            first_line = above.line  # it may be a row, which is judged with the others
    elif comments is None and options.header:
        _refuse_names_above(rows[0], lines[: rows[0].line - first])
    data = rows[has_header:]
    decimal = (like.decimal, like.grouped) if like else _decimal_mark(data, delimiter, options)
    is_ours = _are_ours(rows, delimiter) and (not has_header or all(rows[0].cells))
    is_marked = is_ours and options.escape_formulas and not is_exact
    names = [cell if has_header and cell else f"c{i}" for i, cell in enumerate(rows[0].cells)]
    firsts = [row.cells[0] for row in data if row.cells[0] not in MISSING]
    return Dialect(
        delimiter,
        *decimal,
        escape,
        comments,
        first_line,
        [re.sub(f"^'({FORMULA})", r"\1", name) for name in names] if is_marked else names,
        has_header,
        starts_with_numbers=2 * sum(map(is_number, firsts)) > len(firsts),
        is_exact=is_exact,
        has_no_filler=is_exact or (is_ours and has_header and rows[0].text[0] == '"'),
        has_marked_formulas=is_marked,
    )


def _from_the_header(rows: list[Row], options: Options, is_exact: bool) -> tuple[list[Row], bool]:
    """Without any title, and whether the first row is a header."""
    if not is_exact and (named := headers.with_row_names(rows, options)):
        return named, True
    if not is_exact and options.skip_rows is None:
        rows = headers.below_title(rows, options)
    return rows, headers.has_header(rows, options) if options.header is None else options.header


def _comment_above(row: Row, lines: Strings, first: int, delimiter: str) -> Row | None:
    """The line above, if it starts with # and has as many cells without that."""
    text = lines[row.line - first - 1].as_py() if row.line > first else ""
    bare = pa.array([text.lstrip("# ").replace(", ", " " if delimiter == " " else ", ")])
    found = rows_of(bare, delimiter, '"', False, row.line - 1) if text.startswith("#") else []
    return found[0] if found and len(found[0].cells) == len(row.cells) else None


def _refuse_names_above(header: Row, above: Strings) -> None:
    """savetxt takes any text as its header, so the names need not be laid out as the rows are."""
    for text in above.to_pylist() if all_match(NUMBER, header.cells) else []:
        if text[0] == "#" and len(re.findall(r"[^\s#,;|]+", text)) == len(header.cells):
            raise InvalidError(
                f"the names may be in the comment {text.strip()!r:.60}, which is not laid out as "
                f"a header; give header=False if line {header.line} is data, or else comments=True"
            )


def _are_ours(rows: list[Row], delimiter: str) -> bool:
    """We quote every name and text, and no number, and end a line with a line feed alone."""
    texts = pa.array([row.text for row in rows])
    line = f"{_OUR_CELL}({in_pattern(delimiter)}{_OUR_CELL})*\n"
    return rows[0].line == 1 and bool(matches(texts, line).all())


def _delimiter(lines: Strings, escape: str, comments: bool | None) -> str:
    """The one that gives the most rows the same number of cells."""
    fitting: dict[str, list[list[str]]] = {}
    for delimiter in _DELIMITERS:
        rows = rows_of(lines, delimiter, escape, comments)
        if (width := usual_width(rows)) > 1:
            fitting[delimiter] = [row.cells for row in rows if len(row.cells) == width]
    # Spaces also stand between words, and after other delimiters.
    spaced = fitting[" "][-1] if " " in fitting else []
    if not has_number(spaced) or any(re.search(r"[,|]$|;", cell) for cell in spaced):
        fitting.pop(" ", None)
    best = max(fitting, key=lambda delimiter: len(fitting[delimiter]), default=",")
    if best == "," and " " in fitting:
        if all_match(r"[-+]?\d+(,\d+)?", spaced):
            raise InvalidError(
                f"{' '.join(spaced)!r:.60} may be split at commas or at spaces; give delimiter="
            )
        if len(fitting[" "]) == len(fitting[","]) and all_match(NUMBER, spaced):
            return " "
    return best


def _decimal_mark(rows: list[Row], delimiter: str, options: Options) -> tuple[str, bool]:
    """The mark, and whether it is certain enough for the other one to group thousands."""
    if options.decimal:
        return options.decimal, True
    sure: dict[str, tuple[int, str]] = {}
    unsure: dict[str, tuple[int, str]] = {}
    for mark, other in (".,", ",."):
        lone = re.compile(rf"[-+]?[1-9]\d{{0,2}}[{mark}]\d{{3}}")
        whole = rf"(\d*|\d{{1,3}}(([{other}]|{THIN_SPACE})\d{{3}})+)"
        number = re.compile(rf"[-+]?{whole}[{mark}]\d+([eE][-+]?\d+)?")
        for row in rows:
            for cell in filter(number.fullmatch, row.cells):
                (unsure if lone.fullmatch(cell) else sure).setdefault(mark, (row.line, cell))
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
