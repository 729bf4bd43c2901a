"""Loads what 0.1.0 pickled, where a class has since changed its name or its attributes."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from .. import errors
from ..arrays.types import ColumnType, Counts, DenseOf, ListOf, Logical, StructOf, TextOf, VectorOf
from ..epochs.batches import Batches
from ..epochs.steps import Steps
from ..table.settings import BatchSettings

State = dict[str, Any]


def accept() -> None:
    vars(import_module(".dataset", __package__))["__getattr__"] = _moved_function
    vars(errors)["StorageError"] = errors.StoreError
    _upgrade(Batches, "_names", _batches)
    _upgrade(ColumnType, "kind", _column_type)


def _moved_function(name: str) -> Any:
    if name not in ("open", "write"):
        raise AttributeError(f"module '{__package__}.dataset' has no attribute {name!r}")
    return getattr(import_module(".opening", __package__), name)


def _upgrade(kind: Any, old_attribute: str, convert: Callable[[State], Any]) -> None:
    def set_state(self: Any, state: State) -> None:
        vars(self).update(vars(convert(state)) if old_attribute in state else state)

    kind.__setstate__ = set_state


def _batches(state: State) -> Batches:
    options = {name.removeprefix("_"): value for name, value in state.items()}
    reader, view, size, names = map(options.pop, ("reader", "view", "size", "names"))
    options |= {"rows": reader.rows, "batch_size": size, "columns": names, "streams": None}
    return Batches(reader, view, Steps(BatchSettings(**options)))


def _column_type(state: State) -> ColumnType:
    kinds: dict[str, Logical] = {
        "vector": VectorOf(state["dtype"], state["width"]),
        "dense": DenseOf(state["dtype"], state["shape"]),
        "list": ListOf(state["item"]),
        "struct": StructOf(state["fields"]),
    }
    logical, extras = kinds.get(state["kind"], TextOf(state["kind"])), dict(state["extras"])
    counts = Counts(state["rows"], state["nulls"], state["entries"])
    return ColumnType(logical, counts, state["layout"], extras.pop("spark", None), extras)
