"""How cells spell numbers, booleans and what is missing."""

import re

NUMBER = r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|(?i:nan|inf|infinity))"
BOOLEAN = r"(?i:true|false)"
MISSING = ("", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None", "\\N")
THIN_SPACE = "[\u00a0\u2009\u202f]"  # between thousands
FORMULA = r"'*[-=+@\t\r]"  # the start of text that a spreadsheet would run

_ANY_NUMBER = re.compile(
    rf"{NUMBER}|{BOOLEAN}|[-+\u2212]?(?:[\d.,]|(?<=\d){THIN_SPACE})*\d(?:[eE][-+]?\d+)?"
)


def is_number(cell: str) -> bool:
    """In any spelling. A boolean counts too."""
    return _ANY_NUMBER.fullmatch(cell) is not None


def has_number(cells: list[str]) -> bool:
    return any(map(is_number, cells))


def all_match(pattern: str, cells: list[str]) -> bool:
    return all(re.fullmatch(pattern, cell) for cell in cells)
