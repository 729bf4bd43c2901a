"""The ways to choose rows of one or more datasets."""

import threading
from collections.abc import Sequence
from functools import partial, reduce

import numpy as np

from ..arrays.dtypes import Array
from ..arrays.runs import joined_offsets, offsets_of
from ..errors import InvalidError
from ..table.filters import Condition, Filter, columns_of, matching_rows, never_null
from .adapting import joined_type
from .flag_maps import Bitmap, blank_planes, packed, set_bits
from .groups import Groups
from .row_maps import STEP, Joined, Numbers, Span
from .rows import Lineage, Rows
from .splits import Split
from .stacked_rows import Stacked


def chosen(source: Rows, rows: Array | range) -> Rows:
    """The subset with these row numbers, which must be in range."""
    if isinstance(rows, range):
        return source.narrowed(Span(rows), source.lineage)
    return source.narrowed(Numbers(rows), source.lineage.picked)


def flagged(source: Rows, mask: Array) -> Rows:
    steps = (mask[start : start + STEP] for start in range(0, len(mask), STEP))
    return source.narrowed(Bitmap(packed(steps, source.rows), source.rows), source.lineage.picked)


def filtered(source: Rows, filters: Sequence[Condition]) -> Rows:
    if source.stacks:
        return Stacked(filtered(source.unstacked, filters), source.stacks)
    if source.is_whole:
        names = source.reader.manifest.partition_by
        if whole := [f for f in filters if isinstance(f, Filter) and f.is_about(names)]:
            found_rows = Rows([source.reader.within(whole)], lineage=source.lineage.picked)
            source = found_rows.only(list(source.schema.fields))
        filters = [condition for condition in filters if condition not in whole]
    if not filters:
        return source
    if isinstance(source, Groups) or not source.is_uniform:
        tables = source.unstacked.stream(columns_of(filters))
        flags = (matching_rows(filters, keys) for keys in tables)
        found = Bitmap(packed(flags, source.rows), source.rows)
    else:
        found = _matching_stored_rows(source, filters)
        if not source.is_whole:
            found = Bitmap(packed(map(found.has, source.chosen.walk()), source.rows), source.rows)
    return source.narrowed(found, source.lineage.picked, never_null(filters))


def split(source: Rows, how: Split) -> list[Rows]:
    return [source.narrowed(*part) for part in how.parts_of(source.unstacked)]


def joined(sources: Sequence[Rows]) -> Rows:
    """Lays the sources end to end. Raises unless each could be merged into the first."""
    if groups := [source for source in sources if isinstance(source, Groups)]:
        if len(groups) < len(sources) or len({source.key for source in groups}) > 1:
            raise InvalidError("groups go together only with other groups by the same key")
        offsets = joined_offsets([source.offsets for source in groups])
        return Groups(joined([source.members for source in groups]), groups[0].key, offsets)
    if any(source.stacks for source in sources):
        if len({repr(sorted(source.stacks.items())) for source in sources}) > 1:
            raise InvalidError(
                "the datasets must be opened with the same stack=, dtypes= and fill="
            )
        return Stacked(joined([source.unstacked for source in sources]), sources[0].stacks)
    firsts = offsets_of(np.array([source.starts[-1] for source in sources]))[:-1].tolist()
    types = reduce(joined_type, (source.schema for source in sources))
    readers = [reader for source in sources for reader in source.readers]
    lineage = Lineage(True, frozenset.intersection(*(s.lineage.draws for s in sources)))
    whole = Rows(readers, Joined([source.chosen for source in sources], firsts), types, lineage)
    _ = whole.described_schema  # which refuses labels and features that mean something else
    return whole


def _matching_stored_rows(source: Rows, filters: Sequence[Condition]) -> Bitmap:
    """Flags the stored rows that match, in the shards that hold any of the source's rows."""
    rows, turn = int(source.starts[-1]), threading.Lock()
    planes = blank_planes(rows)

    def mark(first: int, start: int, flags: Array) -> None:
        with turn:  # neighbouring shards may share a byte
            set_bits(planes[0], first + start, flags)

    for reader, kept, first in zip(
        source.readers, source.kept, source.starts.tolist(), strict=False
    ):
        reader.match(filters, list(kept), partial(mark, first))
    return Bitmap(planes, rows)
