"""What is public has to stay. A line in data/public_api.txt may gain options, but lose none."""

import inspect
import re
from itertools import takewhile
from pathlib import Path

import pytest

import ndbridge
from ndbridge import rasa, serializers
from ndbridge.arrays.statistics import Statistics
from ndbridge.arrays.types import ColumnType
from ndbridge.check import reports
from ndbridge.epochs.batches import Batches, BatchIterator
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


def parts(line):
    """The owner, the name and the parameters, with their defaults, in a line of the list."""
    path, _, rest = line.partition(": ")[0].partition("(")
    owner, _, name = path.rpartition(".")
    return owner, name, re.split(r", (?=[*\w]+(?:=|,|$))", rest[:-1]) if rest[:-1] else []


def test_all_that_was_released_is_still_there():
    """The last release's list holds the names of those before it."""
    now = {(owner, name): parameters for owner, name, parameters in map(parts, public_api())}
    released = (checkout("0.2.0") / "tests" / "data" / "public_api.txt").read_text()
    for owner, name, parameters in map(parts, released.splitlines()):
        by_position = list(takewhile("*".__ne__, parameters))
        assert now[owner, name][: len(by_position)] == by_position, name
        assert set(parameters) <= set(now[owner, name]), name


def python_in(page):
    """The page's Python blocks and inline code. Its prose and other languages do not count."""
    found = re.findall(r"(?s)```(\w*)\n(.*?)```|`([^`]+)`", page.read_text())
    return "".join(f"`{block if kind.startswith('py') else span}`" for kind, block, span in found)


def undocumented(lines):
    """A name must stand in code as what it is: a module's, an attribute, or an option."""
    code = "".join(map(python_in, Path(__file__).parent.parent.glob("docs/*.md")))
    for owner, name, parameters in map(parts, lines):
        if not owner or name in OPERATORS:  # users never spell these
            continue
        is_of_a_module = owner in ("ndbridge", "ndbridge.rasa", "ndbridge.serializers")
        before = rf"\b(nb|{owner.rpartition('.')[2]})\." if is_of_a_module else r"\."
        if not re.search(rf"{before}{name}\b|`{name}[`(]|import [\w, ]*\b{name}\b", code):
            yield f"{owner}.{name}"
        for option in (p.partition("=")[0] for p in parameters if "=" in p):
            if not re.search(rf"\b{option}=|`{option}`|{name}\({option}\b", code):
                yield f"{owner}.{name}({option}=)"


def test_the_manual_names_all_of_it():
    for_sagemaker = {"Deserializer.ACCEPT", "Deserializer.accept", "Serializer.CONTENT_TYPE"}
    assert set(undocumented(public_api())) == {f"ndbridge.serializers.{n}" for n in for_sagemaker}


@pytest.mark.parametrize(
    "line",
    ["ndbridge.age(path)", "ndbridge.Dataset.promise", "ndbridge.vacuum(path, *, reader=None)"],
)
def test_a_word_of_the_prose_or_part_of_a_word_documents_nothing(line):
    assert len(list(undocumented([line]))) == 1
