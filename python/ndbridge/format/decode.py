"""Reads the tree of arrays in a file.

Opening checks the tree against the header, and gives a `Stored` that reads any stretches of rows.
Offsets and indices are checked as those rows are read. Their elements may still be packed.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import cast

import numpy as np

from ..arrays import loops, nodes
from ..arrays.concat import copy
from ..arrays.dtypes import NUMERIC, WIDE_DECIMAL, Array, storage
from ..arrays.gather import unpacked_node
from ..arrays.nodes import Node
from ..arrays.packed import BITS, Packed, unpacked
from ..arrays.runs import check_indices, offsets_of
from ..errors import DamagedError
from ..runtime import recent
from ..runtime.ranges import Ranges
from ..runtime.threads import on_cores
from . import documents
from .documents import Json, get
from .repeats import MAX_ROW_BYTES, MAX_ROWS
from .small_floats import widened
from .spans import Spans
from .tensor import Tensor
from .tensors import TensorFile

_INDICES_FOR_A_THREAD = 1 << 20
_STRING_BYTES = 80  # what Python takes for one, beside its characters


@dataclass(frozen=True)
class Stored:
    rows: int | None  # None if it is no column, and `read` then ignores its spans
    read: Callable[[Spans], Node]
    fields: dict[str, "Stored"] = field(default_factory=dict)
    flat: tuple[str, Tensor, Tensor | None] | None = (
        None  # a dense column's dtype, values and flags
    )

    def whole(self) -> Node:
        return unpacked_node(self.read(Spans.one(0, self.rows or 0)))


def read_fields(file: TensorFile, fields: Mapping[str, Stored], spans: Spans) -> dict[str, Node]:
    """Reads the same rows of several columns, and the dense ones among them all at once."""
    tensors = [t for stored in fields.values() for t in (stored.flat or ())[1:] if t]
    parts, found = iter(file.read(tensors, spans) if tensors else ()), {}
    for name, stored in fields.items():
        node = nodes.Dense(next(parts), stored.flat[0]) if stored.flat else stored.read(spans)
        found[name] = nodes.Nullable(node, next(parts)) if stored.flat and stored.flat[2] else node
    return found


def decode(file: TensorFile) -> Stored:
    """Checks a file's tree against its header, and gives a `Stored` that reads its rows."""
    if file.description is not None:
        return _Decoder(file).node(get(file.description, "root", dict), 1)
    fields = [
        {"name": name, "kind": "dense", "dtype": tensor.dtype, "values": name}
        for name, tensor in file.tensors.items()
    ]
    stored = _Decoder(file).node({"kind": "dict", "fields": fields}, 1)

    def with_floats(spans: Spans) -> Node:
        floats = {
            name: nodes.Dense(widened(file.whole(file.tensors[name]), kind), "float32")
            for name, kind in file.small_floats.items()
        }
        return nodes.Dict({**cast(nodes.Dict, stored.read(spans)).fields, **floats})

    return replace(stored, read=with_floats)


