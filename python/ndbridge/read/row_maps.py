"""Ways to choose rows of a parent, most of which hold no number for each row."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from ..arrays.dtypes import Array
from ..arrays.runs import offsets_of, positions

Range = tuple[int, int]
STEP = 1 << 20  # the rows that a walk through a map takes at a time


class RowMap(ABC):
    """Maps rows 0, 1, ... to rows of a parent. It `rises` if they keep order and never repeat."""

    rows: int
    rises: bool = True

    @abstractmethod
    def between(self, start: int, stop: int) -> Array | range:
        """The parent's numbers for a range of these rows."""

    @abstractmethod
    def take(self, rows: Array) -> Array:
        """The parent's numbers for any of these rows."""

    @abstractmethod
    def before(self, bounds: Array) -> Array:
        """How many of the rows lie before each of the parent's rising numbers. It must rise."""

    def arguments(self) -> tuple[Any, ...]:
        """What its constructor takes to make the same map, for a pickle."""
        raise NotImplementedError

    def distinct(self) -> "RowMap":
        """The same rows, rising."""
        if self.rises:
            return self
        return Numbers(np.unique(joined_numbers(list(self.walk()))))

    def walk(self) -> Iterator[Array]:
        """The parent's numbers for all the rows, some at a time."""
        for start in range(0, self.rows, STEP):
            yield as_array(self.between(start, min(start + STEP, self.rows)))


