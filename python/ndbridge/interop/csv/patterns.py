"""Regular expressions for the parts of a CSV file. Both Python and Arrow understand them."""

import re

NUMBER = r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|(?i:nan|inf|infinity))"
MISSING = ("", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None", "\\N")
THIN_SPACE = "[\u00a0\u2009\u202f]"  # between thousands
FORMULA = r"'*[-=+@\t\r]"  # the start of text that a spreadsheet would run
QUOTED = '"(?:[^"]|"")*"'
# By the options `escape` and `comments`. By default `#ff0000,1` is a row, and no comment.
IN_QUOTES: dict[str | None, str] = {'"': '[^"]|""', "\\": r'[^"\\]|\\(?s:.)'}
COMMENTS = {None: r"\s*#(?:[\s#].*)?\s*", True: r"\s*#(?s:.*)", False: ""}

_LOCAL_NUMBER = rf"[-+\u2212]?(?:[\d.,]|(?<=\d){THIN_SPACE})*\d(?:[eE][-+]?\d+)?"
is_number = re.compile(f"{NUMBER}|{_LOCAL_NUMBER}|(?i:true|false)").fullmatch  # booleans count


def separators(delimiter: str | None) -> str:
    """Spells a delimiter for a character class. A space stands for a tab too."""
    return " \t" if delimiter == " " else f"\\x{ord(delimiter or ','):02x}"
