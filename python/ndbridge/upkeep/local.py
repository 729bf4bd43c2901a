"""Runs a plan's tasks in this process."""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from itertools import takewhile

from ..format.documents import Json
from ..read.shard_reader import STREAM_BYTES
from ..runtime.threads import CORES, ahead
from .plans import Plan

_ROOM = 512 << 20  # for what the tasks under way hold together, unless one alone holds more


def on_threads(plan: Plan) -> Iterator[tuple[Json, Json]]:
    """Runs the tasks on threads. A failure waits for those under way, so none writes after it."""
    work: Callable[[Json], Json] = partial(plan.work, plan.sources, plan.settings)
    threads = min(CORES, _ROOM // (STREAM_BYTES + plan.held_bytes + plan.result_bytes))
    is_small = plan.bytes <= 2 * STREAM_BYTES and not any(s.store.is_remote for s in plan.sources)
    if threads < 2 or is_small:
        yield from ((task, work(task)) for task in plan.tasks)
        return
    failures: list[Exception] = []

    def attempt(task: Json) -> tuple[Json, Json | Exception]:
        try:
            return task, work(task)
        except Exception as failure:
            failures.append(failure)
            return task, failure

    jobs = (partial(attempt, task) for task in takewhile(lambda _: not failures, plan.tasks))
    with closing(ahead(jobs, threads)) as outcomes:
        for task, outcome in outcomes:
            if isinstance(outcome, Exception):
                for _ in outcomes:
                    pass
                raise outcome
            yield task, outcome
