"""Rasa's feature files, a safetensors file and a JSON file, without Rasa.

A feature is a numpy array, a sparse matrix, or a list of features.
"""

import json
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .arrays.depth import check_depth
from .arrays.dtypes import NUMERIC, Array, name_of
from .arrays.from_python import check_names
from .arrays.sparse import is_sparse
from .arrow.trees import to_tree
from .errors import DamagedError, Error, InvalidError, UnsupportedError, about, storage_errors
from .format import files
from .format.documents import Json
from .format.encode import Encoded
from .format.files import PathLike
from .runtime.disk import replacing

__all__ = ["describe", "load", "save"]


class Description(NamedTuple):
    number_of_dimensions: int
    units: int
    is_sparse: bool


class _EmptyFeature(np.ndarray):  # type: ignore[type-arg,unused-ignore]
    """An empty feature whose last axes Rasa did not store."""

    number_of_dimensions: int


def describe(feature: Any) -> Description:
    """Gives a feature's `number_of_dimensions`, its `units` (the last axis) and `is_sparse`.

    Args:
        feature: An array, a sparse matrix, or a list of features.

    Example:
        ```python
        from ndbridge import rasa
        assert rasa.describe([np.ones((3, 5))]) == (3, 5, False)
        ```
    """
    first: Any
    depth, first = next(_leaves(feature, 0), (0, np.zeros(0)))
    dimensions = getattr(feature, "number_of_dimensions", depth + first.ndim)
    return Description(dimensions, first.shape[-1] if first.ndim else 0, is_sparse(first))


def _is_group(feature: Any) -> bool:
    return isinstance(feature, list | tuple) or (
        isinstance(feature, np.ndarray) and feature.dtype == object and feature.ndim > 0
    )


def _array_or_list(feature: Any) -> Any:
    """Converts a run of Python numbers, as Rasa's own loader gives them, to an array."""
    if _is_group(feature):
        items = list(np.asarray(feature)) if isinstance(feature, np.ndarray) else feature
        if len(items) and np.isscalar(items[0]):
            return np.array(items)
        return items
    return feature if is_sparse(feature) else np.asarray(feature)


def _leaves(feature: Any, depth: int) -> Iterator[tuple[int, Any]]:
    check_depth(depth)
    feature = _array_or_list(feature)
    if _is_group(feature):
        for item in feature:
            yield from _leaves(item, depth + 1)
    else:
        yield depth, feature


def load(data_file: PathLike, metadata_file: PathLike) -> dict[str, Any]:
    """Loads Rasa's pair of files as `{outer: {inner: [feature, ...]}}`, in the stored types.

    The layout of Rasa's `save_features` gives `{key: [{"data_type", "attribute", "origin",
    "features"}, ...]}`.

    Args:
        data_file: The safetensors file.
        metadata_file: The JSON file.

    Raises:
        StoreError: A file cannot be read.
        DamagedError: The two files do not go together, or Rasa let one feature overwrite another.

    Example:
        ```python
        from ndbridge import rasa
        rasa.save({"text": {"sentence": [np.ones((3, 5))]}}, "data.st", "data.json")
        features = rasa.load("data.st", "data.json")
        ```
    """
    reader = _Reader(files.load(data_file))
    with storage_errors(f"read {metadata_file}"):
        text = Path(metadata_file).read_bytes()
    with about(str(metadata_file)):
        try:
            metadata = json.loads(text)
            if isinstance(metadata, dict):
                return {key: list(map(reader.saved_feature, v)) for key, v in metadata.items()}
            return {
                outer["key"]: {
                    inner["key"]: reader.features(inner) for inner in outer["components"]
                }
                for outer in metadata
            }
        except Error:
            raise
        except (KeyError, TypeError, ValueError, IndexError, RecursionError) as error:
            raise DamagedError(f"it does not describe {data_file}: {error!r}") from None


