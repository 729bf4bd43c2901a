"""What `compare` and `check_round_trip` return."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from .tables import Table

_HEADINGS = ["column", "schema", "rows that differ", "first", "in a", "in b", "largest error"]


@dataclass(frozen=True)
class ColumnReport:
    """How one column differs between the two sides of `compare`.

    Attributes:
        ok: Whether the column is equal on both sides.
        schema_differences: How the types, shapes or row counts differ.
        differing_rows: How many rows differ.
        first_row: The number of the first row that differs.
        first_values: Its two values, as text.
        largest_error: The largest difference between two numbers.
    """

    schema_differences: list[str]
    differing_rows: int = 0
    first_row: int | None = None
    first_values: tuple[str, str] | None = None
    largest_error: float | None = None

    @property
    def ok(self) -> bool:
        return not self.schema_differences and not self.differing_rows

    def _cells(self) -> list[object]:
        schema, error = "; ".join(self.schema_differences), self.largest_error
        values = self.first_values or ("", "")
        return [schema, self.differing_rows, self.first_row, *values, error and f"{error:.3g}"]


class _Shown(ABC):
    @property
    @abstractmethod
    def ok(self) -> bool: ...

    @abstractmethod
    def _tables(self) -> list[Table]: ...

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return "\n\n".join(table.text() for table in self._tables())

    def _repr_html_(self) -> str:
        return "".join(table.html() for table in self._tables())


@dataclass(frozen=True, repr=False)
class Report(_Shown):
    """What `compare` gives. It is true if all is equal, and shows as a table.

    Attributes:
        ok: Whether every column is equal.
        columns: A `ColumnReport` for each column, by name.
        added_rows: How many rows only `b` has. This and the next two are None without a `key`.
        removed_rows: How many only `a` has.
        changed_rows: How many of those that both have differ in any column.
    """

    columns: dict[str, ColumnReport]
    added_rows: int | None = None
    removed_rows: int | None = None
    changed_rows: int | None = None

    @property
    def ok(self) -> bool:
        return all(column.ok for column in self.columns.values())

    def _tables(self, prefix: str = "") -> list[Table]:
        wrong, total = sum(not column.ok for column in self.columns.values()), len(self.columns)
        verdict = f"{wrong} of {total} columns differ" if wrong else "All columns agree"
        if self.added_rows or self.removed_rows or self.changed_rows:
            verdict = (
                f"{self.added_rows:,} row(s) added, {self.removed_rows:,} removed and "
                f"{self.changed_rows:,} changed"
            )
        rows = [
            [name, *column._cells()]
            for name, column in self.columns.items()
            if not column.ok or column.largest_error
        ]
        return [Table(prefix + verdict, _HEADINGS, rows, "FAILED" if wrong else "PASSED")]


@dataclass(frozen=True)
class Leg:
    """One step of a round trip.

    Attributes:
        name: From where to where the rows went.
        status: `"passed"`, `"differs"` or `"not run"`.
        seconds: How long it took.
        report: The comparison of its two ends, or None if it was not run.
        reason: Why it was not run.
    """

    name: str
    seconds: float | None = None
    report: Report | None = None
    reason: str = ""

    @property
    def status(self) -> str:
        if self.report is None:
            return "not run"
        return "passed" if self.report.ok else "differs"

    def _cells(self) -> list[object]:
        return [self.name, self.status, self.seconds and f"{self.seconds:.2f}", self.reason]


@dataclass(frozen=True, repr=False)
class RoundTripReport(_Shown):
    """What `check_round_trip` gives. It is true if every leg passed, and shows as a table.

    Attributes:
        ok: Whether every leg passed.
        rows: How many rows were checked.
        legs: Each `Leg`, in turn.
    """

    rows: int
    legs: list[Leg]

    @property
    def ok(self) -> bool:
        return all(leg.status == "passed" for leg in self.legs)

    def _tables(self) -> list[Table]:
        details = []
        for leg in self.legs:
            if leg.report is not None and not leg.report.ok:
                details += leg.report._tables(f"{leg.name}: ")
        verdict = "exact" if self.ok else "values changed" if details else "not fully checked"
        title = f"Round trip of {self.rows:,} rows: {verdict}"
        rows = [leg._cells() for leg in self.legs]
        mark = "PASSED" if self.ok else "FAILED" if details else "INCOMPLETE"
        return [Table(title, ["leg", "result", "seconds", ""], rows, mark), *details]
