"""A dataset's rows for Arrow and pandas."""

from collections.abc import Iterable
from typing import Any

from ..arrays.inference import type_of
from ..arrays.nodes import Struct
from ..arrays.types import nulls_within
from ..arrow.vector_marks import marks_for
from ..errors import InvalidError, require
from ..read.rows import Rows
from ..read.view import View
from ..table import provenance

_BATCH_ELEMENTS = 8 << 20  # were every vector dense


def arrow_stream(source: Rows, view: View, names: list[str]) -> Any:
    """A `RecordBatchReader`, which reads rows only as they are asked for."""
    pa = require("pyarrow", "formats")
    from ..arrow.plain import to_batch

    source.check_stacks(names)
    view, types = view.masking(names), source.described_schema
    widths = [source.schema.fields[name].width for name in view.densified(source.schema)]
    step = max(1, _BATCH_ELEMENTS // (sum(filter(None, widths)) or 1))

    def shown(table: Struct) -> Any:
        return to_batch(view.apply_to_table(table, types))

    # A list that is shown dense has no width until a row says.
    is_open = any(source.schema.fields[name].item for name in view.conversion.layouts)
    first = source.read(0, min(source.rows, 1000 * is_open), names)
    schema, marks = shown(first).schema, marks_for(type_of(view.apply_to_table(first, types)))

    def batches() -> Iterable[Any]:
        for table in source.stream(names):
            for start in range(0, table.rows, step):
                batch = shown(table.slice(start, min(start + step, table.rows)))
                if batch.schema != schema:
                    raise InvalidError("lists must be equally long to be dense; or give shapes=")
                yield batch

    metadata = {provenance.KEY: ", ".join(source.stamps)} if source.stamps else {}
    return pa.RecordBatchReader.from_batches(schema.with_metadata(metadata | marks), batches())


def to_pandas(source: Rows, view: View, names: list[str]) -> Any:
    pandas = require("pandas")
    table, columns = arrow_stream(source, view, names).read_all(), {}
    for name, column in zip(names, table.columns, strict=True):
        stored = source.schema.fields[name]
        # numpy's types would turn a null into NaN, and with it integers into floats.
        if nulls_within(stored) and name not in view.fill and stored.kind not in ("text", "bytes"):
            columns[name] = pandas.arrays.ArrowExtensionArray(column)
        else:
            columns[name] = column.to_pandas(date_as_object=False)
    frame = pandas.DataFrame(columns, index=pandas.RangeIndex(source.rows))
    frame.attrs = {k.decode(): v.decode() for k, v in (table.schema.metadata or {}).items()}
    return frame
