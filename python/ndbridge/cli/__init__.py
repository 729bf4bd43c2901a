"""The `ndbridge` command. It exits with 1 for a difference or damage, and with 2 for misuse."""

import sys

from ..check.tables import printable
from ..errors import DamagedError, Error, require
from .inspection import show_summary


def main() -> None:
    try:
        sys.exit(_run())
    except Error as error:
        status, message = 1 if isinstance(error, DamagedError) else 2, str(error)
    except Exception as error:
        if not hasattr(error, "format_message"):  # which Typer's usage errors have
            raise
        status, message = 2, f"{error.format_message()} See ndbridge --help."
    print(f"ndbridge: {printable(message)}", file=sys.stderr)
    sys.exit(status)


def _run() -> int | None:
    match sys.argv[1:]:
        # Typer would add half to the time of a plain `inspect`.
        case ["inspect", path, *flags] if flags in ([], ["--json"]) and not path.startswith("-"):
            require("rich", "cli")
            show_summary(path, as_json=bool(flags))
            return None
    require("typer", "cli")
    from .commands import app

    status: int | None = app(standalone_mode=False, prog_name="ndbridge")
    return status
