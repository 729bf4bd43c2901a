"""Follows Accelerate and Lightning. They tell a dataset nothing, so this reads the call stack."""

import sys
from collections.abc import Iterator, Mapping
from itertools import takewhile
from types import FrameType
from typing import Any

from ..errors import InvalidError
from .schedule import Schedule

_FIT_LOOPS = ("lightning.pytorch.loops.fit_loop", "pytorch_lightning.loops.fit_loop")
_LOADERS = ("torch.utils.data.dataloader", "torchdata.stateful_dataloader.stateful_dataloader")
_PREPARED = "accelerate.data_loader"
_WITHOUT_PREPARE = (
    "leave the loader out, as in `model, optimizer = accelerator.prepare(model, optimizer)`, "
    "call `batches.set_epoch(epoch)` before each epoch, and resume with `Batches(..., resume=)`"
)


def is_accelerates_epoch(schedule: Schedule, epoch: int) -> bool:
    """True if a prepared loader is setting this epoch. Raises where that would give wrong rows."""
    frames = [frame for frame in _callers(4) if _is_in(frame, _PREPARED)]
    if frames:
        _check_is_one_rank(schedule)
    counting = [frame.f_locals["self"] for frame in frames if frame.f_code.co_name == "__iter__"]
    if counting and (schedule.shuffles or schedule.first.start):
        skips = getattr(counting[0], "skip_batches", 0)
        if epoch < schedule.chosen_epoch or (skips and not epoch and schedule.told_epoch is None):
            raise InvalidError(f"Accelerate's prepare would resume in epoch 0; {_WITHOUT_PREPARE}")
    return bool(counting)


def check_loader(schedule: Schedule) -> None:
    """Raises if the loader that is starting a pass would lose or repeat rows.

    A forked worker has the stack of the call that made it, so this sees through any wrapper.
    """
    frames = list(_callers(64))
    for frame in frames:
        if _is_in(frame, *_LOADERS) and frame.f_code.co_name == "__init__":
            loader: Any = frame.f_locals.get("loader")
            if not getattr(loader, "in_order", True) and loader.num_workers > 1:
                raise InvalidError(
                    "with in_order=False, no count of steps says which rows were seen, so a "
                    "resume would miss some; leave that option out"
                )
    if any(_is_in(frame, _PREPARED) for frame in frames):
        _check_is_one_rank(schedule)
        if schedule.shuffles and schedule.told_epoch is None and schedule.resume is None:
            problem = "counts epochs from 0, also after load_state, and so would repeat their rows"
            raise InvalidError(f"Accelerate's prepare {problem}; {_WITHOUT_PREPARE}")
    if not schedule.follows_lightning and (loop := _fetching_fit_loop(frames)):
        is_within_epoch = loop.restarting and loop.epoch_loop.batch_progress.current.processed
        if schedule.shuffles or is_within_epoch:
            raise InvalidError(
                "these batches cannot follow Lightning's epochs or resume with it; give the "
                "trainer `DataLoader(batches, batch_size=None)`, with no dataset between the two"
            )


def _check_is_one_rank(schedule: Schedule) -> None:
    if schedule.placed().world_size > 1:
        problem = "would share out batches that are one rank's already"
        raise InvalidError(f"Accelerate's prepare {problem}; {_WITHOUT_PREPARE}")


def _fetching_fit_loop(frames: list[FrameType]) -> Any:
    """Lightning's loop, if it is fetching rows to train on, and not running a hook or a test."""
    own = list(filter(_is_lightnings, frames))
    modules = [frame.f_globals["__name__"].rpartition(".")[2] for frame in own]
    if modules[:1] != ["combined_loader"] or "evaluation_loop" in modules:
        return None
    return next((frame.f_locals["self"] for frame in own if _is_in(frame, *_FIT_LOOPS)), None)


def is_in_lightning() -> bool:
    return any(_is_in(frame, *_FIT_LOOPS) for frame in _callers(64))


def follow_lightning(schedule: Schedule) -> None:
    """Ties the schedule to Lightning's loop, if that is who asks for the loader's length."""
    between = list(takewhile(lambda frame: not _is_lightnings(frame), _callers(8)))
    if not (loop := between[-1].f_back) or not _is_in(loop, *_FIT_LOOPS):
        return
    if len(between) == 2 and _is_in(between[1], "torch.utils.data.dataloader"):
        _LightningRun(schedule, between[1].f_locals["self"], loop.f_locals["self"])


