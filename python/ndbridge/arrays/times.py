"""Casts between time units. numpy's own round, and overflow, without a word."""

import numpy as np

from ..errors import InvalidError, UnsupportedError
from .dtypes import Array

_LARGEST = 2**63 - 1
NOT_A_TIME = -(2**63)

MONTHS = {"Y": 12, "M": 1}
_SECONDS = {"s": 1, "m": 60, "h": 3600, "D": 86400, "W": 604800}
ATTOSECONDS = {unit: 1000**i for i, unit in enumerate(("as", "fs", "ps", "ns", "us", "ms"))}
ATTOSECONDS |= {unit: count * 10**18 for unit, count in _SECONDS.items()}
# The Gregorian calendar repeats after 400 years, which are this many of each unit.
_PER_ERA = {"Y": 400, "M": 4800, "W": 20871, "D": 146097}


def cast_time(values: Array, source: str, target: str) -> Array:
    """Casts raw elements between units of time, or between a time and int64, exactly."""
    if "int64" in (source, target):
        return values
    family, _, old = source[:-1].partition("[")
    target_family, _, new = target[:-1].partition("[")
    if family != target_family:
        raise UnsupportedError(f"cannot cast {source} to {target}; times cast to int64 and back")
    if (old in MONTHS) == (new in MONTHS):
        steps = [(_rescale, old, new)]
    elif family == "timedelta64":
        raise UnsupportedError(
            f"cannot cast {source} to {target}; years and months have no fixed length"
        )
    elif old not in _PER_ERA:
        steps = [(_rescale, old, "D"), (_by_calendar, "D", new)]
    elif new not in _PER_ERA:
        steps = [(_by_calendar, old, "D"), (_rescale, "D", new)]
    else:
        steps = [(_by_calendar, old, new)]
    missing = values == NOT_A_TIME
    result = np.where(missing, 0, values)
    for step, before, after in steps:
        result, lost = step(result, before, after)
        if lost.any():
            raise InvalidError(
                f"the value {values[lost][0]} of {source} cannot be held exactly in {target}"
            )
    result[missing] = NOT_A_TIME
    return result


def _rescale(values: Array, old: str, new: str) -> tuple[Array, Array]:
    """Converts between units of a fixed ratio. Also flags the values that were not kept."""
    sizes = MONTHS if old in MONTHS else ATTOSECONDS
    factor = max(sizes[old], sizes[new]) // min(sizes[old], sizes[new])
    if factor > _LARGEST:
        return values, values != 0
    if sizes[old] > sizes[new]:
        return values * factor, np.abs(values) > _LARGEST // factor
    whole, rest = np.divmod(values, factor)
    return whole, rest != 0


def _by_calendar(values: Array, old: str, new: str) -> tuple[Array, Array]:
    """Converts between Y or M, and W or D, and flags the values that were not kept.

    Whole eras are set aside, so only a result can overflow.
    """
    rest = np.fmod(values, _PER_ERA[old])
    eras = (values - rest) // _PER_ERA[old]
    days = rest.view(f"datetime64[{old}]").astype("datetime64[D]")
    dates = days.astype(f"datetime64[{new}]")
    within = dates.view(np.int64)
    too_far = np.abs(eras) > (_LARGEST - np.abs(within)) // _PER_ERA[new]
    return eras * _PER_ERA[new] + within, too_far | (dates.astype("datetime64[D]") != days)
