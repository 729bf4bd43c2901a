"""Holds a window's scalar columns as one narrow record for each row.

A shuffle then waits for memory once for each row, and not once for each value. Only the kernel has
records; without it, each column is gathered alone.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from ..errors import DamagedError, InvalidError
from ..runtime.threads import on_cores
from . import kernel
from .cast import cast_values
from .dtypes import Array, storage
from .early import Early, cast_entries
from .kernel import address
from .nodes import Dense, Node, Nullable, split_nulls, valid_rows
from .packed import (
    BITS,
    DICTIONARY,
    FLOAT32,
    FROM_DOUBLE,
    FROM_INTEGER,
    Allocate,
    Packed,
    of_one_mode,
    unpacked,
)

_MOST_RECORD_BYTES, _PADDING = 512, 16  # as in kernel.c
_BYTES_FOR_A_THREAD = 4 << 20
_TO_FLOAT32 = {"float64": FROM_DOUBLE, "int32": FROM_INTEGER, "int64": FROM_INTEGER}


class _Words(NamedTuple):
    """One piece of an array, and how its words become those of a record."""

    words: Array
    mode: int = BITS
    entries: Array | None = None


@dataclass
class _Field:
    """One array in the records, and how its words there become elements of `dtype`."""

    pieces: list[_Words]
    width: int
    dtype: str
    mode: int = BITS
    entries: Array | None = None
    filler: int | None = None
    valid: Sequence[Array | None] = ()  # by piece, if there is a filler


def is_scalar(node: Node) -> bool:
    inner = node.inner if isinstance(node, Nullable) else node
    return isinstance(inner, Dense) and inner.values.ndim == 1 and inner.values.dtype.itemsize <= 8


class Records:
    """Scalar columns, each given as its pieces. It raises `InvalidError` if an early cast fails."""

    def __init__(
        self, columns: Mapping[str, Sequence[Node]], early: Early, allocate: Allocate
    ) -> None:
        fields: list[_Field] = []
        self._columns: dict[str, tuple[int, int | None]] = {}  # the fields of values and flags
        for name, nodes in columns.items():
            fields.append(
                values := _values_field(nodes, early.dtypes.get(name), early.fillers.get(name))
            )
            is_masked = values.filler is None and any(isinstance(n, Nullable) for n in nodes)
            self._columns[name] = len(fields) - 1, len(fields) if is_masked else None
            if is_masked:
                fields.append(_Field([_Words(valid_rows(node)) for node in nodes], 1, "bool"))
        self._blocks = {}
        for name, members in early.blocks.items():
            found = [self._columns.get(member, (0, 0)) for member in members]
            if (
                all(flags is None for _, flags in found)
                and len({fields[n].dtype for n, _ in found}) == 1
            ):
                self._blocks[name] = [self._columns.pop(member)[0] for member in members]
        self._dtypes = [field.dtype for field in fields]
        self._entries = [field.entries for field in fields]  # which the lanes point to
        self._lanes = np.array(list(map(_lane_out, fields)), np.uint64)
        self._rows = sum(len(piece.words) for piece in fields[0].pieces)
        self._parts: list[tuple[slice, Array, int]] = []
        first = 0
        while first < len(fields):
            ends = list(
                accumulate(field.width for field in fields[first : first + _MOST_RECORD_BYTES])
            )
            ends = [end for end in ends if end <= _MOST_RECORD_BYTES]
            some = slice(first, first := first + len(ends))
            self._lanes[some, _AT] = places = [0, *ends[:-1]]
            records = allocate(self._rows * ends[-1] + _PADDING)
            _pack(fields[some], places, records, ends[-1])
            self._parts.append((some, records, ends[-1]))

    def gather(self, picks: Array) -> dict[str, Node]:
        """Copies the rows with these numbers into a column for each name or block."""
        picks, lanes = kernel.contiguous_int64(picks), self._lanes.copy()
        found: dict[str, Node] = {}
        arrays = {
            n: np.empty(len(picks), storage(self._dtypes[n]))
            for pair in self._columns.values()
            for n in pair
            if n is not None
        }
        lanes[list(arrays), _VALUES] = list(map(address, arrays.values()))
        for name, (values, flags) in self._columns.items():
            node = Dense(arrays[values], self._dtypes[values])
            found[name] = node if flags is None else Nullable(node, arrays[flags])
        for name, members in self._blocks.items():
            dtype = self._dtypes[members[0]]
            found[name] = Dense(
                matrix := np.empty((len(picks), len(members)), storage(dtype)), dtype
            )
            lanes[members, _VALUES] = address(matrix) + matrix.itemsize * np.arange(len(members))
            lanes[members, _STEP] = matrix.itemsize * len(members)
        for some, records, stride in self._parts:
            own, held = lanes[some], (address(records), self._rows, stride)
            if not kernel.library.nb_spread(
                address(own), len(own), *held, address(picks), len(picks)
            ):
                raise DamagedError("a row or a code lies outside its array")
        return found


_VALUES, _STEP, _AT = 0, 1, 4  # places in the struct `Lane` of kernel.c


def _lane_out(field: _Field) -> tuple[int, ...]:
    size, entries = storage(field.dtype).itemsize, field.entries
    count = 0 if entries is None else len(entries)
    return 0, size, 0, 0, 0, address(entries), count, size, field.width, field.mode


def _pack(fields: Sequence[_Field], places: Sequence[int], records: Array, stride: int) -> None:
    def lane_in(field: _Field, at: int, number: int) -> tuple[int, ...]:
        words, mode, entries = field.pieces[number]
        nulls = (address(field.valid[number]), field.filler or 0) if field.valid else (0, 0)
        codes = (0, 0) if entries is None else (address(entries), len(entries))
        return address(words), words.itemsize, *nulls, at, *codes, field.width, words.itemsize, mode

    def fill(job: tuple[Array, int, int, int]) -> None:
        lanes, start, stop, row = job
        to = address(records) + row * stride
        if not kernel.library.nb_pack(address(lanes), len(lanes), start, stop, to, stride):
            raise InvalidError("a value does not fit its type")

    jobs, row, step = [], 0, _BYTES_FOR_A_THREAD // stride
    for number, piece in enumerate(fields[0].pieces):
        rows = len(piece.words)
        if any(len(field.pieces[number].words) != rows for field in fields):
            raise DamagedError("columns differ in their rows")
        lanes = np.array(
            [lane_in(*pair, number) for pair in zip(fields, places, strict=True)], np.uint64
        )
        jobs += [(lanes, n, min(n + step, rows), row + n) for n in range(0, rows, step)]
        row += rows
    on_cores(fill, jobs, row // step)


def _values_field(nodes: Sequence[Node], target: str | None, filler: int | None) -> _Field:
    """Chooses the narrowest words for a column's values, after its cast and its fill."""
    pairs: Any = list(map(split_nulls, nodes))
    source, valid = pairs[0][0].dtype, [flags for _, flags in pairs]
    filler = None if all(flags is None for flags in valid) else filler
    parts: Sequence[Any] = [inner.values for inner, _ in pairs]
    if parts[0].dtype.itemsize <= 2:
        parts = [
            p if isinstance(p, Packed) else Packed(p.view(f"u{p.itemsize}"), p.dtype) for p in parts
        ]
    parts, target = of_one_mode(parts), target or source
    mode = parts[0].mode if isinstance(parts[0], Packed) else None
    width = 0 if mode is None else max(part.words.itemsize for part in parts)
    if mode == DICTIONARY:
        field = _with_one_dictionary(parts, source, target, filler)
    elif mode is not None and source == target and filler is None:
        field = _Field([_Words(part.words) for part in parts], width, target, mode)
    elif mode == BITS and width <= 2:
        field = _with_each_word_listed(parts, source, target, filler)
    else:
        pieces = [_as_elements(part, source, target) for part in parts]
        field = _Field(pieces, storage(target).itemsize, target, filler=filler)
    field.valid = () if filler is None else valid
    return field


