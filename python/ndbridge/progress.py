"""Progress bars for work that turns out long: in a terminal or a notebook, never in a pipe."""

import sys
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")
_DELAY_SECONDS = 1


def track(items: Iterable[T], rows_in: Callable[[T], int], total: int | None = None) -> Iterator[T]:
    """Yields the items, and shows a bar of their rows in a terminal or a notebook."""
    if "ipykernel" not in sys.modules and not (sys.stderr and sys.stderr.isatty()):
        yield from items
        return
    from tqdm import tqdm

    with tqdm(total=total, unit=" rows", unit_scale=True, delay=_DELAY_SECONDS, leave=False) as bar:
        for item in items:
            yield item
            bar.update(rows_in(item))
