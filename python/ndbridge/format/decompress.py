"""Decodes stretches of several tensors at once, and only the chunks that those cover."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ..arrays import loops
from ..arrays.chunks import CHUNK
from ..arrays.dtypes import Array
from ..arrays.packed import FLOAT32, Allocate
from ..arrays.runs import offsets_of, positions
from ..runtime.threads import on_cores
from .checksums import VerifiedBytes
from .tensor import EncodedTensor

_STEP_BYTES = 1 << 20  # decoded by one call, so that the planes stay in the processor's cache
_STEPS_FOR_A_THREAD = 2
_WORDS = {width: np.dtype(f"u{width}") for width in (1, 2, 4, 8)}


def chunks_of(
    tensors: Sequence[EncodedTensor], starts: Array, stops: Array, bounds: Array
) -> tuple[Array, Array]:
    """Lists the chunks that hold stretches of elements, and gives how many each tensor has.

    `starts` and `stops` have a row for each tensor.
    """
    forms = np.array([tensor.form for tensor in tensors], np.int64)
    firsts = starts // forms[:, 1:2]
    counts = (-(-stops // forms[:, 1:2]) - firsts) * (starts < stops)
    numbers, totals = positions(firsts.ravel(), counts.ravel()), counts.sum(axis=1)
    chunks = np.empty(len(numbers), CHUNK)
    base, step, elements, *rest = forms.repeat(totals, axis=0).T
    chunks["planes"], chunks["head"], chunks["mode"], chunks["entry_count"] = rest
    chunks["start"], chunks["stop"] = bounds.take(base + numbers), bounds.take(base + numbers + 1)
    chunks["count"] = np.minimum(step, elements - numbers * step)
    chunks["first"] = np.maximum(starts.repeat(counts.ravel()) - numbers * step, 0)
    chunks["last"] = np.minimum(stops.repeat(counts.ravel()) - numbers * step, step)
    return chunks, totals


def words_of(
    chunks: Array, totals: Array, file: VerifiedBytes, eager: bool, allocate: Allocate
) -> list[Array]:
    """Decodes the chunks of each tensor, which must have some, into its narrowest words."""
    data, places = file.read_many(chunks["start"], chunks["stop"], eager)
    chunks["stop"] += places - chunks["start"]
    chunks["start"] = places
    loops.chosen.measure(data, chunks)
    weights = offsets_of(chunks["count"] * chunks["width"])
    is_whole = (chunks["head"] > 0) | (chunks["mode"] == FLOAT32)
    firsts, wanted = offsets_of(totals), offsets_of(chunks["last"] - chunks["first"])
    widths = np.maximum.reduceat(np.where(is_whole, chunks["planes"], chunks["width"]), firsts[:-1])
    sizes = np.diff(wanted.take(firsts)) * widths
    homes = offsets_of(sizes + -sizes % 64)
    chunks["width"] = widths.repeat(totals)
    shifts = homes[:-1] - wanted.take(firsts[:-1]) * widths
    chunks["place"] = shifts.repeat(totals) + wanted[:-1] * chunks["width"]

    out = allocate(int(homes[-1]))
    cuts = weights.searchsorted(np.arange(0, weights[-1], _STEP_BYTES)).tolist()
    steps = [chunks[a:b] for a, b in pairwise([*cuts, len(chunks)]) if a < b]
    on_cores(
        lambda step: loops.chosen.decode(data, step, out), steps, len(steps) // _STEPS_FOR_A_THREAD
    )
    out = out.view()
    out.flags.writeable = False  # as a mapped file is
    regions = zip(homes.tolist(), sizes.tolist(), widths.tolist(), strict=False)
    return [out[home : home + size].view(_WORDS[width]) for home, size, width in regions]
