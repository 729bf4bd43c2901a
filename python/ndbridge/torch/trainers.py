"""Accelerate and Lightning tell a dataset nothing of themselves, so the call stack must."""

import sys
import warnings
from collections.abc import Iterator, Mapping
from itertools import takewhile
from types import FrameType
from typing import TYPE_CHECKING, Any

from ..epochs.checkpoints import checkpoint, resumed
from ..errors import InvalidError

if TYPE_CHECKING:
    from .batches import Batches

_FIT_LOOPS = ("lightning.pytorch.loops.fit_loop", "pytorch_lightning.loops.fit_loop")
_WITHOUT_PREPARE = (
    "leave the loader out, as in `model, optimizer = accelerator.prepare(model, optimizer)`, "
    "call `batches.set_epoch(epoch)` before each epoch, and resume with `Batches(..., resume=)`"
)


def is_accelerates_epoch(batches: "Batches", epoch: int) -> bool:
    """A prepared loader counts from 0 in each run. Raises where that would give wrong rows."""
    frames = [frame for frame in _callers(4) if _is_in(frame, "accelerate.data_loader")]
    if frames and batches._placed().world_size > 1:
        problem = "would share out batches that are one rank's already"
        raise InvalidError(f"Accelerate's prepare {problem}; {_WITHOUT_PREPARE}")
    counting = [frame.f_locals["self"] for frame in frames if frame.f_code.co_name == "__iter__"]
    if not counting or not (batches._shuffles or batches._first.start):
        return bool(counting)
    skips = getattr(counting[0], "skip_batches", 0)
    if epoch < batches._chosen_epoch or (skips and not epoch and batches._told is None):
        raise InvalidError(f"Accelerate's prepare would resume in epoch 0; {_WITHOUT_PREPARE}")
    if not epoch and batches._told is None:
        problem = "begins with epoch 0, also after load_state"
        warnings.warn(f"Accelerate's prepare {problem}; {_WITHOUT_PREPARE}", stacklevel=5)
    return True


def is_in_lightning() -> bool:
    return any(_is_in(frame, *_FIT_LOOPS) for frame in _callers(64))


def follow_lightning(batches: "Batches") -> None:
    """Its training loop asks for a loader's length just before it starts the workers."""
    between = list(takewhile(lambda frame: not _is_lightnings(frame), _callers(8)))
    if not (loop := between[-1].f_back) or not _is_in(loop, *_FIT_LOOPS):
        return
    if len(between) == 2 and _is_in(between[1], "torch.utils.data.dataloader"):
        _LightningRun(batches, between[1].f_locals["self"], loop.f_locals["self"])
    elif batches._shuffles:
        warnings.warn(
            "these batches cannot follow Lightning's epochs or resume with it; give the trainer "
            "`DataLoader(batches, batch_size=None)`, with no other dataset between the two",
            stacklevel=3,
        )


class _LightningRun:
    """Gives a loader the methods through which Lightning tells epochs and saves a place."""

    def __init__(self, batches: "Batches", loader: Any, loop: Any) -> None:
        self._batches, self._loader, self._loop = batches, loader, loop
        self._progress, self._has_begun = loop.epoch_loop.batch_progress, False
        self._has_own_state = hasattr(type(loader), "state_dict")
        self._move_to_lightnings_place()
        self._length = len(batches._steps())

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

    def _move_to_lightnings_place(self) -> None:
        self._first, self._taken = self._lightnings_place()
        self._offset = max(self._batches._chosen_epoch - self._first, 0)
        self._batches._epoch.set(self._first + self._offset)
        self._batches._skipped_steps = 0 if self._has_own_state else self._taken

    def set_epoch(self, epoch: int) -> None:
        # `estimated_stepping_batches` starts the workers before a checkpoint is loaded.
        if not self._has_begun and self._lightnings_place() != (self._first, self._taken):
            self._move_to_lightnings_place()
            self._loop._load_combined_loader_states()
            if self._loader.persistent_workers:
                self._loader._iterator = None  # those workers would not skip the steps
            iter(self._loop._data_fetcher)
        self._has_begun, self._batches._skipped_steps = True, 0
        self._batches._epoch.set(epoch + self._offset)
        if len(self._batches._steps()) > self._length:
            raise InvalidError(
                "Lightning would cut each epoch to the length of the resumed one; give Batches no "
                "resume= or start=, and write `trainer.fit(model, loader, ckpt_path=path)`"
            )

    def state_dict(self) -> dict[str, str]:
        reader, settings = self._batches._dataset._reader, self._batches._steps().settings
        return {"checkpoint": checkpoint(reader, settings, self._start())}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        if not self._taken and is_in_lightning():  # the state is of the epoch before
            return
        if self._has_own_state:
            type(self._loader).load_state_dict(self._loader, state)
            return
        batches = self._batches
        saved = resumed(batches._dataset._reader, batches._placed(), state.get("checkpoint"))
        batches._epoch.set(saved.epoch)
        self._offset = saved.epoch - self._first  # it calls an epoch that max_steps cut finished
        if saved.start != self._start():
            raise InvalidError(
                "Lightning counts steps, so within an epoch it resumes only with the same batch "
                "size times world size; give those, or resume from the end of an epoch"
            )

    def _start(self) -> int:
        steps = self._batches._steps()  # which come round again beside a longer loader
        return steps.start_of(self._progress.current.processed % max(len(steps), 1))


def _callers(depth: int) -> Iterator[FrameType]:
    """From the method of `Batches` that asks, outwards."""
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
