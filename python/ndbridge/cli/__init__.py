"""The `ndbridge` command. It exits with 1 for a difference or damage, and with 2 for misuse."""

import sys

from ..check.tables import printable
from ..errors import DamagedError, Error, InvalidError, require


def main() -> None:
    try:
        sys.exit(_run())
    except Error as error:
        print(f"ndbridge: {printable(str(error))}", file=sys.stderr)
        sys.exit(1 if isinstance(error, DamagedError) else 2)


def _run() -> int | None:
    click = require("click", "cli")
    from .commands import app

    try:
        status: int | None = app(standalone_mode=False, prog_name="ndbridge")
    except click.ClickException as error:
        raise InvalidError(f"{error.format_message()} See ndbridge --help.") from None
    except click.Abort:  # Ctrl-C
        return 130
    return status
