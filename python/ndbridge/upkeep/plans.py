"""Work on many shards: the driver plans, a runner runs the tasks, and the driver combines."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from ..format.documents import Json
from ..progress import track
from ..table.shards import Shard
from .sources import Source

T = TypeVar("T")

_TASK_BYTES = 128 << 20
_LEAST_TASKS = 16
_OPENING_BYTES = 4 << 20  # what opening a shard counts as, as it does for Spark's files

# A task's function, which an executor finds by its name in `tasks.py`. It is given the sources, the
# plan's settings and the task. It may be run twice, and then only one of the results counts.
Work = Callable[[Sequence[Source], Json, Json], Json]


@dataclass(frozen=True)
class Plan:
    """Tasks, made as they run, that each tell their `rows` and `bytes`. All is JSON with arrays."""

    work: Work
    sources: Sequence[Source]
    settings: Json
    tasks: Iterable[Json]
    rows: int
    bytes: int
    held_bytes: int = 0  # the most that a task keeps in memory, besides the table that it is at
    result_bytes: int = 0  # about the most that a result takes
    needs_zstd: bool = False


# Gives each task with its result, in the plan's order.
Runner = Callable[[Plan], Iterable[tuple[Json, Json]]]


def results(plan: Plan, runner: Runner) -> Iterator[Json]:
    """Runs the plan, reports its progress, and yields each task's result."""
    return (result for _, result in track(runner(plan), lambda done: done[0]["rows"], plan.rows))


def sizes(shards: Sequence[Shard]) -> Json:
    return {"rows": sum(s.rows for s in shards), "bytes": sum(s.decoded_bytes for s in shards)}


def grouped(items: Sequence[T], bytes_of: Callable[[T], int]) -> Iterator[list[T]]:
    """Groups neighbours into tasks. No runner has a say, so that all round a sum alike."""
    costs = [bytes_of(item) + _OPENING_BYTES for item in items]
    limit = min(_TASK_BYTES, sum(costs) // _LEAST_TASKS)
    first = cost = 0
    for stop, more in enumerate(costs, 1):
        if (cost := cost + more) >= limit or stop == len(costs):
            yield list(items[first:stop])
            first, cost = stop, 0