def _indices_rise(offsets: Array, indices: Array | Packed, width: int) -> bool:
    step = 1 + _INDICES_FOR_A_THREAD * len(offsets) // max(len(indices), 1)
    parts = [offsets[row : row + step + 1] for row in range(0, len(offsets), step)]
    return all(
        on_cores(lambda part: loops.chosen.rise(part, indices, width), parts, len(parts) // 2)
    )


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
        file, flat = self._file, stored.flat and (*stored.flat[:2], valid)

        def read(spans: Spans) -> Node:
            return nodes.Nullable(stored.read(spans), *file.read([valid], spans))

        return Stored(stored.rows, read, flat=flat)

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
        self, spec: Json, total: int | None, build: Callable[[Array, Spans], Node]
    ) -> Stored:
        """Makes a reader that checks rows' offsets, and gives `build` them and their items."""
        tensor = self._find_flat_tensor(spec, "offsets", "int64")
        rows, file = tensor.shape[0] - 1, self._file
        if rows < 0 or total is None:
            raise DamagedError(f"tensor {tensor.name!r} is empty, or its items are no column")

        def read(spans: Spans) -> Node:
            starts, stops, count, eager = spans
            (part,) = file.read([tensor], Spans(starts, stops + 1, count + len(starts), eager))
            offsets, ends = unpacked(part), (stops - starts + 1).cumsum()
            firsts, lasts = offsets.take(ends - (stops - starts + 1)), offsets.take(ends - 1)
            first, last = int(firsts[0]), int(lasts[-1])
            ends_fit = (starts[0] > 0 or first == 0) and (stops[-1] < rows or last == total)
            if not ends_fit or first < 0 or last > total or (offsets[1:] < offsets[:-1]).any():
                raise DamagedError(f"the offsets in {tensor.name!r} must rise from 0 to {total}")
            if len(starts) > 1:
                offsets = offsets_of(np.delete(np.diff(offsets), ends[:-1] - 1))
            elif first:
                offsets = offsets - first
            return build(offsets, Spans(firsts, lasts, int(offsets[-1]), eager))

        return Stored(rows, read)

    def _open_dense(self, spec: Json, _: int) -> Stored:
        dtype = documents.dtype(spec)
        tensor = self._find_tensor(spec, "values", dtype if dtype in NUMERIC else "int64")
        wide = storage(dtype) == WIDE_DECIMAL
        if wide and tensor.shape[-1:] != (2,):
            raise DamagedError(f"tensor {tensor.name!r} must end in an axis of 2 to hold {dtype}")
        rows, file = tensor.shape[0] if len(tensor.shape) > wide else None, self._file

        def read(spans: Spans) -> Node:
            values = file.whole(tensor) if rows is None else file.read([tensor], spans)[0]
            return nodes.Dense(
                unpacked(values).view(WIDE_DECIMAL)[..., 0] if wide else values, dtype
            )

        return Stored(rows, read, flat=None if wide or rows is None else (dtype, tensor, None))

    def _open_sparse(self, spec: Json, _: int) -> Stored:
        dtype, width = documents.dtype(spec, NUMERIC), documents.width(spec)
        indices = self._find_flat_tensor(spec, "indices", "int32", "int64")
        values = self._find_flat_tensor(spec, "values", dtype)
        if indices.shape != values.shape:
            raise DamagedError(f"tensors {indices.name!r} and {values.name!r} differ in length")
        checked, file = Ranges(), self._file

        def build(offsets: Array, entries: Spans) -> Node:
            columns, elements = file.read([indices, values], entries)
            first, last = int(entries.starts[0]), int(entries.stops[-1])
            if checked.gaps(first, last):
                if not _indices_rise(offsets, columns, width or 0):
                    check_indices(offsets, unpacked(columns), width or 0, DamagedError)
                if last - first == entries.rows:
                    checked.add(first, last)
            return nodes.Sparse(offsets, columns, elements, dtype, width)

        return self._open_runs(spec, values.shape[0], build)

    def _open_text(self, spec: Json, _: int) -> Stored:
        data, kind, file = self._find_flat_tensor(spec, "data", "uint8"), spec["kind"], self._file
        text = self._open_runs(
            spec, data.shape[0], lambda o, spans: nodes.Text(o, file.read([data], spans)[0], kind)
        )
        return self._open_coded_text(spec, text) if file.is_compressed and "codes" in spec else text

    def _open_coded_text(self, spec: Json, entries: Stored) -> Stored:
        codes, file, key = self._find_flat_tensor(spec, "codes", "int32"), self._file, object()
        most, entry_bytes = entries.rows or 0, self._find_flat_tensor(spec, "data", "uint8").size
        if most > MAX_ROWS or entry_bytes > most * MAX_ROW_BYTES:
            raise DamagedError(f"the entries of {codes.name!r} are over their limit")

        def checked_entries() -> nodes.Text:
            text = cast(nodes.Text, entries.whole())
            if np.diff(text.offsets).max(initial=0) > MAX_ROW_BYTES:
                raise DamagedError(f"the entries of {codes.name!r} are over their limit")
            return recent.keep(key, copy(text), entry_bytes + _STRING_BYTES * most)

        def read(spans: Spans) -> Node:
            (numbers,) = file.read([codes], spans)
            is_narrow = isinstance(numbers, Packed) and numbers.mode == BITS
            numbers = numbers.words if is_narrow else unpacked(numbers)
            text = recent.get(key) or checked_entries()
            if len(numbers) and not 0 <= numbers.min() <= numbers.max() < most:
                raise DamagedError(f"a code in {codes.name!r} lies outside the {most} entries")
            return nodes.CodedText(text, numbers)

        return Stored(codes.shape[0], read)

    def _open_list(self, spec: Json, depth: int) -> Stored:
        item = self.node(get(spec, "item", dict), depth)
        return self._open_runs(spec, item.rows, lambda o, spans: nodes.List(o, item.read(spans)))

    def _open_fields(self, spec: Json, depth: int) -> dict[str, Stored]:
        return {name: self.node(f, depth) for name, f in documents.named_fields(spec).items()}

    def _open_struct(self, spec: Json, depth: int) -> Stored:
        rows, fields = documents.count(spec, "rows"), self._open_fields(spec, depth)
        if any(child.rows != rows for child in fields.values()):
            raise DamagedError(f"every field of a struct must have its {rows} rows")
        file = self._file

        def read(spans: Spans) -> Node:
            return nodes.Struct(read_fields(file, fields, spans), spans.rows)

        return Stored(rows, read, fields)

    def _open_dict(self, spec: Json, depth: int) -> Stored:
        fields = self._open_fields(spec, depth)
        return Stored(
            None, lambda *_: nodes.Dict({n: f.whole() for n, f in fields.items()}), fields
        )

    def _open_sequence(self, spec: Json, depth: int) -> Stored:
        tensor = self._find_flat_tensor(spec, "which", "int32")
        parts = [self.node(part, depth) for part in get(spec, "parts", list)]
        counts, file = [1 if part.rows is None else part.rows for part in parts], self._file

        def read(_: Spans) -> Node:
            which = file.whole(tensor)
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

        def read(_: Spans) -> Node:
            flat = item.whole()
            assert isinstance(flat, nodes.Text | nodes.Sparse)
            return nodes.Reshaped(flat, shape)

        return Stored(None, read)
