"""Loads what 0.1.0 and 0.2.0 pickled, where a name has since moved or a class has changed."""

import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from .. import errors
from ..arrays.types import ColumnType, Counts, DenseOf, ListOf, Logical, StructOf, TextOf, VectorOf
from ..display.previews import Preview
from ..epochs.batches import Batches
from ..epochs.settings import BatchSettings
from ..epochs.steps import Steps
from ..read import subset
from ..read.reader import reopened
from ..read.rows import Rows
from ..read.splits import Split
from ..read.view import View
from ..table.filters import Filter
from ..table.vacuum import vacuum
from . import dataset, opening

State = dict[str, Any]


def accept() -> None:
    moved: dict[str, State] = {
        "dataset": {},
        "dataset.batches": {"Batches": Batches},
        "dataset.filters": {"Filter": Filter},
        "dataset.reader": {"_reopen": lambda *place: Rows([reopened(None, *place)])},
        "dataset.settings": {"BatchSettings": BatchSettings},
        "dataset.splits": {"Split": Split},
        "dataset.steps": {"Steps": Steps},
        "dataset.subset": {
            "chosen": subset.chosen,
            "flagged": lambda source, bits: subset.flagged(
                source, np.unpackbits(bits, count=source.rows).view(bool)
            ),
            "filtered": subset.filtered,
            "joined": subset.joined,
            "_part": lambda source, how, part: subset.split(source, how)[part],
        },
        "dataset.vacuum": {"vacuum": vacuum},
        "dataset.view": {"View": View},
        "check.previews": {"Preview": Preview},
    }
    for name, contents in moved.items():
        module = ModuleType(f"{errors.__package__}.{name}")
        vars(sys.modules.setdefault(module.__name__, module)).update(contents)
    vars(dataset).update(open=opening.open, write=opening.write)
    vars(errors)["StorageError"] = errors.StoreError
    _upgrade(Batches, "_names", _batches)
    _upgrade(ColumnType, "kind", _column_type)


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
