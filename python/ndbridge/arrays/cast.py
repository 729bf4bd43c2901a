"""Changes element types. A cast may round a float; it never overflows or drops a fraction."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..errors import InvalidError, UnsupportedError
from . import decimals
from .dtypes import FLOATS, NUMERIC, Array, decimal_digits, is_time, storage
from .nodes import (
    Dense,
    Dict,
    Gappy,
    Joined,
    List,
    Node,
    Nullable,
    Reshaped,
    Sequence,
    Sparse,
    Struct,
    Text,
)
from .nulls import blank_nulls
from .times import cast_time
from .types import TEXTS


def cast(node: Node, dtype: str) -> Node:
    """Casts every element in the column, however deep."""
    match node:
        case Text() if node.kind == dtype:
            return node
        case Text():
            raise UnsupportedError(f"cannot cast {node.kind} to {dtype}")
        case Dense() if dtype in TEXTS:
            raise UnsupportedError(f"cannot cast {node.dtype} to {dtype}")
        case Sparse() if dtype not in NUMERIC:
            raise UnsupportedError(f"cannot cast a sparse column to {dtype}")
        case Gappy() if dtype not in FLOATS and not is_time(dtype):
            return cast(node.with_nulls_for_gaps(), dtype)
        case Dense() | Sparse():
            return replace(node, values=cast_values(node.values, node.dtype, dtype), dtype=dtype)
        case Nullable():
            return blank_nulls(node).map_children(lambda child: cast(child, dtype))
        case List() | Struct():
            return node.map_children(lambda child: cast(child, dtype))
        case Dict(fields):
            return Dict({name: cast(field, dtype) for name, field in fields.items()})
        case Sequence(which, parts):
            return Sequence(which, [cast(part, dtype) for part in parts])
        case Joined(parts):
            return Joined([cast(part, dtype) for part in parts])
        case Reshaped(item, shape):
            converted = cast(item, dtype)
            assert isinstance(converted, Sparse | Text)
            return Reshaped(converted, shape)


def cast_exactly(values: Array, source: str, target: str) -> Array:
    """Casts raw elements and refuses even to round, as befits a cast that nobody asked for."""
    result = cast_values(values, source, target)
    if source != target and target in FLOATS and result.itemsize <= values.itemsize:
        before = _bfloat16_as_float32(values, source)
        after = _bfloat16_as_float32(cast_values(result, target, source), source)
        _raise_if_any(
            (before != after) & (before == before), before, f"would be rounded in {target}"
        )
    return result


def cast_values(values: Array, source: str, target: str) -> Array:
    if source == target:
        return values
    if values.ndim == 0:
        return cast_values(values.reshape(1), source, target).reshape(())
    if is_time(source) or is_time(target):
        return cast_time(values, source, target)
    if decimal_digits(source) or decimal_digits(target):
        return _cast_decimal(values, source, target)
    values = _bfloat16_as_float32(values, source)
    with np.errstate(all="ignore"):
        return _to_float(values, target) if target in FLOATS else _to_integer(values, target)


def _bfloat16_as_float32(values: Array, dtype: str) -> Array:
    return (values.astype(np.uint32) << 16).view(np.float32) if dtype == "bfloat16" else values


def _raise_if_any(wrong: Any, values: Array, problem: str) -> None:
    if np.any(wrong):
        raise InvalidError(f"the value {values[np.asarray(wrong, bool)][0]} {problem}")


def _to_integer(values: Array, target: str) -> Array:
    low, high = (0, 1) if target == "bool" else (np.iinfo(target).min, np.iinfo(target).max)
    if values.dtype.kind == "f":
        _raise_if_any(
            ~np.isfinite(values) | (values != np.trunc(values)), values, f"is no whole {target}"
        )
    for extreme in (values.min(), values.max()) if values.size else ():
        if not low <= int(extreme) <= high:
            raise InvalidError(f"the value {extreme} does not fit in {target}")
    return values.astype(target)


def _to_float(values: Array, target: str) -> Array:
    result = _to_bfloat16(values) if target == "bfloat16" else values.astype(target)
    infinite = np.isinf(_bfloat16_as_float32(result, target))
    if infinite.any():
        _raise_if_any(infinite & np.isfinite(values), values, f"does not fit in {target}")
    if result.itemsize == 2 and (nan := np.isnan(values)).any():
        # Libraries differ in what they keep of a payload; both languages give the quiet NaN.
        quiet = 0x7FC0 if target == "bfloat16" else 0x7E00
        result.view(np.uint16)[nan] = np.where(np.signbit(values[nan]), 0x8000 | quiet, quiet)
    return result


def _to_bfloat16(values: Array) -> Array:
    wide = values.astype(np.float64)
    # Rounding to 8 bits directly, because a stop at float32 would round twice.
    step = np.ldexp(1.0, np.maximum(np.frexp(wide)[1] - 8, -133))
    rounded: Array = (np.rint(wide / step) * step).astype(np.float32)
    return (rounded.view(np.uint32) >> 16).astype(np.uint16)


def _cast_decimal(values: Array, source: str, target: str) -> Array:
    if source in FLOATS:
        return _cast_decimal_from_float(values, source, target)
    unit = 10 ** (decimal_digits(source) or (0, 0))[1]
    if target in FLOATS:
        small = values.dtype == np.int64 and unit <= 10**22 and (abs(values) <= 2**53).all()
        quotient = values / float(unit) if small else decimals.to_integers(values) / unit
        return cast_values(quotient.astype(np.float64), "float64", target)
    digits = decimal_digits(target)
    integers = decimals.to_integers(values) * 10 ** (digits or (0, 0))[1]
    if (integers % unit).any():
        raise InvalidError(f"a value of {source} would lose digits in {target}")
    if digits:
        return decimals.from_integers(integers // unit, *digits).values
    return _to_integer(integers // unit, target).astype(storage(target))


def _cast_decimal_from_float(values: Array, source: str, target: str) -> Array:
    """Rounds floats to the decimal's scale, so that exported decimals can go back to Spark."""
    precision, scale = decimal_digits(target) or (0, 0)
    wide = cast_values(values, source, "float64")
    _raise_if_any(~np.isfinite(wide), wide, f"does not fit in {target}")
    return decimals.from_integers(decimals.nearest_integers(wide, scale), precision, scale).values
