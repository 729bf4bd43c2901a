"""Refuses Arrow's extension types whose numbers mean something else, such as pandas' periods.

One that is not registered in this process shows only in the metadata of its field.
"""

import re
from collections.abc import Callable
from typing import Any

import pyarrow as pa

from ..arrays.depth import check_depth
from ..errors import UnsupportedError, about

_UNDERSTOOD = ("arrow.fixed_shape_tensor", "arrow.bool8")  # once pyarrow has parsed them
_NESTED_LISTS = re.compile(r"datasets\.features\.features\.Array\dDExtensionType")


def check_schema(schema: Any, is_read: Callable[[str], bool] = lambda name: True) -> None:
    described = (schema.pandas_metadata or {}).get("columns", [])
    in_pandas = {c.get("field_name"): str(c.get("numpy_type")) for c in described}
    for field in schema:
        if is_read(field.name):
            with about(f"column {field.name!r}"):
                check_field(field)
                # fastparquet says so only here.
                is_period = in_pandas.get(field.name, "").startswith("period[")
                check_type(field.type, "pandas.period" * (is_period and field.type == pa.int64()))


def check_field(field: Any, within: str = "", depth: int = 1) -> None:
    name = (field.metadata or {}).get(b"ARROW:extension:name", b"").decode(errors="replace")
    is_parsed = isinstance(field.type, pa.BaseExtensionType)
    check_type(field.type, within or ("" if is_parsed else name), depth)


def check_type(kind: Any, within: str = "", depth: int = 1) -> None:
    """Refuses numbers inside an unknown extension type. `within` names one around `kind`."""
    check_depth(depth)
    within = "" if _NESTED_LISTS.fullmatch(within) else within
    if isinstance(kind, pa.BaseExtensionType):
        name = "" if kind.extension_name in _UNDERSTOOD else kind.extension_name
        check_type(kind.storage_type, within or name, depth)
    elif pa.types.is_dictionary(kind) or pa.types.is_run_end_encoded(kind):
        check_type(kind.value_type, within, depth)
    elif within and (pa.types.is_primitive(kind) or pa.types.is_decimal(kind)):
        advice = "with to_timestamp()" if within == "pandas.period" else "to a plain type"
        raise UnsupportedError(
            f"the extension type {within} cannot be stored, since its bare values would lose "
            f"their meaning; convert it {advice}, or leave the column out"
        )
    else:
        for number in range(kind.num_fields):
            check_field(kind.field(number), within, depth + 1)
