"""Which positions of an epoch's order each step of one rank takes."""

from dataclasses import dataclass

import numpy as np

from ..arrays.dtypes import Array
from ..arrays.runs import positions
from ..errors import InvalidError
from .settings import BatchSettings

_TURN, _GOLDEN_TURN = 1 << 31, 1327217885


@dataclass(frozen=True)
class Steps:
    """One rank's steps in an epoch.

    With `even`, the ranks share a short last step equally, as they do wherever one would get none.
    """

    settings: BatchSettings
    even: bool = False

    def __post_init__(self) -> None:
        plan = self.settings
        left, ranks = plan.rows - plan.start, plan.world_size
        if 0 < left < ranks and not plan.drop_last:
            raise InvalidError(
                f"the epoch has {left} row(s) left for {ranks} ranks, so a rank would get no "
                "batch; use fewer ranks, or give drop_last=True to leave those rows out"
            )
        before_last_rank = (ranks - 1) * (1 if plan.deals_streams else plan.batch_size)
        if plan.bucket_by is not None or 0 < left % (plan.batch_size * ranks) <= before_last_rank:
            object.__setattr__(self, "even", True)

    def __len__(self) -> int:
        plan = self.settings
        steps, rest = divmod(plan.rows - plan.start, plan.batch_size * plan.world_size)
        joins_the_last = self._borrows and plan.batch_size == 1
        return steps + (rest > 0 and not plan.drop_last and not joins_the_last)

    def start_of(self, step: int) -> int:
        """The rows that all ranks together have consumed before this step."""
        plan = self.settings
        if step >= len(self) and not plan.drop_last:
            return plan.rows
        start = plan.start + min(step, len(self)) * plan.batch_size * plan.world_size
        borrows = self._borrows and plan.batch_size > 1 and step == len(self) - 1
        return start - plan.world_size * borrows

    def span(self, step: int) -> tuple[int, int]:
        """This rank's range of positions in a step. With streams, other ranks' are not counted."""
        plan = self.settings
        start, stop, ranks = self.start_of(step), self.start_of(step + 1), plan.world_size
        if plan.deals_streams:
            return -((plan.rank - start) // ranks), -((plan.rank - stop) // ranks)
        place = int(self.places(np.array([step]))[0])
        if self.even:
            size = stop - start
            return start - -size * place // ranks, start - -size * (place + 1) // ranks
        first = start + place * plan.batch_size
        return min(first, stop), min(first + plan.batch_size, stop)

    def places(self, steps: Array) -> Array:
        """Which of each step's batches this rank takes.

        A mix's sources take regular turns, so a fixed place might never meet a rare one. Its ranks
        therefore move on by the golden ratio, which keeps step with no period.
        """
        plan = self.settings
        if not (plan.mix and plan.rotates):
            return np.full(len(steps), plan.rank)
        stride = plan.batch_size * plan.world_size
        earlier = plan.epoch * -(-plan.rows // stride) - (-plan.start // stride)
        turns = (steps % _TURN + earlier % _TURN) * _GOLDEN_TURN % _TURN
        return np.asarray((plan.rank + turns * plan.world_size // _TURN) % plan.world_size)

    @property
    def _borrows(self) -> bool:
        """Whether the last step is too short for all ranks, and takes rows of the one before."""
        plan = self.settings
        steps, rest = divmod(plan.rows - plan.start, plan.batch_size * plan.world_size)
        return self.even and not plan.drop_last and steps > 0 and 0 < rest < plan.world_size


class Share:
    """The positions that some of a rank's steps take. They rise from step to step."""

    def __init__(self, steps: Steps, numbers: range) -> None:
        self._steps, self._numbers, plan = steps, numbers, steps.settings
        self._first = steps.span(numbers[0])[0]
        ranks = 1 if plan.deals_streams else plan.world_size
        self._stride = plan.batch_size * numbers.step * ranks
        # Only an epoch's last two steps may be of another size.
        self._regular = len(range(numbers.start, len(steps) - 2, numbers.step))

    def __len__(self) -> int:
        return len(self._numbers)

    def spans(self, start: int, stop: int) -> tuple[Array, Array]:
        """The first position and the size of each of these steps, counted within the share."""
        start, stop = max(start, 0), min(stop, len(self))
        regular = range(start, min(stop, self._regular))
        last = [self._steps.span(n) for n in self._numbers[max(start, self._regular) : stop]]
        firsts, sizes = np.zeros((2, len(regular) + len(last)), np.int64)
        if regular:
            own, size = np.arange(start, regular.stop), self._steps.settings.batch_size
            places = self._steps.places(
                self._numbers.start + self._numbers.step * np.append(0, own)
            )
            moves = (places[1:] - places[0]) * size
            firsts[: len(regular)] = self._first + own * self._stride + moves
            sizes[: len(regular)] = size
        for place, (first, end) in enumerate(last, len(regular)):
            firsts[place], sizes[place] = first, end - first
        return firsts, sizes

    def within(self, start: int, stop: int) -> Array | range:
        """The share's positions from `start`, which is one of them, up to `stop`."""
        firsts, sizes = self.spans(self._step_near(start) - 2, self._step_near(stop) + 3)
        ends, firsts = (firsts + sizes).clip(start, stop), firsts.clip(start, stop)
        firsts, sizes = firsts[ends > firsts], (ends - firsts)[ends > firsts]
        if firsts[-1] + sizes[-1] - start == sizes.sum():
            return range(start, int(firsts[-1] + sizes[-1]))
        return positions(firsts, sizes)

    def first_from(self, position: int) -> int | None:
        """The share's first position at or after this one, if it has any."""
        step = self._step_near(position)
        firsts, sizes = self.spans(step - 2, step + 3)
        later = firsts[(firsts + sizes > position) & (sizes > 0)]
        return max(int(later[0]), position) if len(later) else None

    def _step_near(self, position: int) -> int:
        return min(max((position - self._first) // self._stride, 0), len(self))