def _with_one_dictionary(
    parts: Sequence[Any], source: str, target: str, filler: int | None
) -> _Field:
    """Recodes the pieces to one dictionary. If that would be too long, records hold the values."""
    own = {id(part.entries): part.entries for part in parts}
    entries = _and_filler(cast_entries(np.concatenate(list(own.values())), source, target), filler)
    field, table = _Field([], entries.itemsize, target, filler=filler), entries
    if numbered := kernel.number([(None, entries)], len(entries)):
        table = numbered[0].astype(np.min_scalar_type(len(numbered[1]) - 1))
        code = None if filler is None else int(table[-1])
        field = _Field([], table.itemsize, target, DICTIONARY, entries.take(numbered[1]), code)
    firsts = dict(zip(own, accumulate(map(len, own.values()), initial=0), strict=False))
    for part in parts:
        first = firsts[id(part.entries)]
        field.pieces.append(
            _Words(part.words, DICTIONARY, table[first : first + len(part.entries)])
        )
    return field


def _with_each_word_listed(
    parts: Sequence[Any], source: str, target: str, filler: int | None
) -> _Field:
    """Keeps small numbers as they are, as codes for what each is shown as."""
    count = 1 + max(int(part.words.max(initial=0)) for part in parts)
    every = np.arange(count, dtype=f"u{storage(source).itemsize}")
    entries = _and_filler(cast_entries(every, source, target), filler)
    width, code = np.min_scalar_type(len(entries) - 1).itemsize, None if filler is None else count
    return _Field([_Words(part.words) for part in parts], width, target, DICTIONARY, entries, code)


def _and_filler(entries: Array, filler: int | None) -> Array:
    return entries if filler is None else np.append(entries, entries.dtype.type(filler))


def _as_elements(part: Array | Packed, source: str, target: str) -> _Words:
    if isinstance(part, Packed) and part.mode == FLOAT32 and target in ("float32", "float64"):
        return _Words(part.words, BITS if target == "float32" else FLOAT32)
    if target == "float32" and source in _TO_FLOAT32:
        return _Words(unpacked(part), _TO_FLOAT32[source])
    return _Words(cast_values(unpacked(part), source, target))
