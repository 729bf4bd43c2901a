"""Reads the tree of arrays in a file.

Opening checks the tree against the header, and gives a `Stored` that reads any range of rows.
Offsets and indices are checked as those rows are read. Their elements may still be packed.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import cast

import numpy as np

from ..arrays import loops, nodes
from ..arrays.concat import copy
from ..arrays.dtypes import NUMERIC, WIDE_DECIMAL, Array, storage
from ..arrays.gather import unpacked_node
from ..arrays.nodes import Node
from ..arrays.packed import BITS, Packed, unpacked
from ..arrays.runs import check_indices
from ..errors import DamagedError
from ..runtime.ranges import Ranges
from . import documents
from .documents import Json, get
from .repeats import MAX_ROW_BYTES, MAX_ROWS
from .small_floats import widened
from .tensor import Tensor
from .tensors import TensorFile

_STRING_BYTES = 80  # what Python takes for one, beside its characters


@dataclass(frozen=True)
class Stored:
    rows: int | None  # None if it is no column, and `read` then ignores its range
    read: Callable[[int, int], Node]
    fields: dict[str, "Stored"] = field(default_factory=dict)

    def whole(self) -> Node:
        return unpacked_node(self.read(0, self.rows or 0))


def decode(file: TensorFile) -> Stored:
    """Checks a file's tree against its header, and gives a `Stored` that reads its rows."""
    if file.description is not None:
        return _Decoder(file).node(get(file.description, "root", dict), 1)
    fields = [
        {"name": name, "kind": "dense", "dtype": tensor.dtype, "values": name}
        for name, tensor in file.tensors.items()
    ]
    stored = _Decoder(file).node({"kind": "dict", "fields": fields}, 1)

    def with_floats(start: int, stop: int) -> Node:
        floats = {
            name: nodes.Dense(widened(file.tensors[name].whole(), kind), "float32")
            for name, kind in file.small_floats.items()
        }
        return nodes.Dict({**cast(nodes.Dict, stored.read(start, stop)).fields, **floats})

    return replace(stored, read=with_floats)


