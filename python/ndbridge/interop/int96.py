"""Chooses a unit for Parquet's INT96 timestamps, which hold more than any 64-bit type."""

from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa

from ..arrays.dtypes import Array
from ..errors import InvalidError
from .calendars import SPARK_SCHEMA


def unit_for(opened_in: Callable[[str], Any], wants: Callable[[str], bool]) -> str:
    """Chooses microseconds, unless the file has finer digits and nanoseconds hold its times."""
    coarse = opened_in("us")
    is_old = any(column.physical_type == "INT96" for column in coarse.schema)
    if is_old:
        check_range(opened_in("ms"), wants)
    if not is_old or SPARK_SCHEMA in (coarse.metadata.metadata or {}):  # Spark has no finer ones
        return "us"
    fine = opened_in("ns")
    pairs = zip(coarse.schema_arrow, fine.schema_arrow, strict=True)
    names = [a.name for a, b in pairs if a.type != b.type and wants(a.name)]
    is_finer = is_far = False
    for micros, nanos in zip(_times(coarse, names), _times(fine, names), strict=True):
        if micros.dtype != nanos.dtype:
            micros, nanos = micros.view("int64"), nanos.view("int64")
            is_finer |= bool((micros * 1000 != nanos).any())  # the two overflow alike
            is_far |= bool((abs(micros) >= 2**63 // 1000).any())
    if is_finer and is_far:
        raise InvalidError(
            f"the times in {names} have nanoseconds, and some lie outside the years 1677 to 2262, "
            "so no one type holds them; read such columns apart with columns=, or round them first"
        )
    return "ns" if is_finer else "us"


def check_range(in_milliseconds: Any, wants: Callable[[str], bool]) -> None:
    """Refuses times that microseconds do not hold, which Arrow would wrap around."""
    old = [column.path for column in in_milliseconds.schema if column.physical_type == "INT96"]
    names = in_milliseconds.schema_arrow.names
    names = [n for n in names if wants(n) and any(f"{path}.".startswith(f"{n}.") for path in old)]
    for times in _times(in_milliseconds, names):
        if times.dtype == "datetime64[ms]" and (abs(times.view("int64")) > 2**63 // 1000).any():
            raise InvalidError(
                f"an INT96 time in {names} is out of the range that can be read here; read the "
                "file in Spark, and export that DataFrame"
            )


def _times(file: Any, names: list[str]) -> Iterator[Array]:
    for batch in file.iter_batches(columns=names) if names else ():
        waiting = list(batch.columns)
        while waiting:
            array = waiting.pop()
            if pa.types.is_timestamp(array.type):
                yield array.drop_null().to_numpy()
            elif pa.types.is_struct(array.type):
                waiting += array.flatten()
            elif array.type.num_fields:
                waiting.append(array.values)
