"""The `ndbridge` command. It exits with 1 for a difference or damage, and with 2 for misuse."""

import sys

from ..check.tables import printable
from ..errors import DamagedError, Error, require


def main() -> None:
    try:
        require("typer", "cli")
        from .commands import app

        sys.exit(app(standalone_mode=False, prog_name="ndbridge"))
    except Error as error:
        status, message = 1 if isinstance(error, DamagedError) else 2, str(error)
    except Exception as error:
        if not hasattr(error, "format_message"):  # which Typer's usage errors have
            raise
        status, message = 2, f"{error.format_message()} See ndbridge --help."
    print(f"ndbridge: {printable(message)}", file=sys.stderr)
    sys.exit(status)
