"""Regular expressions for the parts of a CSV file. Both Python and Arrow understand them."""

import re

NUMBER = r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|(?i:nan|inf|infinity))"
BOOLEAN = r"(?i:true|false)"
MISSING = ("", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None", "\\N")
THIN_SPACE = "[\u00a0\u2009\u202f]"  # between thousands
FORMULA = r"'*[-=+@\t\r]"  # the start of text that a spreadsheet would run
QUOTED = '"(?:[^"]|"")*"'
# By the options `escape` and `comments`. By default `#ff0000,1` is a row, and no comment.
IN_QUOTES: dict[str | None, str] = {'"': '[^"]|""', "\\": r'[^"\\]|\\(?s:.)'}
COMMENTS = {None: r"\s*#(?:[\s#].*)?\s*", True: r"\s*#(?s:.*)", False: ""}

_ANY_NUMBER = rf"{NUMBER}|{BOOLEAN}|[-+\u2212]?(?:[\d.,]|(?<=\d){THIN_SPACE})*\d(?:[eE][-+]?\d+)?"
is_number = re.compile(_ANY_NUMBER).fullmatch  # in any spelling, or a boolean


def separators(delimiter: str | None) -> str:
    """Spells a delimiter for a character class. A space stands for a tab too."""
    return " \t" if delimiter == " " else f"\\x{ord(delimiter or ','):02x}"
