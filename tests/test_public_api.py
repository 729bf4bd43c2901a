"""What is public has to stay. A line in data/public_api.txt may gain options, but lose none."""

import inspect
import re
from pathlib import Path

import ndbridge
from ndbridge import rasa, serializers
from ndbridge.arrays.statistics import Statistics
from ndbridge.arrays.types import ColumnType
from ndbridge.check import reports
from ndbridge.dataset.batches import Batches, BatchIterator
from support.signatures import signature

# The operators that users apply to our objects.
OPERATORS = {"__len__", "__iter__", "__getitem__", "__contains__", "__array__", "__bool__"}


def described(name, value, constructed=True):
    if inspect.isfunction(value):
        yield name + signature(value)
    elif not inspect.isclass(value):
        yield name
    elif issubclass(value, Exception):
        kinds = [base for base in value.__mro__[1:-2] if base.__module__ == "builtins"]
        yield f"{name}: {', '.join(kind.__name__ for kind in kinds)}"
    else:
        made_by_users = constructed and "__init__" in vars(value) and value is not ndbridge.Dataset
        yield name + (signature(value) if made_by_users else "")
        members = {*dir(value), *inspect.get_annotations(value), *vars(INSTANCES.get(value, value))}
        for key in sorted(members - INTERNAL.get(value, set())):
            if key in OPERATORS:
                yield f"{name}.{key}"
            elif not key.startswith("_"):
                yield from described(f"{name}.{key}", inspect.getattr_static(value, key, None))


# Attributes that are set in `__init__` show only on an instance.
INSTANCES = {
    type(instance): instance
    for instance in (
        ndbridge.Ragged([0], []),
        ndbridge.Masked([], []),
        serializers.Serializer(),
        serializers.Deserializer(),
    )
}
INTERNAL = {ColumnType: {"logical", "counts", "spark", "extras", "entries", "__bool__"}}


def public_api():
    for module in (ndbridge, rasa, serializers):
        for name in module.__all__:
            yield from described(f"{module.__name__}.{name}", getattr(module, name))
    for returned in (
        Batches,
        BatchIterator,
        Statistics,
        ColumnType,
        reports.Report,
        reports.ColumnReport,
        reports.RoundTripReport,
        reports.Leg,
    ):
        yield from described(returned.__name__, returned, constructed=False)


def test_names_and_signatures():
    assert (
        list(public_api())
        == (Path(__file__).parent / "data" / "public_api.txt").read_text().splitlines()
    )


def test_the_manual_names_all_of_it():
    root = Path(__file__).parent.parent
    manual = "".join(page.read_text() for page in root.glob("docs/*.md"))
    words = {
        word
        for line in public_api()
        for word in re.findall(r"(?<![=\w'/-])[A-Za-z]\w+", line.partition(": ")[0])
    }
    assert {word for word in words if word not in manual} <= {
        "ACCEPT",  # these two are what SageMaker asks of a serializer
        "CONTENT_TYPE",
        "Batches",
        "BatchIterator",
        "Statistics",
        "ColumnType",
        "Report",
        "ColumnReport",
        "RoundTripReport",
        "Leg",
    }
