"""How many bytes each array in a file takes, as stored and once decoded."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..arrays.dtypes import Array
from .documents import Json, count
from .tensors import TensorFile

_TENSOR_KEYS = ("values", "indices", "offsets", "data", "which", "valid", "codes")


def by_path(file: TensorFile) -> dict[tuple[str, ...], Array]:
    """Gives each named node's stored and decoded bytes. `decode` must have checked the file."""
    if file.description is None:
        return {(name,): np.array([t.size, t.size]) for name, t in file.tensors.items()}
    return dict(_sizes_by_path(file, file.description["root"], ()))


def _sizes_by_path(file: TensorFile, spec: Json, path: tuple[str, ...]) -> Iterator[Any]:
    yield path, _stored_and_decoded_bytes(file, spec)
    for field in spec["fields"] if spec["kind"] in ("struct", "dict") else ():
        yield from _sizes_by_path(file, field, (*path, field["name"]))


def _stored_and_decoded_bytes(file: TensorFile, spec: Json) -> Array:
    tensors = {k: file.tensors[spec[k]] for k in _TENSOR_KEYS if str(spec.get(k)) in file.tensors}
    raw = sum(tensor.size for tensor in tensors.values())
    if "codes" in tensors:
        rows = tensors["codes"].shape[0]
        raw = count(spec, "text_bytes") + 8 * (rows + 1) + rows * ("valid" in tensors)
    total = np.array([sum(tensor.stored_size for tensor in tensors.values()), raw])
    key = {"struct": "fields", "dict": "fields", "sequence": "parts"}.get(spec["kind"])
    children = [spec["item"]] if spec["kind"] in ("list", "reshaped") else spec[key] if key else []
    return sum((_stored_and_decoded_bytes(file, child) for child in children), total)
