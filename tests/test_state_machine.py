"""Random commits and vacuums, with Python and Scala taking turns, against a model in memory."""

import os
import random
import time
from dataclasses import dataclass

import pytest

import ndbridge as nb
from support.sides import PythonSide
from support.specs import numbers

HOUR = 3600


@dataclass
class Version:
    rows: list
    commit_id: str
    mode: str
    hour: int  # when it was committed
    is_whole: bool = True  # whether a vacuum had to keep all of its shards


class Machine:
    """Each method in `STEPS` changes the dataset and the model alike."""

    def __init__(self, path, rng):
        self.path, self.rng = path, rng
        self.versions, self.hour, self.next_value = [], 0, 0

    def new_rows(self):
        start, self.next_value = self.next_value, self.next_value + self.rng.choice([0, 1, 3, 100])
        return list(range(start, self.next_value))

    def options(self):
        compression = self.rng.choice([{}, {"compression": "zstd"}, {"compression": "none"}])
        return {"shard_bytes": self.rng.choice([200, 600, 10**6]), **compression}

    def write(self, side):
        mode = self.rng.choice(["append", "append", "append", "overwrite", "ignore", "error"])
        rows, commit_id = self.new_rows(), f"commit {len(self.versions)}"
        arguments = {"mode": mode, "commit_id": commit_id, **self.options()}
        if self.versions and mode == "error":
            with pytest.raises(FileExistsError):
                side.write(self.path, [numbers(*rows)], **arguments)
            return
        version = side.write(self.path, [numbers(*rows)], **arguments)
        if not self.versions or mode != "ignore":
            kept = self.versions[-1].rows if self.versions and mode == "append" else []
            self.versions.append(Version(kept + rows, commit_id, mode, self.hour))
        assert version == len(self.versions)

    def repeat_a_commit(self, side):
        number = self.rng.randrange(len(self.versions))
        options = {"mode": "append", "commit_id": self.versions[number].commit_id}
        if any(later.mode == "overwrite" for later in self.versions[number + 1 :]):
            with pytest.raises(nb.ConflictError):
                side.write(self.path, [numbers(-1)], **options)
        else:
            assert side.write(self.path, [numbers(-1)], **options) == number + 1

    def fail_midway(self, side):
        tables = [numbers(*self.new_rows()), numbers(1, dtype="int8")]
        with pytest.raises(nb.SchemaError):
            side.write(
                self.path, tables, mode=self.rng.choice(["append", "overwrite"]), **self.options()
            )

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
                assert side.read(self.path, numbers(), version=number) == numbers(*version.rows)

    STEPS = (write, write, write, repeat_a_commit, fail_midway, wait_an_hour, vacuum)


@pytest.mark.parametrize("seed", range(4))
def test_any_sequence_of_steps(scala, tmp_path, seed):
    rng, sides = random.Random(seed), [PythonSide(), scala]
    machine = Machine(tmp_path, rng)
    machine.write(rng.choice(sides))
    for _ in range(60):
        rng.choice(Machine.STEPS)(machine, rng.choice(sides))
        machine.check(rng.choice(sides))
    machine.wait_an_hour(None)
    rng.choice(sides).vacuum(tmp_path, 1)
    current = nb.open(tmp_path)
    assert current["n"].tolist() == machine.versions[-1].rows
    assert len(list(tmp_path.glob("shards/*"))) == len(current._reader.manifest.shards)
