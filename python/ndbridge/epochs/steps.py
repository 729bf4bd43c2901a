"""Which positions of an epoch's order each step of one rank takes."""

from dataclasses import dataclass

from .settings import BatchSettings


@dataclass(frozen=True)
class Steps:
    """`even` shares the rows of a short last step among the ranks, so that each gets some."""

    settings: BatchSettings
    even: bool = False

    def __len__(self) -> int:
        plan = self.settings
        steps, rest = divmod(plan.rows - plan.start, plan.batch_size * plan.world_size)
        joins_the_last = self._borrows and plan.batch_size == 1
        return steps + (rest > 0 and not plan.drop_last and not joins_the_last)

    def start_of(self, step: int) -> int:
        """The rows that all ranks together have consumed before it."""
        plan = self.settings
        if step >= len(self) and not plan.drop_last:
            return plan.rows
        start = plan.start + min(step, len(self)) * plan.batch_size * plan.world_size
        borrows = self._borrows and plan.batch_size > 1 and step == len(self) - 1
        return start - plan.world_size * borrows

    def span(self, step: int) -> tuple[int, int]:
        """With streams, positions are counted without those of the other ranks."""
        plan = self.settings
        start, stop, ranks = self.start_of(step), self.start_of(step + 1), plan.world_size
        if plan.streams:
            return -((plan.rank - start) // ranks), -((plan.rank - stop) // ranks)
        if self.even:
            size = stop - start
            return start - -size * plan.rank // ranks, start - -size * (plan.rank + 1) // ranks
        first = start + plan.rank * plan.batch_size
        return min(first, stop), min(first + plan.batch_size, stop)

    @property
    def _borrows(self) -> bool:
        """Whether the last step is too short for all ranks, and takes rows of the one before."""
        plan = self.settings
        steps, rest = divmod(plan.rows - plan.start, plan.batch_size * plan.world_size)
        return self.even and not plan.drop_last and steps > 0 and 0 < rest < plan.world_size
