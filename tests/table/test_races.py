"""Each change is killed, or overtaken by another, at every call to the store in turn.

slow/test_races_on_s3.py runs the same on S3.
"""

import threading
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import partial
from itertools import count

import numpy as np
import pytest

import ndbridge as nb
from ndbridge.stores.locate import open_store
from ndbridge.table import next_manifest

pytestmark = pytest.mark.slow

CALLS = ("list", "size", "open", "put", "put_if_absent", "replace", "delete")
GUARDS = {"replace_where": [("day", "<", 2)], "if_version": 4}
CHANGES = {
    "replace": lambda path, **o: nb.write(rows_of(5), path, mode="replace", **GUARDS, **o),
    "delete": partial(nb.delete, filters=[("n", "in", [1, 3, 11])], keep_tagged=True),
    "update": partial(
        nb.update, data={"n": [1, 3, 12], "y": [7, 8, 9]}, key="n", unmatched="ignore"
    ),
    "tag": partial(nb.tag, name="new", version=1),
    "untag": partial(nb.untag, name="old"),
    "restore": partial(nb.restore, version=1, undo_deletes=True),
}
RIVALS = CHANGES | {
    "append": lambda path, **o: nb.write(rows_of(3), path, mode="append", **o),
    "compact": nb.compact,
    "vacuum": partial(nb.vacuum, grace=timedelta(0)),
}


class Killed(BaseException):
    pass


def rows_of(*ns):
    return {"day": np.array(ns) // 10, "n": np.array(ns), "y": np.zeros(len(ns), int)}


@pytest.fixture
def place(tmp_path, monkeypatch):
    """The folder for tables, and its options."""
    monkeypatch.setattr("os.fsync", lambda _: None)
    return str(tmp_path), {}


class Table:
    def __init__(self, place, numbers=count()):  # noqa: B008
        self.path, self.options = f"{place[0]}/{next(numbers)}", {"storage_options": place[1]}
        for mode, ns in (("error", [1, 9]), ("overwrite", [1, 11, 12]), ("append", [2])):
            nb.write(rows_of(*ns), self.path, mode=mode, partition_by=["day"], **self.options)
        nb.tag(self.path, "old", 2, **self.options)

    def run(self, name):
        """Returns whether it was done."""
        with suppress(nb.ConflictError, FileNotFoundError):
            RIVALS[name](self.path, **self.options)
            return True
        return False

    def state(self):
        """The rows of the current version and of each tagged one."""
        versions = [None, *nb.open(self.path, **self.options).tags]
        opened = {v: nb.open(self.path, version=v, **self.options) for v in versions}
        return {v: (ds["n"].tolist(), ds["y"].tolist()) for v, ds in opened.items()}

    def after(self, *names):
        return [self.run(name) for name in names], self.state()

    @contextmanager
    def before_each_call(self, hook):
        """The hook gets the call's number. The calls that it makes itself do not count."""
        store, numbers, turn = open_store(self.path, **self.options), count(), threading.RLock()
        depth = 0

        def hooked(method, ours, *arguments):
            nonlocal depth
            with turn:
                depth += 1
                try:
                    if depth == 1 and ours.location == store.location:
                        hook(next(numbers))
                    return method(ours, *arguments)
                finally:
                    depth -= 1

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("ndbridge.upkeep.local.CORES", 1)
            for name in CALLS:
                method = getattr(type(store), name)
                patch.setattr(type(store), name, lambda *a, m=method: hooked(m, *a))
            yield


@pytest.mark.parametrize("name", [*CHANGES, "vacuum"])
def test_a_kill_leaves_a_change_whole_or_absent(place, name):
    before, (_, after), seen = Table(place).state(), Table(place).after(name), []
    table = Table(place)
    for last in count():

        def kill(number, last=last):
            if number >= last:
                raise Killed

        with suppress(Killed), table.before_each_call(kill):
            assert table.run(name)
            break
        seen.append(table.state())
        table.run("vacuum")
        assert table.state() == seen[-1] and seen[-1] in (before, after)
        table = Table(place)
    assert table.state() == after and before in seen and after in seen


PAIRS = [(name, rival) for name in ("delete", "update") for rival in RIVALS if rival != "vacuum"]
PAIRS += [("replace", "delete"), ("replace", "compact"), ("restore", "delete"), ("tag", "tag")]
PAIRS += [("compact", "update"), ("compact", "delete"), ("compact", "restore")]
PAIRS += [("tag", "vacuum"), ("restore", "vacuum"), ("vacuum", "tag"), ("vacuum", "restore")]


@pytest.mark.parametrize(("name", "rival"), PAIRS)
def test_a_race_ends_in_a_serial_order(place, monkeypatch, name, rival):
    has_vacuum = "vacuum" in (name, rival)
    for has_log in [False, True][: 1 + has_vacuum]:
        monkeypatch.setattr(next_manifest, "MOST_COMMITS_WITHOUT_LOG", 1 if has_log else 32)
        first, second = Table(place).after(name, rival), Table(place).after(rival, name)
        allowed = [first, (second[0][::-1], second[1])]
        allowed += [([True, False], Table(place).after(name)[1])]
        allowed += [([False, True], Table(place).after(rival)[1])]
        # Without a vacuum, a change tells apart only what came before its first read and its last.
        for turn in count(0, 1 if has_vacuum else 4):
            table, done = Table(place), []

            def overtake(number, turn=turn, table=table, done=done):
                if number == turn:
                    done.append(table.run(rival))

            with table.before_each_call(overtake):
                done.insert(0, table.run(name))
            if len(done) == 1:
                break
            assert (done, table.state()) in allowed, turn
        assert turn > 4
