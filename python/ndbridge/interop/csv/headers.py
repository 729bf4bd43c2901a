"""Tells titles, headers and data apart, at the top of a file."""

from ...errors import InvalidError
from ..codec import Options
from .sample import Row, usual_width
from .spellings import MISSING, all_match, has_number, is_number


def votes(rows: list[Row], options: Options) -> set[bool]:
    """A column of numbers votes for a header if a word tops it, and against if a number does."""
    missing = {*MISSING, *options.nulls}
    alike = (row.cells for row in rows if len(row.cells) == len(rows[0].cells))
    found = set()
    for top, *below in zip(*alike, strict=True):
        cells = [cell for cell in below if cell not in missing]
        if top not in missing and (is_number(top) or 2 * sum(map(is_number, cells)) > len(cells)):
            found.add(not is_number(top))
    return found


def has_header(rows: list[Row], options: Options) -> bool:
    first, found = rows[0].cells, votes(rows, options)
    names = list(filter(None, first))
    numbered = len(first) > 2 and names == list(map(str, range(len(names))))
    if numbered and any("." in cell for row in rows[1:] for cell in row.cells):
        found.add(True)  # pandas names unnamed columns 0, 1, 2, ...
    if len(found) != 1 and not {*MISSING, *options.nulls}.issuperset(first):
        raise InvalidError(
            f"line {rows[0].line} may be a header or data: {first[:6]}; give header="
        )
    return found == {True}


def with_row_names(rows: list[Row], options: Options) -> list[Row] | None:
    """R writes a name before each row, and none for that column. None if this is not the case."""
    width = usual_width(rows)
    start = next(number for number, row in enumerate(rows) if len(row.cells) == width)
    above, first = rows[start - 1], rows[start]
    if options.header is False or len(above.cells) != width - 1 or above.next_line != first.line:
        return None
    if votes(rows[start:], options) != {False}:
        return None
    if options.header or above.text[0] == first.text[0] == '"':
        return [above._replace(cells=["", *above.cells]), *rows[start:]]
    if width > 2 or not is_number(first.cells[0]):
        raise InvalidError(
            f"line {above.line} has {width - 1} cell(s), and the rows below have {width}; give "
            "skip_rows= if it is a title, or header=True if it names all but the first column"
        )
    return None


def below_title(rows: list[Row], options: Options) -> list[Row]:
    width = usual_width(rows)
    titles = 0
    while len(rows[titles].cells) != width or _is_padded_title(rows, titles, options):
        titles += 1
    if titles:
        above, first = rows[titles - 1], rows[titles]
        right_above_data = has_number(first.cells) and first.line == above.line + 1
        decimal_commas = width == 2 and all_match(r"-?\d+", first.cells)
        is_odd = len(above.cells) != width and (len(above.cells) > 1 or decimal_commas)
        if (right_above_data and is_odd) or any(
            all(map(is_number, r.cells)) for r in rows[:titles]
        ):
            raise InvalidError(
                f"line {above.line} has {len(above.cells)} cell(s), and the rows below have "
                f"{width}; give skip_rows= if it is a title, or else delimiter="
            )
    return rows[titles:]


def _is_padded_title(rows: list[Row], number: int, options: Options) -> bool:
    """A spreadsheet pads a title with empty cells, so it is known by what is under it."""
    cells, width = rows[number].cells, len(rows[number].cells)
    filled = sum(map(bool, cells))
    if filled > width // 2 or has_number(cells):
        return False
    below = [row.cells for row in rows[number + 1 :] if len(row.cells) == width]
    fuller = [row for row in below[:5] if sum(map(bool, row)) > max(filled, width // 2)]
    if any(not has_number(row) for row in fuller) and any(map(has_number, below)):
        return True
    is_first_only = not any(cells[1:]) and bool(filled or number)
    if options.header or not is_first_only or not fuller or not is_number(fuller[0][0]):
        return False
    if width == 2 and filled and options.header is None and below[0] is fuller[0]:
        raise InvalidError(
            f"line {rows[number].line} may be a title, or a header that lacks a name; give header="
        )
    return True
