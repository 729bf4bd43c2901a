"""The rules that keep a row's number from standing for another row."""

from weakref import WeakSet

from ..errors import InvalidError
from ..table.history import has_steady_numbers
from ..table.manifest import Manifest
from .reader import Reader
from .rows import Rows
from .source_rows import distinct_versions

# The opened versions whose numbers went into batches. Subsets share their dataset's manifest.
_handed_out: WeakSet[Manifest] = WeakSet()


def is_steady(reader: Reader) -> bool:
    """True if the same call of `open` gives each row the same number, whenever it is made."""
    return reader.settings.is_pinned or has_steady_numbers(reader.manifest)


def check_for_batches(source: Rows, row_numbers: str | None, source_rows: str | None) -> None:
    """Refuses numbers that a join would misread, and notes that the others were handed out."""
    _check_kind(source, row_numbers, source_rows)
    if (row_numbers, source_rows) != (None, None):
        _handed_out.update(reader.manifest for reader in source.readers)


def check_for_spark(source: Rows, row_numbers: str | None, source_rows: str | None) -> None:
    """Refuses numbers that may not be the ones that a trainer was given."""
    _check_kind(source, row_numbers, source_rows)
    if None not in (row_numbers, source_rows):
        raise InvalidError("give row_numbers= or source_rows=, not both")
    for reader in source.readers if (row_numbers, source_rows) != (None, None) else ():
        if reader.manifest not in _handed_out and not is_steady(reader):
            raise InvalidError(
                f"the rows of {reader.store.location} change their numbers from version to "
                "version; join by an id column, or open the version whose numbers the trainer "
                f"had, as in nb.open(path, version={reader.manifest.version})"
            )


def _check_kind(source: Rows, row_numbers: str | None, source_rows: str | None) -> None:
    is_one_table, members = len(distinct_versions(source.readers)) == 1, source.members
    if source_rows is not None and not is_one_table:
        raise InvalidError(
            "source_rows= needs rows of one version of one dataset, since a number would not "
            "say which it is of; use row_numbers=, or an id column"
        )
    is_subset = not members.is_whole or members.reader.settings.filters
    if row_numbers is not None and is_one_table and is_subset:
        raise InvalidError(
            "row_numbers= would count within this subset, and so join the wrong rows of its "
            f"table; write source_rows={row_numbers!r}"
        )
