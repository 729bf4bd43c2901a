"""Decimals, between their stored integers and Python's objects."""

from decimal import Context, Decimal
from typing import Any

import numpy as np

from ..errors import InvalidError
from .dtypes import WIDE_DECIMAL, Array, storage
from .nodes import Dense

_EXACT = Context(prec=100)


def to_integers(values: Array) -> Array:
    """Gives the unscaled values of stored decimals, as an object array of Python ints."""
    if values.dtype != WIDE_DECIMAL:
        return values.astype(object)
    return np.asarray((values["high"].astype(object) << 64) + values["low"].astype(object), object)


def from_integers(integers: Array, precision: int, scale: int) -> Dense:
    dtype = f"decimal({precision},{scale})"
    if integers.size and np.abs(integers.reshape(-1)).max() >= 10**precision:
        raise InvalidError(f"a value does not fit in {dtype}: it has too many digits")
    if storage(dtype) != WIDE_DECIMAL:
        return Dense(integers.astype(np.int64), dtype)
    values = np.empty(integers.shape, WIDE_DECIMAL)
    values["low"], values["high"] = integers & (2**64 - 1), integers >> 64
    return Dense(values, dtype)


def to_objects(values: Array, scale: int) -> Array:
    to_decimal = np.frompyfunc(_EXACT.scaleb, 2, 1)
    return np.asarray(to_decimal(to_integers(values), -scale), object)


def from_objects(objects: Array) -> Dense:
    """Stores Decimals at the largest scale among them, in 8 bytes each if they fit."""
    flat: list[Decimal] = objects.reshape(-1).tolist()
    if not all(map(Decimal.is_finite, flat)):
        raise InvalidError("a decimal must be finite; use Masked for missing values")
    scale = max([0, *(-int(value.as_tuple().exponent) for value in flat)])
    digits = scale + max([0, *(value.adjusted() + 1 for value in flat if value)])
    if digits > 38:
        raise InvalidError(f"decimals can have 38 digits, but these need {digits}")
    integers = np.array([int(_EXACT.scaleb(value, scale)) for value in flat], object)
    return from_integers(integers.reshape(objects.shape), 18 if digits <= 18 else 38, scale)


def nearest_integers(floats: Array, scale: int) -> Array:
    """Multiplies floats by `10**scale` exactly, and rounds them to Python ints."""
    exact: Any = np.frompyfunc(Decimal, 1, 1)(floats)
    scaled: Any = np.frompyfunc(Context(prec=1000).scaleb, 2, 1)(exact, scale)
    return np.asarray(np.frompyfunc(round, 1, 1)(scaled), object)