class _Reader:
    def __init__(self, tensors: Mapping[str, Array]) -> None:
        self._tensors = tensors
        self._used: set[str] = set()

    def saved_feature(self, entry: Json) -> Json:
        """Reads one entry in the layout of Rasa's `save_features`."""
        key = entry["safetensors_key"]
        features = self._sparse(key, entry["shape"]) if entry["is_sparse"] else self._tensor(key)
        described = {name: entry[name] for name in ("data_type", "attribute", "origin")}
        return described | {"features": features}

    def features(self, component: Json) -> list[Any]:
        dimensions, features = component["number_of_dimensions"], []
        for node in component["features"]:
            feature, by_rows = self._node(node, dimensions)
            if by_rows and not feature.size and feature.ndim < dimensions:
                feature = feature.view(_EmptyFeature)
                feature.number_of_dimensions = dimensions
            features.append(feature)
        return features

    def _node(self, node: Json, dimensions: int) -> tuple[Any, bool]:
        """Reads a feature, and tells whether Rasa stored it as one tensor for each row."""
        if node["type"] == "sparse":
            return self._sparse(node["key"], node["shape"]), False
        if node["type"] in ("dense", "list"):
            return self._tensor(node["key"]), node["type"] == "list"
        children = [self._node(child, dimensions - 1) for child in node["subcomponents"]]
        forms = {(item.shape, item.dtype) if by_rows else None for item, by_rows in children}
        if len(forms) == 1 and None not in forms:
            return np.stack([item for item, _ in children]), True
        # Rasa stores an empty list as an empty row.
        return [
            [] if by_rows and item.shape == (0,) and dimensions > 2 else item
            for item, by_rows in children
        ], False

    def _sparse(self, key: str, shape: list[int]) -> Any:
        from scipy.sparse import coo_matrix

        data, row, column = (self._tensor(f"{key}_{part}") for part in ("data", "row", "col"))
        return coo_matrix((data, (row, column)), shape=tuple(shape), copy=True)

    def _tensor(self, key: str) -> Array:
        if key in self._used:
            raise DamagedError(
                f"two features share the tensor {key!r}, so Rasa overwrote one of them when it "
                "saved; featurize again, and save with ndbridge.rasa.save"
            )
        self._used.add(key)
        return self._tensors[key]


def save(
    features: Mapping[str, Mapping[str, Any]], data_file: PathLike, metadata_file: PathLike
) -> None:
    """Saves features as the pair of files that Rasa loads, with every key, type and value.

    Args:
        features: `{outer: {inner: [feature, ...]}}`.
        data_file: The safetensors file.
        metadata_file: The JSON file.

    Raises:
        StoreError: A file cannot be written.
        Error: The features are not nested in that way.

    Example:
        ```python
        from ndbridge import rasa
        rasa.save({"text": {"sentence": [np.ones((3, 5))]}}, "data.st", "data.json")
        ```
    """
    if not isinstance(features, Mapping) or not all(
        isinstance(v, Mapping) for v in features.values()
    ):
        raise UnsupportedError("expected a dict of dicts of lists of features")
    check_names(list(features))
    writer, metadata = _Writer(), []
    for outer, inner in features.items():
        check_names(list(inner))
        with about(repr(outer)):
            components = [writer.component(*item) for item in inner.items()]
        metadata.append({"key": outer, "components": components})
    encoded = Encoded(to_tree(writer.tensors))
    with replacing(metadata_file) as text, replacing(data_file) as data:
        text.write(json.dumps(metadata).encode())
        data.writelines(encoded.blocks())


class _Writer:
    def __init__(self) -> None:
        self.tensors: dict[str, Array] = {}
        # With this in each tensor's name, the JSON of one save cannot load the data of another.
        self._save_id = uuid.uuid4().hex[:8]

    def component(self, key: str, features: Any) -> Json:
        with about(repr(key)):
            if not isinstance(features, list | tuple):
                raise UnsupportedError(
                    f"expected a list of features, found {type(features).__name__}"
                )
            known = [f for f in features if list(_leaves(f, 0))]
            dimensions = {describe(feature).number_of_dimensions for feature in known} or {1}
            if len(dimensions) > 1 or not dimensions <= {1, 2, 3, 4}:
                raise InvalidError(
                    f"Rasa needs one number of dimensions, from 1 to 4, found {dimensions}"
                )
            nodes = list(map(self._node, features))
        return {"key": key, "number_of_dimensions": dimensions.pop(), "features": nodes}

    def _node(self, given: Any) -> Json:
        feature, key = _array_or_list(given), f"{self._save_id}_{len(self.tensors)}"
        if _is_group(feature):
            return {"type": "group", "subcomponents": list(map(self._node, feature))}
        if name_of(feature.dtype) not in NUMERIC or (is_sparse(feature) and feature.ndim != 2):
            raise UnsupportedError(
                f"Rasa holds numbers, and sparse ones in two axes; found {feature.dtype}"
            )
        if isinstance(given, _EmptyFeature) and feature.ndim > 1:
            return {"type": "group", "subcomponents": [self._node(row) for row in given]}
        if not is_sparse(feature):
            self.tensors[key] = feature
            kind = "list" if isinstance(given, _EmptyFeature) else "dense"
            return {"type": kind, "key": key, "shape": feature.shape}
        entries = feature.tocoo()
        for part in ("data", "row", "col"):
            self.tensors[f"{key}_{part}"] = getattr(entries, part)
        return {"type": "sparse", "key": key, "shape": list(map(int, feature.shape))}
