"""IDX, the format of MNIST. Read only."""

import math

import numpy as np

from ..arrow.from_frames import to_node
from ..errors import DamagedError
from .codec import Content, Input, Options

_DTYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def read(source: Input, options: Options) -> Content:
    with source.open() as stream:
        data = stream.read()
    known = len(data) >= 4 and data[:2] == b"\0\0" and data[2] in _DTYPES
    if not known or len(data) < 4 + 4 * data[3]:
        raise DamagedError(f"byte 0: expected an IDX header, found {data[:4].hex(' ')}")
    dtype, start = np.dtype(_DTYPES[data[2]]), 4 + 4 * data[3]
    shape = np.frombuffer(data, ">u4", data[3], 4).tolist()
    end = start + math.prod(shape) * dtype.itemsize
    if len(data) != end:
        raise DamagedError(f"the shape {shape} ends at byte {end}, and the file at {len(data)}")
    return Content([to_node(np.frombuffer(data, dtype, offset=start).reshape(shape))])
