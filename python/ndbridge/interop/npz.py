"""numpy's .npz of named arrays, and scipy's of one sparse matrix."""

import io
import zipfile
from typing import BinaryIO, cast

from ..arrays.nodes import Dict, Reshaped, Sparse, Struct
from ..arrays.sparse import from_scipy
from ..arrays.to_python import to_python
from ..errors import DamagedError, InvalidError, about
from .codec import Content, Input, Options, without_nulls
from .npy import read_array, write_array


def read(source: Input, options: Options) -> Content:
    import scipy.sparse

    with source.open() as stream, zipfile.ZipFile(stream) as archive:
        if {"format.npy", "shape.npy", "data.npy"} <= set(archive.namelist()):
            stream.seek(0)
            try:
                matrix = scipy.sparse.load_npz(stream)
            except (KeyError, NotImplementedError) as error:
                raise DamagedError(f"it is no valid sparse matrix: {error}") from None
            if hasattr(matrix, "check_format"):  # or a conversion would read out of bounds
                matrix.check_format(full_check=True)
            return Content([from_scipy(matrix)])
        arrays = {}
        for name in archive.namelist():
            with about(repr(name)), archive.open(name) as member:
                arrays[name.removesuffix(".npy")] = read_array(cast(BinaryIO, member))
    return Content([arrays["arr_0"] if list(arrays) == ["arr_0"] else Dict(arrays)])


def write(stream: BinaryIO, content: Content, options: Options) -> None:
    import scipy.sparse

    node = content.whole()
    arrays = node.fields if isinstance(node, Struct | Dict) else {"arr_0": node}
    buffer = stream if stream.seekable() and not hasattr(stream, "compress") else io.BytesIO()
    match without_nulls(*arrays.values()) if len(arrays) == 1 else None:
        case Sparse() | Reshaped(item=Sparse()) as matrix:
            scipy.sparse.save_npz(buffer, to_python(matrix))
        case _:  # `write_array` refuses the kinds that npy cannot hold
            with zipfile.ZipFile(buffer, "w") as archive:
                for name, array in arrays.items():
                    if "\0" in name or ".." in name or name.startswith("/"):
                        raise InvalidError(f"{name!r} is no safe name for a file in a zip")
                    member = archive.open(f"{name}.npy", "w", force_zip64=True)
                    with about(f"column {name!r}"), member:
                        write_array(cast(BinaryIO, member), array)
    if isinstance(buffer, io.BytesIO) and buffer is not stream:  # a zip needs seeks; gzip has none
        stream.write(buffer.getbuffer())