class _LightningRun:
    """Gives a loader the methods through which Lightning tells epochs and saves a place."""

    def __init__(self, schedule: Schedule, loader: Any, loop: Any) -> None:
        self._schedule, self._loader, self._loop = schedule, loader, loop
        version = sys.modules[type(loop).__module__.partition(".")[0]].__version__
        if tuple(map(int, version.split(".")[:2])) < (2, 5):
            raise InvalidError(f"Lightning {version} miscounts steps on a resume; use 2.5 or later")
        schedule.follows_lightning = True
        self._progress, self._has_begun = loop.epoch_loop.batch_progress, False
        self._has_own_state = hasattr(type(loader), "state_dict")
        self._mend_saved_count()
        self._move_to_lightnings_place()
        self._length = len(schedule.steps())

        loader.sampler.set_epoch, loader.load_state_dict = self.set_epoch, self.load_state_dict
        if not self._has_own_state:
            loader.state_dict = self.state_dict

    def _lightnings_place(self) -> tuple[int, int]:
        """The epoch of its next batch, and the steps that it has taken in it."""
        epochs, steps = self._loop.epoch_progress.current, self._progress.current
        taken = steps.processed if self._loop.restarting else 0
        if self._progress.is_last_batch and taken == steps.ready:
            return epochs.processed + (epochs.started > epochs.processed), 0
        return epochs.processed, taken

    def _mend_saved_count(self) -> None:
        """Counts the epoch as started if the checkpoint was saved as one of its steps ended."""
        if self._progress.current.completed < self._progress.current.processed:
            self._count_started_epochs(self._loop.epoch_progress.current.processed + 1)
            self._loop.restarting = True

    def _move_to_lightnings_place(self) -> None:
        self._first, self._taken = self._lightnings_place()
        self._offset = max(self._schedule.chosen_epoch - self._first, 0)
        self._schedule.epoch.set(self._first + self._offset)
        self._schedule.skipped_steps = 0 if self._has_own_state else self._taken

    def _count_started_epochs(self, count: int) -> None:
        """Mends Lightning's count, which is one short after a resume from an epoch's last step.

        It would then take a later checkpoint within an epoch for one at its start.
        """
        for epochs in (self._loop.epoch_progress.current, self._loop.epoch_progress.total):
            epochs.ready, epochs.started = max(epochs.ready, count), max(epochs.started, count)

    def set_epoch(self, epoch: int) -> None:
        # `estimated_stepping_batches` starts the workers before a checkpoint is loaded.
        if not self._has_begun and self._lightnings_place() != (self._first, self._taken):
            self._move_to_lightnings_place()
            self._loop._load_combined_loader_states()
            if self._loader.persistent_workers:
                self._loader._iterator = None  # those workers would not skip the steps
            iter(self._loop._data_fetcher)
        self._has_begun, self._schedule.skipped_steps = True, 0
        # Lightning counts this epoch itself, unless it has resumed within it.
        self._count_started_epochs(epoch + self._loop.restarted_mid_epoch)
        self._schedule.epoch.set(epoch + self._offset)
        if len(self._schedule.steps()) > self._length:
            raise InvalidError(
                "Lightning would cut each epoch to the length of the resumed one; give Batches no "
                "resume= or start=, and write `trainer.fit(model, loader, ckpt_path=path)`"
            )

    def state_dict(self) -> dict[str, str]:
        return {"checkpoint": self._schedule.checkpoint_after(self._steps_taken())}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        if not self._taken and is_in_lightning():  # the state is of the epoch before
            return
        if self._has_own_state:
            type(self._loader).load_state_dict(self._loader, state)
            return
        schedule = self._schedule
        saved = schedule.resumed(state.get("checkpoint"))
        schedule.keep_order_of(saved)
        schedule.epoch.set(saved.epoch)
        self._offset = saved.epoch - self._first  # it calls an epoch that max_steps cut finished
        if saved.start != schedule.steps().start_of(self._steps_taken()):
            raise InvalidError(
                "Lightning counts steps, so within an epoch it resumes only with the same batch "
                "size times world size; give those, or resume from the end of an epoch"
            )

    def _steps_taken(self) -> int:
        """Counts the steps of this pass, which comes round again beside a longer loader."""
        return int(self._progress.current.processed % max(len(self._schedule.steps()), 1))


def _callers(depth: int) -> Iterator[FrameType]:
    """Yields up to `depth` frames, from the method of `Batches` that asks outwards."""
    frame: FrameType | None = sys._getframe(1)
    while frame and _is_in(frame, __name__):
        frame = frame.f_back
    for _ in range(depth):
        if frame:
            yield frame
            frame = frame.f_back


def _is_in(frame: FrameType, *modules: str) -> bool:
    return frame.f_globals.get("__name__") in modules


def _is_lightnings(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).startswith(("lightning", "pytorch_lightning"))
