"""numpy's .npy. Nothing is pickled or unpickled."""

from tokenize import TokenError
from typing import BinaryIO

import numpy as np

from ..arrays.dtypes import Array, decimal_digits
from ..arrays.nodes import Dense, Dict, Node, Reshaped, Struct, Text
from ..arrays.to_python import to_python
from ..arrow.from_frames import to_node
from ..errors import DamagedError, InvalidError, UnsupportedError
from .codec import Content, Input, Options, without_nulls


def read(source: Input, options: Options) -> Content:
    with source.open() as stream:
        return Content([read_array(stream)])


def write(stream: BinaryIO, content: Content, options: Options) -> None:
    node = content.whole()
    if isinstance(node, Struct | Dict):
        if len(node.fields) != 1:
            raise InvalidError(f"npy holds one array, found {list(node.fields)}; see columns=")
        (node,) = node.fields.values()
    write_array(stream, node)


class _Streamed:
    """A stream without its file descriptor, which numpy would use to bypass gzip."""

    def __init__(self, stream: BinaryIO) -> None:
        self.read, self.write = stream.read, stream.write


def read_array(stream: BinaryIO) -> Node:
    try:
        array = np.lib.format.read_array(_Streamed(stream), allow_pickle=False)
    except (ValueError, SyntaxError, TokenError, MemoryError, OverflowError) as error:
        if "allow_pickle" in str(error):
            raise UnsupportedError("it holds pickled objects, which are never loaded") from None
        raise DamagedError(f"it is no valid npy, near byte {stream.tell()}: {error}") from None
    if stream.read(1):
        raise DamagedError(f"more follows the array, at byte {stream.tell() - 1}")
    return to_node(array)


def write_array(stream: BinaryIO, node: Node) -> None:
    array = _plain_array(without_nulls(node))
    np.lib.format.write_array(_Streamed(stream), array, allow_pickle=False)


def _plain_array(node: Node) -> Array:
    match node:
        case Dense() if node.dtype != "bfloat16" and not decimal_digits(node.dtype):
            return np.asarray(to_python(node))
        case (Text() as text) | Reshaped(item=Text() as text):
            last_bytes = text.data[text.offsets[1:][np.diff(text.offsets) > 0] - 1]
            if not last_bytes.all():
                raise InvalidError("npy would drop the NUL at the end of a text")
            return np.array(to_python(node), object).astype(str if text.kind == "text" else bytes)
        case _:
            raise UnsupportedError("npy holds only numpy's dense types; see layouts= and dtypes=")
