"""The same commits lead to the same manifests, whichever language makes them."""

import json

import pytest

import ndbridge as nb
from ndbridge.stores.locate import open_store
from ndbridge.table.commit import Commit
from ndbridge.table.next_manifest import MOST_COMMITS_WITHOUT_LOG
from ndbridge.table.operations import Rewrite, Swap
from ndbridge.table.settings import WriteSettings
from ndbridge.table.shards import Shard
from ndbridge.table.versions import find_manifest
from support import specs
from support.days import columns, grow, table
from support.forge import edit_manifest, manifest_file
from support.sides import PythonSide

NAT = -(2**63)
APPEND, REPLACE, MERGE = {"mode": "append"}, {"mode": "replace"}, {"schema_mode": "merge"}
BY_DAY = {"partition_by": ["day"]}
DAYS = [(table(day=[n // 4], n=[n]), APPEND | BY_DAY) for n in range(MOST_COMMITS_WITHOUT_LOG + 12)]


def times(*values):
    return specs.dense("datetime64[us]", [len(values)], values)


def field(name, kind, nullable=False, **metadata):
    return {"name": name, "type": kind, "nullable": nullable, "metadata": metadata}


def from_spark(*fields):
    """Gives the first version these fields, as if Spark had written it."""

    def change(document):
        for column, spark in zip(document["schema"]["fields"], fields, strict=True):
            column["spark"] = spark

    return lambda path: edit_manifest(path, change)


# A step is a table with the options of its write, the filters of a delete, or a step of Python's.
CASES = {
    "modes": [
        (table(n=[1]), {}),
        (table(n=[None, 2]), APPEND),
        (table(n=[3]), {"mode": "ignore"}),
        (table(m=[4]), {"mode": "overwrite", "commit_id": "again"}),
        (table(m=[]), APPEND),
    ],
    "what is inherited": [
        (table(n=[1]), {"dtypes": {"n": "int8"}, "compression": "zstd"}),
        (table(n=[2], m=[3]), APPEND | MERGE | {"dtypes": {"m": "int16"}}),
        (table(n=[4], m=[5]), APPEND | {"compression": "none"}),
        (table(n=[6]), {"mode": "overwrite", "dtypes": {"n": "int32"}}),
    ],
    "nulls come and go": [
        (table(day=[2, None, 1], n=[None, 2, 3]), BY_DAY),
        (table(day=[3, 1], new=[4, None]), APPEND | MERGE),
        (table(day=[2, 1], n=[5, 6], new=[7, 8]), REPLACE | {"replace_where": [["day", "<", 3]]}),
        lambda path: nb.delete(path, filters=[("day", "=", 3)]),
        (table(day=[None], n=[9], new=[9]), REPLACE),
        (table(day=[], n=[], new=[]), REPLACE),
    ],
    "chosen partitions": [
        (table(day=[1, 2, 3, 4, None], n=[1, None, 3, 4, 5]), BY_DAY | {"compression": "zstd"}),
        (table(day=[2], n=[6]), REPLACE | {"replace_where": [["day", "<", 3]], "if_version": 1}),
        (table(day=[], n=[]), REPLACE | {"replace_where": [["day", "=", 3]], "if_version": 1}),
        (None, REPLACE | {"replace_where": [["day", "is", None]]}),
        [["day", "=", 4]],
        [["day", "=", 99]],
    ],
    "tags and column files": [
        (table(day=[1, 2], n=[1, 2]), BY_DAY),
        lambda path: nb.tag(path, "first"),
        lambda path: nb.update(path, {"n": [1], "m": [7]}, key="n"),
        (table(day=[2], n=[3], m=[None]), REPLACE),
        (table(n=[4]), {"mode": "overwrite", "partition_by": ["n"]}),
        lambda path: nb.restore(path, 4),
        (table(day=[3], n=[5], m=[6]), APPEND),
        lambda path: nb.untag(path, "first"),
        (table(n=[6]), {"mode": "overwrite", "partition_by": []}),
    ],
    "retyped": [
        (table(day=[1], n=[None]), BY_DAY),
        (specs.fields({"day": specs.dense("int64", [1], [2]), "n": times(1)}), APPEND),
    ],
    "the log": [
        *DAYS,
        *[(table(day=[day], n=[0]), REPLACE) for day in (10, 99, 9, 0)],
        nb.compact,
        (table(day=[1], m=[0]), APPEND | MERGE),
        (table(n=[0]), {"mode": "overwrite", "partition_by": []}),
        (table(n=[1]), APPEND),
    ],
    "Spark's fields in the log": [
        (specs.fields({"at": times(1)}), {}),
        from_spark(field("at", "timestamp", comment="long " * 500)),
        *[(specs.fields({"at": times(2)}), APPEND)] * (MOST_COMMITS_WITHOUT_LOG + 1),
        (specs.fields({"at": times(NAT)}), APPEND),
        (table(n=[1]), APPEND | MERGE),
    ],
}


def comparable(path, value):
    """With the log's files read in, and without names, times, sizes and checksums."""
    if isinstance(value, list):
        return [comparable(path, item) for item in value]
    if not isinstance(value, dict):
        return value
    if "count" in value and "path" in value:
        value = value | json.loads((path / value["path"]).read_bytes())
    unlike = ("path", "time", "bytes", "raw_bytes", "crc32")
    return {k: k in unlike or comparable(path, v) for k, v in value.items()}


def manifests(side, path, steps):
    for number, step in enumerate(steps):
        if callable(step):
            step(path)
        elif isinstance(step, list):
            side.delete(path, step)
        else:
            tables = [step[0]] if step[0] else []
            side.write(path, tables, **{"commit_id": f"step {number:02}"} | step[1])
    for commit in (history := nb.open(path).history):
        text = json.dumps(
            comparable(path, json.loads(manifest_file(path, commit["version"]).read_bytes()))
        )
        for other in history:
            if not other["commit_id"].startswith(("step", "again")):
                text = text.replace(other["commit_id"], "random")
        yield json.loads(text)


@pytest.mark.parametrize("case", CASES)
def test_both_languages_make_the_same_manifests(scala, tmp_path, case):
    ours = manifests(PythonSide(), tmp_path / "python", CASES[case])
    theirs = manifests(scala, tmp_path / "scala", CASES[case])
    for expected, found in zip(ours, theirs, strict=True):
        assert found == expected


def test_nat_makes_only_its_own_place_nullable(side, tmp_path):
    def rows(at):
        pair = specs.fields({"key": times(1), "value": times(at)})
        grid = specs.dense("datetime64[us]", [1, 1, 2], [1, at])
        named = {"at": times(at), "whole": times(1), "grid": grid}
        return specs.fields(named | {n: specs.lists([0, 1], pair) for n in ("map", "pairs")})

    def fields(nullable):
        def array(item, nullable=False):
            return {"type": "array", "elementType": item, "containsNull": nullable}

        pair = [field("key", "timestamp"), field("value", "timestamp", nullable)]
        entries = {"keyType": "timestamp", "valueType": "timestamp", "valueContainsNull": nullable}
        return [
            field("at", "timestamp", nullable),
            field("whole", "timestamp"),
            field("grid", array(array("timestamp", nullable))),
            field("map", {"type": "map", **entries}),
            field("pairs", array({"type": "struct", "fields": pair})),
        ]

    side.write(tmp_path, [rows(1)])
    from_spark(*fields(False))(tmp_path)
    for batches, nullable in (([2], False), ([NAT, 3], True), ([4], True)):
        side.write(tmp_path, list(map(rows, batches)), **APPEND)
        assert [column.spark for column in nb.open(tmp_path).schema.values()] == fields(nullable)


def before_the_commit(monkeypatch, rival):
    finish = Commit._commit_with_retries

    def overtaken(*arguments):
        monkeypatch.undo()
        rival()
        return finish(*arguments)

    monkeypatch.setattr(Commit, "_commit_with_retries", overtaken)


def test_a_delete_takes_what_was_appended_meanwhile(side, tmp_path, monkeypatch):
    side.write(tmp_path, [table(day=[1, 2], n=[1, 2])], **BY_DAY)
    rows = table(day=[0, 1, 2], n=[3, 4, 5])
    before_the_commit(monkeypatch, lambda: side.write(tmp_path, [rows], **APPEND))
    history = nb.delete(tmp_path, filters=[("day", "<", 2)]).history
    assert [commit["mode"] for commit in history[1:]] == ["append", "delete"]
    assert columns(tmp_path) == {"day": [2, 2], "n": [2, 5]}


@pytest.mark.parametrize(
    ("rows", "name", "message"),
    [
        ({"n": [1]}, "n", "partitioned the dataset by"),
        ({"day": ["1"]}, "day", "changed the column"),
    ],
)
def test_a_delete_is_refused_if_its_filters_lose_their_meaning(
    tmp_path, monkeypatch, rows, name, message
):
    nb.write({"day": [1]}, tmp_path, **BY_DAY)
    before_the_commit(
        monkeypatch, lambda: nb.write(rows, tmp_path, mode="overwrite", partition_by=[name])
    )
    with pytest.raises(nb.ConflictError, match=message):
        nb.delete(tmp_path, filters=[("day", "=", 1)])
    assert columns(tmp_path) == rows


def test_an_edit_of_one_key_in_the_log_is_kept_and_conflicts(tmp_path):
    grow(PythonSide(), tmp_path, MOST_COMMITS_WITHOUT_LOG + 1)
    source = find_manifest(store := open_store(tmp_path, None), None)
    assert source.older_shards
    old = source.listed_shards()[0]
    new = Shard.from_json(old.entry | {"later": [1]})
    assert len({old, new, Shard.from_json(dict(reversed(old.entry.items())))}) == 2

    def commit():
        operation = Rewrite("edit", source.version, (), source.schema, (Swap((old,), (new,)),))
        return Commit(store, WriteSettings()).change(source, lambda _: operation)

    assert commit().listed_shards()[0].entry["later"] == [1]
    with pytest.raises(nb.ConflictError, match="edit again"):
        commit()
