"""A table of encoded chunks, with which the kernel or its twin decodes many at once."""

import numpy as np

from ..errors import DamagedError

# The struct `Chunk` of kernel.c explains these.
_FIELDS = "start stop count planes head mode entry_count first last place width"
CHUNK = np.dtype([(name, np.int64) for name in _FIELDS.split()])

BAD_PLANES, SOUND, BAD_FRAME, BAD_CODE, BAD_FLOAT = 0, 1, -1, -2, -3
_FAULTS = {
    BAD_PLANES: "a chunk's planes do not fill it, or are longer than its words",
    BAD_FRAME: "a plane is not one zstd frame of its size",
    BAD_CODE: "a code lies past the dictionary's entries",
    BAD_FLOAT: "the encoding float32 cannot hold NaN",
}


def check(outcome: int) -> None:
    if outcome != SOUND:
        raise DamagedError(_FAULTS[outcome])
