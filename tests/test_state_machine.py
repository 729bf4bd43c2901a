"""Random commits and vacuums, with Python and Scala taking turns, against a model in memory."""

import os
import random
import time
from dataclasses import dataclass

import pytest

import ndbridge as nb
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
    days: set  # the partitions that it wrote or deleted
    hour: int  # when it was committed
    is_whole: bool = True  # whether a vacuum had to keep all of its shards


def as_table(rows, names):
    return table(**{name: [row.get(name) for row in rows] for name in names})


class Machine:
    """Each method in `STEPS` changes the dataset and the model alike."""

    def __init__(self, path, rng):
        self.path, self.rng = path, rng
        self.versions, self.hour, self.next_value = [], 0, 0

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
        self.versions.append(Version(rows, names, is_partitioned, commit_id, mode, days, self.hour))

    def write(self, side, mode, rows, names, **options):
        commit_id = f"commit {len(self.versions)}"
        options |= {"mode": mode, "commit_id": commit_id, **self.options()}
        assert side.write(self.path, [as_table(rows, names)], **options) == len(self.versions) + 1
        return commit_id

    def overwrite(self, side):
        rows, keys = self.new_rows(names := ["day", "n"]), self.rng.choice([[], *[["day"]] * 3])
        commit_id = self.write(side, "overwrite", rows, names, partition_by=keys)
        self.commit("overwrite", rows, [row["day"] for row in rows], names, bool(keys), commit_id)

    def add(self, side):
        """An append or a replace, with or without a merge."""
        mode = self.rng.choice(["append", "append", "replace"][: 2 + self.last.is_partitioned])
        names, options = self.last.names, {}
        if self.rng.random() < 0.3:
            names, options = ["day", self.rng.choice("nabc")], {"schema_mode": "merge"}
        rows = self.new_rows(names)
        commit_id = self.write(side, mode, rows, names, **options)
        days = {row["day"] for row in rows}
        kept = [row for row in self.last.rows if mode == "append" or row["day"] not in days]
        names = list(dict.fromkeys(self.last.names + names))
        self.commit(mode, kept + rows, days, names, commit_id=commit_id)

    def yield_to_what_is_there(self, side):
        assert side.write(self.path, [numbers(-1)], mode="ignore") == len(self.versions)
        with pytest.raises(FileExistsError):
            side.write(self.path, [numbers(-1)])

    def delete(self, _):
        if self.last.is_partitioned:
            days = self.rng.sample(range(5), 2)
            nb.delete(self.path, filters=[("day", "in", days)])
            if gone := {row["day"] for row in self.last.rows} & {*days}:
                self.commit("delete", [r for r in self.last.rows if r["day"] not in gone], gone)

    def compact(self, _):
        if nb.compact(self.path, **self.options()).version > len(self.versions):
            self.commit("compact", self.last.rows)

    def repeat_a_commit(self, side):
        number = self.rng.randrange(len(self.versions))
        ours, since = self.versions[number], self.versions[number + 1 :]
        options = {"mode": "append", "commit_id": ours.commit_id}
        removers = [v for v in since if v.mode in ("replace", "delete") and v.days & ours.days]
        if removers or any(later.mode == "overwrite" for later in since):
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
        for version, successor in zip(self.versions, self.versions[1:], strict=False):
            version.is_whole &= self.hour - successor.hour <= hours

    def check(self, side):
        history = [[n, v.commit_id, v.mode, len(v.rows)] for n, v in enumerate(self.versions, 1)]
        assert side.history(self.path) == history
        for number in (len(self.versions), self.rng.randint(1, len(self.versions))):
            version = self.versions[number - 1]
            if version.is_whole:
                least = self.rng.randrange(-3, 5)
                filters = [["day", ">=", least]] * (least >= 0)
                rows = as_table([r for r in version.rows if r["day"] >= least], version.names)
                assert side.read(self.path, rows, version=number, filters=filters) == rows
        nulls = [sum(name not in row for row in self.last.rows) for name in self.last.names]
        assert [column.nulls for column in nb.open(self.path).schema.values()] == nulls

    STEPS = (*[add] * 9, overwrite, delete, compact, repeat_a_commit, fail_midway)
    STEPS += (yield_to_what_is_there, wait_an_hour, vacuum, vacuum)


@pytest.mark.parametrize("seed", range(int(os.environ.get("NDBRIDGE_TEST_SEEDS", 3))))
def test_any_sequence_of_steps(scala, tmp_path, seed):
    rng, sides = random.Random(seed), [PythonSide(), scala]
    machine = Machine(tmp_path, rng)
    machine.overwrite(rng.choice(sides))
    while len(machine.versions) < 70:  # more than half of which have a log
        rng.choice(Machine.STEPS)(machine, rng.choice(sides))
        machine.check(rng.choice(sides))
    machine.wait_an_hour(None)
    rng.choice(sides).vacuum(tmp_path, 1)
    assert columns(tmp_path)["n"] == [row.get("n") for row in machine.last.rows]
    assert len(list(tmp_path.glob("shards/*"))) == len(nb.open(tmp_path)._reader.reader.shards)
