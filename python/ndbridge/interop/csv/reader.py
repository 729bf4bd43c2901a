"""Reads CSV in two passes, so that a late row cannot change a column's type."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...arrays.from_python import check_names
from ...errors import InvalidError, SchemaError
from ..codec import Content, Input, Options
from ..inputs import reading
from .assembly import Assembly, vector_of
from .cells import Cells, read_cells
from .columns import Survey
from .dialect import Dialect, sniff


def read_parts(sources: list[Input], options: Options) -> list[Content]:
    largest = max(sources, key=lambda source: source.size)
    with reading(largest.part):
        main = sniff(largest, options)
    if main is None:
        raise InvalidError("it has no rows")
    dialects, names = [], dict[str, None]()
    for source in sources:
        with reading(source.part):
            dialects.append(main if source is largest else _like(main, source, options))
            check_names(dialects[-1].names)
            names |= dict.fromkeys(dialects[-1].names)
    vectors = {name: vector_of(name, main) for name in names}
    options.check_columns(dict.fromkeys([*vectors.values(), *names]))
    wanted = [name for name in names if options.wants(name) or options.wants(vectors[name])]

    def chunks(source: Input, dialect: Dialect, warns: bool = False) -> Iterator[Cells]:
        places = {name: place for place, name in enumerate(dialect.names)}
        columns = np.array([places.get(name, -1) for name in wanted], np.int64)
        return (cells.of_columns(columns) for cells in read_cells(source, dialect, options, warns))

    survey = Survey(len(wanted))
    for source, dialect in zip(sources, dialects, strict=True):
        with reading(source.part):
            for cells in chunks(source, dialect, warns=True):
                survey.observe(cells, dialect, options)
    assembly = Assembly(wanted, survey, main, options)
    pairs = zip(sources, dialects, strict=True)
    return [Content(assembly.tables(chunks(*pair), pair[1])) for pair in pairs]


def _like(main: Dialect, source: Input, options: Options) -> Dialect:
    """A small part may not show its layout, so it takes that of the largest."""
    dialect = sniff(source, options, main) or replace(main, first_line=2**62)
    if dialect.names == main.names:
        return replace(dialect, names=main.names)  # one list, however many parts there are
    if not main.has_header or not set(dialect.names) & set(main.names):
        raise SchemaError(f"expected the columns {main.names[:6]}, found {dialect.names[:6]}")
    return dialect