class _Decoder:
    def __init__(self, file: TensorFile) -> None:
        self._file = file
        self._tensors = file.tensors

    def node(self, spec: Json, depth: int) -> Stored:
        """Checks one node's description, and gives its reader."""
        documents.check_nesting(depth)
        # Not an attribute: that cycle would keep the file mapped until a garbage collection.
        kinds = {
            "dense": self._open_dense,
            "sparse": self._open_sparse,
            "text": self._open_text,
            "bytes": self._open_text,
            "list": self._open_list,
            "struct": self._open_struct,
            "sequence": self._open_sequence,
            "dict": self._open_dict,
            "reshaped": self._open_reshaped,
        }
        kind = get(spec, "kind", str)
        if kind not in kinds:
            raise DamagedError(f"{kind!r:.60} is no kind of array")
        stored = kinds[kind](spec, depth + 1)
        if "valid" not in spec:
            return stored
        valid = self._find_flat_tensor(spec, "valid", "bool")
        if valid.shape != (stored.rows,) or kind == "sequence":
            raise DamagedError(f"tensor {valid.name!r} must have one flag for each row")
        return Stored(stored.rows, lambda a, b: nodes.Nullable(stored.read(a, b), valid.rows(a, b)))

    def _find_tensor(self, spec: Json, key: str, *dtypes: str) -> Tensor:
        name = get(spec, key, str)
        if name not in self._tensors or self._tensors[name].dtype not in dtypes:
            raise DamagedError(f"there is no tensor {name!r:.60} of type {' or '.join(dtypes)}")
        return self._tensors[name]

    def _find_flat_tensor(self, spec: Json, key: str, *dtypes: str) -> Tensor:
        tensor = self._find_tensor(spec, key, *dtypes)
        if len(tensor.shape) != 1:
            raise DamagedError(f"tensor {tensor.name!r} must have one axis, found {tensor.shape}")
        return tensor

    def _open_runs(
        self, spec: Json, total: int | None, build: Callable[[Array, int, int], Node]
    ) -> Stored:
        """Makes a reader that checks the offsets of a range of rows, and passes them to `build`."""
        tensor = self._find_flat_tensor(spec, "offsets", "int64")
        rows = tensor.shape[0] - 1
        if rows < 0 or total is None:
            raise DamagedError(f"tensor {tensor.name!r} is empty, or its items are no column")

        def read(start: int, stop: int) -> Node:
            offsets = tensor.rows(start, stop + 1)
            first, last = int(offsets[0]), int(offsets[-1])
            ends_fit = (start > 0 or first == 0) and (stop < rows or last == total)
            if not ends_fit or first < 0 or last > total or (offsets[1:] < offsets[:-1]).any():
                raise DamagedError(f"the offsets in {tensor.name!r} must rise from 0 to {total}")
            return build(offsets - first if first else offsets, first, last)

        return Stored(rows, read)

    def _open_dense(self, spec: Json, _: int) -> Stored:
        dtype = documents.dtype(spec)
        tensor = self._find_tensor(spec, "values", dtype if dtype in NUMERIC else "int64")
        wide = storage(dtype) == WIDE_DECIMAL
        if wide and tensor.shape[-1:] != (2,):
            raise DamagedError(f"tensor {tensor.name!r} must end in an axis of 2 to hold {dtype}")
        rows = tensor.shape[0] if len(tensor.shape) > wide else None

        def read(start: int, stop: int) -> Node:
            rows_of = tensor.rows if wide else tensor.packed_rows
            values = tensor.whole() if rows is None else rows_of(start, stop)
            return nodes.Dense(values.view(WIDE_DECIMAL)[..., 0] if wide else values, dtype)

        return Stored(rows, read)

    def _open_sparse(self, spec: Json, _: int) -> Stored:
        dtype, width = documents.dtype(spec, NUMERIC), documents.width(spec)
        indices = self._find_flat_tensor(spec, "indices", "int32", "int64")
        values = self._find_flat_tensor(spec, "values", dtype)
        if indices.shape != values.shape:
            raise DamagedError(f"tensors {indices.name!r} and {values.name!r} differ in length")
        checked = Ranges()

        def build(offsets: Array, first: int, last: int) -> Node:
            columns = indices.packed_rows(first, last)
            if checked.gaps(first, last):
                if not loops.chosen.rise(offsets, columns, width or 0):
                    check_indices(offsets, unpacked(columns), width or 0, DamagedError)
                checked.add(first, last)
            return nodes.Sparse(offsets, columns, values.packed_rows(first, last), dtype, width)

        return self._open_runs(spec, values.shape[0], build)

    def _open_text(self, spec: Json, _: int) -> Stored:
        data, kind = self._find_flat_tensor(spec, "data", "uint8"), spec["kind"]
        text = self._open_runs(
            spec, data.shape[0], lambda o, a, b: nodes.Text(o, data.rows(a, b), kind)
        )
        return (
            self._open_coded_text(spec, text)
            if self._file.is_compressed and "codes" in spec
            else text
        )

    def _open_coded_text(self, spec: Json, entries: Stored) -> Stored:
        codes, space, key = (
            self._find_flat_tensor(spec, "codes", "int32"),
            self._file.space,
            object(),
        )
        most, entry_bytes = entries.rows or 0, self._find_flat_tensor(spec, "data", "uint8").size
        if most > MAX_ROWS or entry_bytes > most * MAX_ROW_BYTES:
            raise DamagedError(f"the entries of {codes.name!r} are over their limit")

        def checked_entries() -> nodes.Text:
            text = cast(nodes.Text, entries.whole())
            if np.diff(text.offsets).max(initial=0) > MAX_ROW_BYTES:
                raise DamagedError(f"the entries of {codes.name!r} are over their limit")
            return copy(text)

        def read(start: int, stop: int) -> Node:
            numbers = codes.packed_rows(start, stop)
            is_narrow = isinstance(numbers, Packed) and numbers.mode == BITS
            numbers = numbers.words if is_narrow else unpacked(numbers)
            text = space.recent(key, checked_entries, entry_bytes + _STRING_BYTES * most)
            if len(numbers) and not 0 <= numbers.min() <= numbers.max() < most:
                raise DamagedError(f"a code in {codes.name!r} lies outside the {most} entries")
            return nodes.CodedText(text, numbers)

        return Stored(codes.shape[0], read)

    def _open_list(self, spec: Json, depth: int) -> Stored:
        item = self.node(get(spec, "item", dict), depth)
        return self._open_runs(spec, item.rows, lambda o, a, b: nodes.List(o, item.read(a, b)))

    def _open_fields(self, spec: Json, depth: int) -> dict[str, Stored]:
        return {name: self.node(f, depth) for name, f in documents.named_fields(spec).items()}

    def _open_struct(self, spec: Json, depth: int) -> Stored:
        rows, fields = documents.count(spec, "rows"), self._open_fields(spec, depth)
        if any(child.rows != rows for child in fields.values()):
            raise DamagedError(f"every field of a struct must have its {rows} rows")

        def read(start: int, stop: int) -> Node:
            return nodes.Struct({n: f.read(start, stop) for n, f in fields.items()}, stop - start)

        return Stored(rows, read, fields)

    def _open_dict(self, spec: Json, depth: int) -> Stored:
        fields = self._open_fields(spec, depth)
        return Stored(
            None, lambda *_: nodes.Dict({n: f.whole() for n, f in fields.items()}), fields
        )

    def _open_sequence(self, spec: Json, depth: int) -> Stored:
        tensor = self._find_flat_tensor(spec, "which", "int32")
        parts = [self.node(part, depth) for part in get(spec, "parts", list)]
        counts = [1 if part.rows is None else part.rows for part in parts]

        def read(*_: int) -> Node:
            which = tensor.whole()
            in_range = ((which >= 0) & (which < len(parts))).all()
            if not in_range or np.bincount(which, minlength=len(parts)).tolist() != counts:
                raise DamagedError(f"tensor {tensor.name!r} must use every row of every part once")
            return nodes.Sequence(which, [part.whole() for part in parts])

        return Stored(tensor.shape[0], read)

    def _open_reshaped(self, spec: Json, depth: int) -> Stored:
        shape, inner = documents.shape(spec), get(spec, "item", dict)
        item = self.node(inner, depth)
        if inner["kind"] == "sparse":
            fits = shape[-1:] == (inner.get("width"),) and item.rows == math.prod(shape[:-1])
        else:
            fits = inner["kind"] in ("text", "bytes") and item.rows == math.prod(shape)
        if not fits or "valid" in inner:
            raise DamagedError(f"the {inner['kind']} array does not fill the shape {shape}")

        def read(*_: int) -> Node:
            flat = item.whole()
            assert isinstance(flat, nodes.Text | nodes.Sparse)
            return nodes.Reshaped(flat, shape)

        return Stored(None, read)