class Span(RowMap):
    """The rows of a slice of the parent."""

    def __init__(self, numbers: range) -> None:
        self.numbers = (
            numbers if len(numbers) > 1 else range(numbers.start, numbers.start + len(numbers))
        )
        self.rows, self.rises = len(numbers), self.numbers.step > 0

    def arguments(self) -> tuple[Any, ...]:
        return (self.numbers,)

    def between(self, start: int, stop: int) -> range:
        return self.numbers[start:stop]

    def take(self, rows: Array) -> Array:
        return np.asarray(rows * self.numbers.step + self.numbers.start)

    def before(self, bounds: Array) -> Array:
        return np.asarray(-((self.numbers.start - bounds) // self.numbers.step)).clip(0, self.rows)

    def distinct(self) -> RowMap:
        return self if self.rises else Span(self.numbers[::-1])


class Numbers(RowMap):
    def __init__(self, numbers: Array) -> None:
        self.numbers, self.rows = numbers, len(numbers)
        self.rises = bool((numbers[1:] > numbers[:-1]).all())

    def arguments(self) -> tuple[Any, ...]:
        return (self.numbers,)

    def between(self, start: int, stop: int) -> Array:
        return self.numbers[start:stop]

    def take(self, rows: Array) -> Array:
        return self.numbers.take(rows)

    def before(self, bounds: Array) -> Array:
        return np.asarray(self.numbers.searchsorted(bounds))


class Stretches(RowMap):
    """Runs of the parent's consecutive rows, none of them empty."""

    def __init__(self, starts: Array, lengths: Array) -> None:
        self._starts, self.offsets = starts, offsets_of(lengths)
        self.rows = int(self.offsets[-1])
        self.rises = bool((starts[1:] >= (starts + lengths)[:-1]).all())

    def arguments(self) -> tuple[Any, ...]:
        return self._starts, np.diff(self.offsets)

    def between(self, start: int, stop: int) -> Array:
        first, last = self.offsets.searchsorted([start, stop - 1], "right") - 1
        bounds = self.offsets[first : last + 2].clip(start, stop)
        return positions(self.take(bounds[:-1]), np.diff(bounds))

    def take(self, rows: Array) -> Array:
        runs = self.offsets.searchsorted(rows, "right") - 1
        return np.asarray(rows + self._starts.take(runs) - self.offsets.take(runs))

    def before(self, bounds: Array) -> Array:
        if not self.rows:
            return np.zeros(len(bounds), np.int64)
        runs = (self._starts.searchsorted(bounds, "right") - 1).clip(0)
        reached = self.offsets[runs] + bounds - self._starts[runs]
        return np.asarray(reached.clip(self.offsets[runs], self.offsets[runs + 1]))


class Joined(RowMap):
    """Maps laid end to end. Each chooses from a stretch of the parent, from its rising `firsts`."""

    def __init__(self, parts: Sequence[RowMap], firsts: Sequence[int]) -> None:
        self.parts, self.firsts = parts, np.array(firsts, np.int64)
        self._starts = offsets_of(np.array([part.rows for part in parts], np.int64))
        self.rows, self.rises = int(self._starts[-1]), all(part.rises for part in parts)

    def arguments(self) -> tuple[Any, ...]:
        return list(self.parts), self.firsts.tolist()

    def between(self, start: int, stop: int) -> Array | range:
        found = [
            _shifted(self.parts[number].between(*ranges[0]), int(self.firsts[number]))
            for number, ranges in by_part([(start, stop)], self._starts).items()
        ]
        return found[0] if len(found) == 1 else joined_numbers(found)

    def take(self, rows: Array) -> Array:
        numbers = np.empty(len(rows), np.int64)
        for part, places in grouped(self._starts.searchsorted(rows, "right") - 1):
            numbers[places] = self.parts[part].take(rows[places] - self._starts[part])
            numbers[places] += self.firsts[part]
        return numbers

    def before(self, bounds: Array) -> Array:
        counts = np.empty(len(bounds), np.int64)
        for part, places in grouped(self.firsts[1:].searchsorted(bounds, "right")):
            counts[places] = self.parts[part].before(bounds[places] - self.firsts[part])
            counts[places] += self._starts[part]
        return counts

    def distinct(self) -> RowMap:
        return Joined([part.distinct() for part in self.parts], self.firsts.tolist())


class Through(RowMap):
    """Two maps composed: `outer` chooses among the rows of `inner`."""

    def __init__(self, outer: RowMap, inner: RowMap) -> None:
        self.outer, self.inner = outer, inner
        self.rows, self.rises = outer.rows, outer.rises and inner.rises

    def arguments(self) -> tuple[Any, ...]:
        return self.outer, self.inner

    def between(self, start: int, stop: int) -> Array | range:
        rows = self.outer.between(start, stop)
        if isinstance(rows, range) and rows.step == 1:
            return self.inner.between(rows.start, rows.start + len(rows))
        return self.inner.take(as_array(rows))

    def take(self, rows: Array) -> Array:
        return self.inner.take(self.outer.take(rows))

    def before(self, bounds: Array) -> Array:
        return self.outer.before(self.inner.before(bounds))

    def distinct(self) -> RowMap:
        outer, inner = self.outer.distinct(), self.inner
        if inner.rises:
            return Through(outer, inner)
        if isinstance(inner, Span):
            return Through(_Mirrored(outer, inner.rows), inner.distinct())
        return super().distinct()


class _Mirrored(RowMap):
    """The rows of a rising map, as they lie in its parent read backwards."""

    def __init__(self, rising: RowMap, parent_rows: int) -> None:
        self._map, self._last, self.rows = rising, parent_rows - 1, rising.rows

    def between(self, start: int, stop: int) -> Array:
        return self._last - as_array(self._map.between(self.rows - stop, self.rows - start))[::-1]

    def take(self, rows: Array) -> Array:
        return self._last - self._map.take(self.rows - 1 - rows)

    def before(self, bounds: Array) -> Array:
        return self.rows - self._map.before(self._last + 1 - bounds[::-1])[::-1]


def through(outer: RowMap, inner: RowMap) -> RowMap:
    """Composes two maps, as a single simple map where it can."""
    if isinstance(outer, Numbers):
        return Numbers(inner.take(outer.numbers))
    if isinstance(outer, Span) and isinstance(inner, Span):
        a, b = outer.numbers, inner.numbers
        first = b.start + a.start * b.step
        return Span(range(first, first + len(a) * a.step * b.step, a.step * b.step))
    is_plain = isinstance(inner, Span) and (inner.numbers.start, inner.numbers.step) == (0, 1)
    return outer if is_plain else Through(outer, inner)


def within(rising: RowMap, starts: Array) -> dict[int, RowMap]:
    """For each part of the parent that holds any of the rows: those, counted from its start."""
    found: dict[int, RowMap] = {}
    ends, sizes = rising.before(starts).tolist(), np.diff(starts).tolist()
    for number, (first, stop) in enumerate(pairwise(ends)):
        if stop - first == sizes[number] > 0:
            found[number] = Span(range(sizes[number]))
        elif first < stop:
            found[number] = Joined([Through(Span(range(first, stop)), rising)], [-starts[number]])
    return found


def as_array(numbers: Array | range) -> Array:
    if isinstance(numbers, range):
        return np.arange(len(numbers), dtype=np.int64) * numbers.step + numbers.start
    return numbers


def joined_numbers(parts: Sequence[Array | range]) -> Array:
    return np.concatenate([np.zeros(0, np.int64), *map(as_array, parts)])


def _shifted(numbers: Array | range, shift: int) -> Array | range:
    if isinstance(numbers, range):
        return range(numbers.start + shift, numbers.stop + shift, numbers.step)
    return numbers + shift


def grouped(keys: Array) -> Iterator[tuple[int, Array]]:
    """Each distinct key, rising, with the places at which it stands."""
    order = keys.argsort(kind="stable")
    bounds = np.flatnonzero(np.diff(keys[order], prepend=-1, append=-1))
    return ((int(keys[order[a]]), order[a:b]) for a, b in pairwise(bounds.tolist()))


def by_part(ranges: Sequence[Range], starts: Array) -> dict[int, list[Range]]:
    """Cuts ranges where parts meet, and counts each from the start of its part."""
    found: dict[int, list[Range]] = {}
    for start, stop in ranges:
        while start < stop:
            number = int(starts.searchsorted(start, "right")) - 1
            first, end = int(starts[number]), min(stop, int(starts[number + 1]))
            found.setdefault(number, []).append((start - first, end - first))
            start = end
    return found
