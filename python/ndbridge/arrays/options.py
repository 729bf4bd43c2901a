"""The options that reshape columns: `dtypes=`, `layouts=` and `shapes=`."""

import math
import operator
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from numbers import Real
from typing import Any

from ..errors import InvalidError, NoColumnError, UnsupportedError, a_few, about
from .cast import cast
from .dtypes import name_of
from .layouts import LAYOUTS, arrange
from .nodes import Node, Struct
from .types import TEXTS
from .untyped_columns import declared

_FEW = 20  # columns, which an error can list


@dataclass(frozen=True)
class Conversion:
    dtypes: dict[str, str]
    layouts: dict[str, str]
    shapes: dict[str, tuple[int, ...]]

    @staticmethod
    def parse(dtypes: Any = None, layouts: Any = None, shapes: Any = None) -> "Conversion":
        parsed = Conversion({}, by_column("layouts", layouts), {})
        for name, dtype in by_column("dtypes", dtypes).items():
            with about(f"dtypes[{name!r}]"):
                is_text = isinstance(dtype, str) and dtype in TEXTS
                parsed.dtypes[name] = dtype if is_text else name_of(dtype)
        for name, shape in by_column("shapes", shapes).items():
            axes = shape if isinstance(shape, Iterable) else [shape]
            parsed.shapes[name] = tuple(whole_number(f"shapes[{name!r}]", n, 0) for n in axes)
        for name, layout in parsed.layouts.items():
            check_choice(f"layouts[{name!r}]", layout, LAYOUTS)
            if layout == "ragged" and name in parsed.shapes:
                raise InvalidError(f"column {name!r} cannot be ragged and have a shape")
        return parsed

    def __bool__(self) -> bool:
        return bool(self.dtypes or self.layouts or self.shapes)

    def over(self, inherited: "Conversion") -> "Conversion":
        """Merges these options with inherited ones. These win where both name a column."""
        return Conversion.parse(
            inherited.dtypes | self.dtypes,
            inherited.layouts | self.layouts,
            inherited.shapes | self.shapes,
        )

    def only(self, names: Collection[str]) -> "Conversion":
        options: Any = (self.dtypes, self.layouts, self.shapes)
        return Conversion(*({n: v for n, v in o.items() if n in names} for o in options))

    def apply(self, table: Struct) -> Struct:
        check_columns([*self.dtypes, *self.layouts, *self.shapes], table.fields)
        return table.map_fields(self.apply_to)

    def apply_to_new(self, table: Struct) -> Struct:
        """Applies the options to new rows, after giving a type to columns that have no value."""
        return self.apply(
            table.map_fields(lambda n, c: declared(c, self.dtypes[n]) if n in self.dtypes else c)
        )

    def remembered(self) -> "Conversion":
        """Gives the options to store: all but text dtypes, which older writers do not know."""
        dtypes = {name: dtype for name, dtype in self.dtypes.items() if dtype not in TEXTS}
        return Conversion(dtypes, self.layouts, self.shapes)

    @property
    def columns(self) -> set[str]:
        return {*self.dtypes, *self.layouts, *self.shapes}

    def apply_to(self, name: str, node: Node) -> Node:
        if name in self.dtypes:
            node = cast(node, self.dtypes[name])
        return arrange(node, self.layouts.get(name), self.shapes.get(name))


def by_column(option: str, value: Any) -> dict[str, Any]:
    """Checks that an option is a mapping by column name, or None, and gives it as a dict."""
    if value is not None and not isinstance(value, Mapping):
        raise InvalidError(f"{option}= must be a dict by column name, found {value!r}")
    return dict(value or {})


def column_names(names: str | Iterable[str]) -> list[str]:
    if not isinstance(names, Iterable):
        raise UnsupportedError(f"expected the names of columns, found {names!r}")
    return [names] if isinstance(names, str) else list(names)


def check_columns(wanted: Iterable[str], present: Collection[str]) -> None:
    for name in wanted:
        if name not in present:
            near = get_close_matches(str(name), present, 3) if len(present) > _FEW else []
            known = f"the nearest names are {near}" if near else f"the columns are {a_few(present)}"
            raise NoColumnError(f"there is no column {name!r}; {known}")


def check_choice(option: str, value: Any, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InvalidError(f"{option} must be one of {', '.join(choices)}, found {value!r}")


def whole_number(option: str, value: Any, low: int, high: int = 2**63 - 1) -> int:
    if not hasattr(value, "__index__") or not low <= operator.index(value) <= high:
        bounds = f"of at least {low}" if high == 2**63 - 1 and low >= 0 else f"from {low} to {high}"
        raise InvalidError(f"{option} must be a whole number {bounds}, found {value!r}")
    return operator.index(value)


def shares_of(option: str, value: Any) -> tuple[float, ...]:
    """Checks that an option is a list of fractions that add up to 1, and gives them as floats."""
    shares = list(value) if isinstance(value, Iterable) and not isinstance(value, Mapping) else []
    are_shares = all(isinstance(share, Real) and float(share) >= 0 for share in shares)
    if not are_shares or abs(math.fsum(shares) - 1) > 1e-6:  # which leaves room for float32
        raise InvalidError(
            f"{option} must be numbers of zero or more that add up to 1, such as [0.8, 0.2], "
            f"found {value!r:.100}"
        )
    return tuple(map(float, shares))


def check_number(settings: object, name: str, low: int, high: int = 2**63 - 1) -> None:
    """Checks that a field of frozen settings is a whole number in range, and makes it an int."""
    object.__setattr__(settings, name, whole_number(name, getattr(settings, name), low, high))
