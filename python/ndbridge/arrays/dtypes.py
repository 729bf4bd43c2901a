"""Element types. They go by name, since numpy has no decimal and no bfloat16."""

import re
import reprlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import UnsupportedError, require

Array = NDArray[Any]

INTEGERS = tuple(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))
FLOATS = ("float16", "bfloat16", "float32", "float64")
NUMERIC = ("bool", *INTEGERS, *FLOATS)
WIDE_DECIMAL = np.dtype([("low", "<u8"), ("high", "<i8")])

_TIME = re.compile(r"(datetime|timedelta)64\[(Y|M|W|D|h|m|s|ms|us|ns|ps|fs|as)\]")
_DECIMAL = re.compile(r"decimal\(([1-9][0-9]?),(0|[1-9][0-9]?)\)")
_STORAGE = {name: np.dtype("uint16" if name == "bfloat16" else name) for name in NUMERIC}
_NAMES = {np.dtype(name): name for name in NUMERIC if name != "bfloat16"}


def is_time(dtype: str) -> bool:
    return _TIME.fullmatch(dtype) is not None


def decimal_digits(dtype: str) -> tuple[int, int] | None:
    """The precision and scale, if this is a decimal type."""
    match = _DECIMAL.fullmatch(dtype)
    if match and int(match[2]) <= int(match[1]) <= 38:
        return int(match[1]), int(match[2])
    return None


def is_known(dtype: str) -> bool:
    return dtype in NUMERIC or is_time(dtype) or decimal_digits(dtype) is not None


def storage(dtype: str) -> np.dtype[Any]:
    """Gives the numpy type that holds the raw elements of this element type."""
    if dtype in _STORAGE:
        return _STORAGE[dtype]
    digits = decimal_digits(dtype)
    return WIDE_DECIMAL if digits and digits[0] > 18 else np.dtype("int64")


def name_of(dtype: Any) -> str:
    """Gives our name for anything that numpy takes as a dtype."""
    if isinstance(dtype, np.dtype) and dtype in _NAMES:
        return _NAMES[dtype]
    if isinstance(dtype, str) and is_known(dtype.replace(" ", "")):
        return dtype.replace(" ", "")
    try:
        name = "None" if dtype is None else np.dtype(dtype).name
    except (TypeError, ValueError, SyntaxError, OverflowError, RecursionError):
        name = repr(dtype) if isinstance(dtype, str | type) else reprlib.repr(dtype)
    if not is_known(name):
        raise UnsupportedError(
            f"{name} is not an element type; use one of {', '.join(NUMERIC)}, "
            "datetime64[unit], timedelta64[unit] or decimal(precision,scale) of up to 38 digits"
        )
    return name


def numpy_view(values: Array, dtype: str) -> Array:
    """Views raw elements of any type but decimal as the numpy type of that name."""
    if dtype == "bfloat16":
        bfloat16: np.dtype[Any] = np.dtype(require("ml_dtypes", "bfloat16").bfloat16)
        return values.view(bfloat16)
    return values.view(dtype) if is_time(dtype) else values


def bits(values: Array) -> Array:
    """Views floats as unsigned integers, so that NaN equals itself and -0.0 is not zero."""
    return values.view(f"u{values.itemsize}") if values.dtype.kind == "f" else values
