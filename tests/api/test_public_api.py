"""What is public has to stay. A line in data/public_api.txt may gain options, but lose none."""

import inspect
import re
from itertools import takewhile
from pathlib import Path
from pkgutil import resolve_name

import ndbridge
from ndbridge import rasa, serializers
from ndbridge.api.batch_source import Batches
from ndbridge.arrays.statistics import Statistics
from ndbridge.arrays.types import ColumnType
from ndbridge.check import reports
from ndbridge.epochs.batches import BatchIterator
from support.releases import checkout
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


MODULES = {module.__name__: module for module in (ndbridge, rasa, serializers)}
RETURNED = [Batches, BatchIterator, Statistics, ColumnType, reports.Report, reports.ColumnReport]
RETURNED += [reports.RoundTripReport, reports.Leg]


def public_names():
    for path, module in MODULES.items():
        yield from ((f"{path}.{name}", getattr(module, name)) for name in module.__all__)
    yield from ((returned.__name__, returned) for returned in RETURNED)


def public_api():
    for name, value in public_names():
        yield from described(name, value, constructed=value not in RETURNED)


def test_names_and_signatures():
    assert (
        list(public_api())
        == (Path(__file__).parents[1] / "data" / "public_api.txt").read_text().splitlines()
    )


def parts(line):
    """The owner, the name and the parameters, with their defaults, in a line of the list."""
    path, _, rest = line.partition(": ")[0].partition("(")
    owner, _, name = path.rpartition(".")
    return owner, name, re.split(r", (?=[*\w]+(?:=|,|$))", rest[:-1]) if rest[:-1] else []


def test_all_that_was_released_is_still_there():
    """But for what the changelog names. The last release's list holds all earlier names."""
    now = {(owner, name): parameters for owner, name, parameters in map(parts, public_api())}
    released = (checkout("0.3.0") / "tests" / "data" / "public_api.txt").read_text()
    released = released.replace("BatchIterator.state_dict()\n", "").replace("epoch=0", "epoch=None")
    released = released.replace("prefetch=2", "prefetch=None")
    for owner, name, parameters in map(parts, released.splitlines()):
        by_position = list(takewhile("*".__ne__, parameters))
        assert now[owner, name][: len(by_position)] == by_position, name
        assert set(parameters) <= set(now[owner, name]), name


def undocumented(name, value):
    """What the reference would lack. A class may describe its plain members itself."""
    text = inspect.getdoc(value) or ""
    is_called = inspect.isfunction(value) or value in INSTANCES
    parameters = inspect.signature(value).parameters.keys() - {"self"} if is_called else ()
    needed = [f"{parameter}: " for parameter in parameters]
    if parameters and name.rpartition(".")[0] in MODULES:
        needed += ["Example:", "Raises:"] if value is not rasa.describe else ["Example:"]
    yield from (f"{name} lacks {word}" for word in needed if word not in text)
    if not text:
        yield f"{name} has no docstring"
    if inspect.isclass(value) and not issubclass(value, Exception):
        for owner, key, _ in map(parts, described(name, value)):
            if owner == name and key not in OPERATORS and f"\n    {key}: " not in text:
                member = inspect.getattr_static(value, key, None)
                if inspect.isfunction(member) or isinstance(member, property):
                    yield from undocumented(f"{name}.{key}", member)
                else:
                    yield f"{name}.{key} is not described"


def test_the_reference_describes_all_of_it():
    page = (Path(__file__).parents[2] / "docs" / "reference.md").read_text()
    listed = re.findall(r"^::: (\S+)", page, re.MULTILINE)
    named = [(name, value) for name, value in public_names() if callable(value)]
    assert {v for _, v in named} <= {resolve_name(name) for name in listed if ".torch." not in name}
    assert [lack for name, value in named for lack in undocumented(name, value)] == []


def test_a_docstring_that_leaves_out_a_parameter_is_found():
    def delete(path, spark=None):
        """Args: path: A folder. Raises: Error: Always. Example: none."""

    assert list(undocumented("ndbridge.delete", delete)) == ["ndbridge.delete lacks spark: "]
