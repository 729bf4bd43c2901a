"""Random commits and vacuums, with Python and Scala taking turns, against a model in memory."""

import os
import random
import time
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import pytest

import ndbridge as nb
from ndbridge.stores.local import LocalStore
from support import specs
from support.days import columns, table
from support.sides import PythonSide
from support.specs import numbers

HOUR = 3600


@dataclass
class Version:
    rows: list  # of dicts, which lack the columns that are null
    names: list
    is_partitioned: bool
    commit_id: str
    mode: str
    days: set  # the partitions that it wrote or dropped
    hour: int  # when it was committed
    is_whole: bool = True  # whether a vacuum had to keep all of its shards
    restored: int = 0
    erases: bool = False
    late: frozenset = frozenset()  # the columns that an update added


def as_table(rows, names):
    return table(**{name: [row.get(name) for row in rows] for name in names})


class Machine:
    """Each method in `STEPS` changes the dataset and the model alike."""

    def __init__(self, path, rng):
        self.path, self.rng = path, rng
        self.versions, self.hour, self.next_value, self.tags = [], 0, 0, {}

    @property
    def last(self):
        return self.versions[-1]

    def new_rows(self, names):
        start, self.next_value = self.next_value, self.next_value + self.rng.choice([0, 1, 3, 40])
        days = self.rng.sample(range(5), 2)
        values = range(start, self.next_value)
        return [dict.fromkeys(names, n) | {"day": self.rng.choice(days)} for n in values]

    def options(self):
        compression = self.rng.choice([{}, {"compression": "zstd"}, {"compression": "none"}])
        return {"shard_bytes": self.rng.choice([200, 600, 10**6]), **compression}

    def commit(self, mode, rows, days=(), names=None, is_partitioned=None, commit_id=None):
        is_partitioned = self.last.is_partitioned if is_partitioned is None else is_partitioned
        rows = sorted(rows, key=lambda row: row["day"] * is_partitioned)
        commit_id = commit_id or nb.open(self.path).history[-1]["commit_id"]
        days = set(days if is_partitioned else ())
        names = names or self.last.names
        late = frozenset() if mode == "overwrite" else self.last.late.intersection(names)
        self.versions.append(Version(rows, names, is_partitioned, commit_id, mode, days, self.hour))
        self.last.late = late

    def write(self, side, mode, rows, names, **options):
        commit_id = f"commit {len(self.versions)}"
        options |= {"mode": mode, "commit_id": commit_id, **self.options()}
        assert side.write(self.path, [as_table(rows, names)], **options) == len(self.versions) + 1
        return commit_id

    def overwrite(self, side):
        rows, keys = self.new_rows(names := ["day", "n"]), self.rng.choice([[], *[["day"]] * 3])
        is_inherited = self.versions and self.last.is_partitioned == bool(keys)
        options = {} if is_inherited else {"partition_by": keys}
        commit_id = self.write(side, "overwrite", rows, names, **options)
        self.commit("overwrite", rows, [row["day"] for row in rows], names, bool(keys), commit_id)

    def add(self, side):
        """An append or a replace, with or without a merge."""
        mode = self.rng.choice(["append", "append", "replace"][: 2 + self.last.is_partitioned])
        lacking = self.rng.choice([(), self.last.late])
        names, options = [name for name in self.last.names if name not in lacking], {}
        if self.rng.random() < 0.3:
            names, options = ["day", self.rng.choice("nabc")], {"schema_mode": "merge"}
        rows = self.new_rows(names)
        days = {row["day"] for row in rows}
        if mode == "replace" and self.rng.random() < 0.5:
            days.add(self.rng.randrange(5))
            options |= {"replace_where": [["day", "in", [*days]]], "if_version": len(self.versions)}
            days &= {row["day"] for row in rows + self.last.rows}
        dropped = [row for row in self.last.rows if mode == "replace" and row["day"] in days]
        is_ambiguous = dropped and len(days) > 1 and "replace_where" not in options
        if is_ambiguous or any(row.keys() - names for row in dropped):
            with pytest.raises(nb.Error, match="stray row" if is_ambiguous else "its data lacks"):
                self.write(side, mode, rows, names, **options)
            return
        commit_id = self.write(side, mode, rows, names, **options)
        kept = [row for row in self.last.rows if mode == "append" or row["day"] not in days]
        names = list(dict.fromkeys(self.last.names + names))
        self.commit(mode, kept + rows, days, names, commit_id=commit_id)

    def write_back(self, _):
        """A frame that was read goes back after another step, unless that has changed any row."""
        read, frame = len(self.versions), nb.open(self.path).to_arrow()
        self.rng.choice([self.delete_rows, self.compact])(None)
        if any(later.mode == "delete" for later in self.versions[read:]):
            with pytest.raises(nb.ConflictError, match=f"if_version={len(self.versions)} "):
                nb.write(frame, self.path, mode="overwrite")
        else:
            nb.write(frame, self.path, mode="overwrite")
            self.commit("overwrite", self.last.rows, [row["day"] for row in self.last.rows])

    def yield_to_what_is_there(self, side):
        assert side.write(self.path, [numbers(-1)], mode="ignore") == len(self.versions)
        with pytest.raises(FileExistsError):
            side.write(self.path, [numbers(-1)])

    def drop(self, is_gone):
        rows = [row for row in self.last.rows if not is_gone(row)]
        if len(rows) < len(self.last.rows):
            self.commit(
                "delete", rows, {r["day"] for r in self.last.rows} - {r["day"] for r in rows}
            )

    def delete_days(self, side):
        days = self.rng.sample(range(5), 2)
        if not self.last.is_partitioned:
            return self.erase("day", days)
        side.delete(self.path, [["day", "in", days]])
        self.drop(lambda row: row["day"] in days)

    def some_keys(self):
        return self.rng.sample(range(-9, self.next_value), (self.next_value + 9) // 5)

    def delete_rows(self, _):
        self.erase(self.rng.choice(self.last.names[1:]), self.some_keys())

    def erase(self, name, values):
        def may_hold(version):
            if name not in version.names:
                return bool(version.rows)
            return any(row.get(name) in values for row in version.rows)

        before, filters = len(self.versions), [(name, "in", values)]
        is_tagged = any(may_hold(self.versions[number - 1]) for number in self.tags.values())
        if is_tagged:
            with pytest.raises(nb.ConflictError, match="keep_tagged"):
                nb.delete(self.path, filters=filters)
        made = nb.delete(self.path, filters=filters, keep_tagged=is_tagged).version
        self.drop(lambda row: row.get(name) in values)
        if made > len(self.versions):  # it found its rows only in older versions
            assert any(map(may_hold, self.versions))
            self.commit("delete", self.last.rows)
        self.last.erases |= made > before
        start = max((number for number, v in enumerate(self.versions) if v.erases), default=0)
        assert not any(v.is_whole and may_hold(v) for v in self.versions[start:])

    def update(self, _):
        name = self.rng.choice("abc")
        given = {key: self.rng.choice([None, key + 1]) for key in self.some_keys()}
        data = specs.build(table(n=list(given), **{name: list(given.values())}))
        nb.update(self.path, data, key="n", unmatched="ignore")
        if name not in self.last.names or any(row.get("n") in given for row in self.last.rows):
            rows = [r | {name: given.get(r.get("n"), r.get(name))} for r in self.last.rows]
            rows = [{key: value for key, value in r.items() if value is not None} for r in rows]
            added = {name}.difference(self.last.names)
            self.commit("update", rows, names=[*self.last.names, *added])
            self.last.late |= added

    def drop_column(self, _):
        if len(self.last.names) > 2:
            name = self.rng.choice(self.last.names[2:])
            nb.drop_columns(self.path, [name])
            rows = [{key: value for key, value in r.items() if key != name} for r in self.last.rows]
            self.commit("drop_columns", rows, names=[n for n in self.last.names if n != name])

    def revive(self, side, change):
        """Returns the version that it was done to. Meanwhile a vacuum may run, at some listing."""
        number, listings, real = self.rng.randint(1, len(self.versions)), [], LocalStore.list
        turn = self.rng.randrange(8)

        def listing(store, folder):
            listings.append(folder)
            if len(listings) == turn:
                self.vacuum(side)
            return real(store, folder)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(LocalStore, "list", listing)
            try:
                change(number)
            except FileNotFoundError:
                assert not self.versions[number - 1].is_whole
                return None
        self.versions[number - 1].is_whole = True
        return number

    def tag_or_untag(self, side):
        if (name := self.rng.choice("xy")) in self.tags:
            nb.untag(self.path, name)
            del self.tags[name]
            self.commit("untag", self.last.rows)
        elif number := self.revive(side, partial(nb.tag, self.path, name)):
            self.tags[name] = number
            self.commit("tag", self.last.rows)

    def restore(self, side):
        def change(number):
            if undoes := any(later.erases for later in self.versions[number:]):
                with pytest.raises(nb.errors.InvalidError, match="undo_deletes"):
                    nb.restore(self.path, number)
            nb.restore(self.path, number, undo_deletes=undoes)

        if number := self.revive(side, change):
            old = self.versions[number - 1]
            self.commit(
                "restore", old.rows, [r["day"] for r in old.rows], old.names, old.is_partitioned
            )
            self.last.restored, self.last.late = number, old.late

    def compact(self, _):
        if nb.compact(self.path, **self.options()).version > len(self.versions):
            self.commit("compact", self.last.rows)

    def repeat_a_commit(self, side):
        number = self.rng.randrange(len(self.versions))
        ours, since, last = self.versions[number], [], len(self.versions)
        while last > number + 1:  # a restore undoes the commits that it passes
            later = self.versions[last - 1]
            last = later.restored if later.restored > number else last - 1
            since += [later] * (later.restored <= number)
        if ours.mode in (
            "delete",
            "update",
            "compact",
            "drop_columns",
        ):  # whose ids no caller chose
            return
        options = {"mode": "append", "commit_id": ours.commit_id}
        removers = [v for v in since if v.mode in ("replace", "delete") and v.days & ours.days]
        if removers or any(later.mode in ("overwrite", "restore") for later in since):
            with pytest.raises(nb.ConflictError):
                side.write(self.path, [numbers(-1)], **options)
        else:
            expected = [number + 1] if ours.is_whole else [number + 1, len(self.versions)]
            assert side.write(self.path, [numbers(-1)], **options) in expected

    def fail_midway(self, side):
        rows = as_table(self.new_rows(self.last.names), self.last.names)
        mode = self.rng.choice(["append", "overwrite"])
        with pytest.raises(nb.SchemaError):
            side.write(self.path, [rows, numbers(1, dtype="int8")], mode=mode, **self.options())

    def wait_an_hour(self, _):
        self.hour += 1
        for file in self.path.glob("*/*"):
            os.utime(file, (time.time(), file.stat().st_mtime - HOUR))

    def vacuum(self, side):
        hours = self.rng.randrange(3)
        side.vacuum(self.path, hours * HOUR + HOUR // 2)
        for number, (version, successor) in enumerate(pairwise(self.versions), 1):
            version.is_whole &= self.hour - successor.hour <= hours or number in self.tags.values()

    def check(self, side):
        history = [[n, v.commit_id, v.mode, len(v.rows)] for n, v in enumerate(self.versions, 1)]
        assert side.history(self.path) == history
        assert nb.open(self.path).tags == self.tags
        any_number = self.rng.choice([self.rng.randint(1, len(self.versions)), *self.tags.values()])
        for number in (len(self.versions), any_number):
            version = self.versions[number - 1]
            if version.is_whole:
                least = self.rng.randrange(-3, 5)
                filters = [["day", ">=", least]] * (least >= 0)
                rows = as_table([r for r in version.rows if r["day"] >= least], version.names)
                assert side.read(self.path, rows, version=number, filters=filters) == rows
        nulls = [sum(name not in row for row in self.last.rows) for name in self.last.names]
        assert [column.nulls for column in nb.open(self.path).schema.values()] == nulls

    STEPS = (*[add] * 9, overwrite, delete_days, compact, repeat_a_commit, fail_midway)
    STEPS += (delete_rows, update, update, tag_or_untag, tag_or_untag, restore, write_back)
    STEPS += (yield_to_what_is_there, wait_an_hour, vacuum, vacuum, drop_column)


@pytest.mark.parametrize("seed", range(3))
def test_any_sequence_of_steps(scala, tmp_path, seed):
    rng, sides = random.Random(seed), [PythonSide(), scala]
    machine = Machine(tmp_path, rng)
    machine.overwrite(rng.choice(sides))
    while len(machine.versions) < 70:  # more than half of which have a log
        rng.choice(Machine.STEPS)(machine, rng.choice(sides))
        machine.check(rng.choice(sides))
    for name in machine.tags:
        nb.untag(tmp_path, name)
    machine.wait_an_hour(None)
    rng.choice(sides).vacuum(tmp_path, 1)
    assert columns(tmp_path)["n"] == [row.get("n") for row in machine.last.rows]
    files = {tmp_path / file for shard in nb.open(tmp_path)._origin.shards for file in shard.files}
    assert {*tmp_path.glob("shards/*")} == files
