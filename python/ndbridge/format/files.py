"""Saves and loads single files."""

import os
from typing import Any

from ..arrays.depth import within_depth
from ..arrays.nodes import Node
from ..arrays.to_python import to_python
from ..arrow.trees import to_tree
from ..errors import InvalidError, UnsupportedError, about
from ..runtime.disk import replacing
from ..runtime.paths import Url, parse
from .decode import decode
from .encode import Encoded, check_compression
from .extensions import check_extension
from .sources import Source, map_file
from .tensors import TensorFile

PathLike = str | os.PathLike[str]


def save(
    path: PathLike,
    obj: Any,
    *,
    durable: bool = True,
    checksums: bool = True,
    compression: str | None = None,
) -> None:
    """Saves one array, or a tree of them, in a local file, which it replaces in one step.

    Args:
        path: The file. Its name must not end as those of [another format](formats.md) do.
        obj: An array of any layout, a sparse array, a `Ragged`, a `Masked`, or dicts and lists of
            these. Nothing is pickled.
        durable: With False, it does not wait for the disk.
        checksums: With False, it leaves out the checksums of the data.
        compression: `"zstd"` or `"none"`.

    Raises:
        StoreError: The file cannot be written.
        Error: A value has no place in the format, such as a complex number.

    Example:
        ```python
        nb.save("model.safetensors", {"weights": np.eye(3), "step": 7})
        ```
    """
    check_extension(name := local_path(path), "safetensors")
    encoded = _encode(obj, checksums, compression)
    with replacing(name, durable) as file:
        file.writelines(encoded.blocks())


def load(path: PathLike, *, verify: bool = True) -> Any:
    """Loads what `save` saved, or any safetensors file, in [canonical
    form](python.md#single-files).

    Args:
        path: A local file.
        verify: With False, the checksums of the data are skipped.

    Returns:
        Read-only arrays, which for a plain file are views of its mapping.

    Raises:
        StoreError: The file cannot be read.
        DamagedError: It fails a checksum, or breaks a rule of the format.
        NewerFormatError: It needs a later release.

    Example:
        ```python
        nb.save("model.safetensors", {"weights": np.eye(3)})
        weights = nb.load("model.safetensors")["weights"]
        ```
    """
    return to_python(read_file(path, verify))


def dumps(obj: Any, *, checksums: bool = True, compression: str | None = None) -> bytes:
    """Gives the bytes that `save` would write.

    Args:
        obj: As for `save`.
        checksums: As for `save`.
        compression: As for `save`.

    Raises:
        Error: A value has no place in the format.

    Example:
        ```python
        body = nb.dumps({"weights": np.eye(3)})
        ```
    """
    return _encode(obj, checksums, compression).to_bytes()


@within_depth()
def _encode(obj: Any, checksums: bool, compression: str | None) -> Encoded:
    check_compression(compression)
    return Encoded(to_tree(obj), checksums=checksums, compression=compression or "none")


def loads(data: bytes | bytearray | memoryview, *, verify: bool = True) -> Any:
    """Does what `load` does, from bytes. The arrays are read-only views of them.

    Args:
        data: What `dumps` gave.
        verify: As for `load`.

    Raises:
        DamagedError: The bytes fail a checksum, or break a rule of the format.

    Example:
        ```python
        assert nb.loads(nb.dumps(np.arange(3))).tolist() == [0, 1, 2]
        ```
    """
    if not isinstance(data, bytes | bytearray | memoryview):
        raise UnsupportedError(f"expected bytes, found {type(data).__name__}")
    return to_python(read_bytes(data, verify))


def checked_path(path: Any) -> str:
    """Checks a path, and gives a URL with "://" in it or a path for the operating system."""
    return str(parse(path))


def local_path(path: Any) -> str:
    name = parse(path)
    if isinstance(name, Url):
        raise InvalidError("a single file must be local; datasets take URLs, and dumps gives bytes")
    return name


def read_file(path: PathLike, verify: bool = True) -> Node:
    name = local_path(path)
    if os.path.isdir(name):
        raise InvalidError(f"{name} is a folder; a dataset opens with ndbridge.open")
    data = map_file(name)
    with about(name):
        return read_bytes(data, verify)


def read_bytes(data: Any, verify: bool = True) -> Node:
    return decode(TensorFile(Source(data), verify)).whole()
