"""The two implementations behind one interface, so that a test runs every pairing of them."""

import json
import os
import subprocess
import sys
from datetime import date, timedelta
from pathlib import Path

import ndbridge as nb
from support import specs
from support.orders import places_in_subsets

ROOT = Path(__file__).parent.parent.parent
LOCAL_SPARK = ["-Dspark.master=local[1]", "-Dspark.ui.enabled=false"] + [
    f"--add-opens=java.base/{name}=ALL-UNNAMED"
    for name in ("java.nio", "sun.nio.ch", "java.lang.invoke")
]
may_use_jvm = True  # which conftest.py sets for each test


def java(project, main, *options):
    assert may_use_jvm, "mark this test jvm, or ./dev will not build the Scala side for it"
    classpath = ROOT / ".build" / f"{project}.classpath"
    assert classpath.exists(), "the Scala side is not built; run the tests with ./dev test"
    program = os.environ.get("NDBRIDGE_TEST_JAVA", "java")  # a stack's own Java may be too old
    return [program, "-XX:TieredStopAtLevel=1", *options, "-cp", classpath.read_text(), main]


class PythonSide:
    def save(self, path, spec, **options):
        nb.save(path, specs.build(spec), **options)

    def load(self, path, hint=None):
        return specs.describe(nb.load(path), hint)

    def write(self, path, tables, **options):
        return nb.write(map(specs.build, tables), path, **options).version

    def read(self, path, hint=None, start=None, stop=None, **options):
        return specs.describe(self._open(path, **options)[start:stop], hint)

    def take(self, path, rows, hint, steps=()):
        return specs.describe(self._open(path, steps).take(rows), hint)

    def as_batch(self, path, spec, hint, view):
        return specs.describe(nb.open(path, **view).as_batch(specs.build(spec)), hint)

    def feature_names(self, path, column, view):
        return nb.open(path, **view).feature_names(column)

    def version(self, path, version):
        return nb.open(path, version=version).version

    def statistics(self, path, column, steps=(), view=None):
        found = vars(self._open(path, steps, view).statistics(column))
        return {name: values.ravel().tolist() for name, values in found.items()}

    def batches(self, path, values=None, steps=(), view=None, **options):
        """Each batch's row numbers; with a spec in `values`, pairs of those and its columns."""
        with places_in_subsets():
            batches = self._open(path, steps, view).batches(**options, row_numbers="#")
        pairs = [(batch.pop("#").tolist(), batch) for batch in batches]
        assert len(pairs) == len(batches)
        return [[rows, specs.describe(b, values)] if values else rows for rows, b in pairs]

    def checkpoints(self, path, steps=(), version=None, filters=None, **options):
        """Each batch's row numbers, and the checkpoint after it."""
        dataset = self._open(path, steps, version=version, filters=filters)
        with places_in_subsets():
            batches = iter(dataset.batches(**options, row_numbers="#"))
        return [[batch["#"].tolist(), batches.checkpoint()] for batch in batches]

    def source_rows(self, path, steps=(), filters=None, **options):
        batches = self._open(path, steps, filters=filters).batches(**options, source_rows="#")
        return [row for batch in batches for row in batch["#"].tolist()]

    def row_numbers(self, path, steps=(), **options):
        batches = self._open(path, steps).batches(**options, row_numbers="#")
        return [row for batch in batches for row in batch["#"].tolist()]

    def passes(self, path, **options):
        """The rows of each of two passes over the same batches."""
        batches = self._open(path).batches(**options, source_rows="#")
        return [sum(len(batch["#"]) for batch in batches) for _ in range(2)]

    def copy(self, path, to, view=None, **options):
        return nb.write(nb.open(path, **view or {}), to, **options).version

    def vacuum(self, path, seconds, dry_run=False):
        return nb.vacuum(path, grace=timedelta(seconds=seconds), dry_run=dry_run)

    def delete(self, path, filters):
        return nb.delete(path, filters=filters).version

    def partitions(self, path, **options):
        """With dates as text."""
        return [
            {name: str(value) if isinstance(value, date) else value for name, value in key.items()}
            for key in self._open(path, **options).partitions
        ]

    def compact(self, path):
        return nb.compact(path).version

    def history(self, path):
        return [[c["version"], c["commit_id"], c["mode"], c["rows"]] for c in nb.open(path).history]

    def hold(self, path):
        """Opens the dataset, and returns a function that reads it later."""
        dataset = nb.open(path)
        return lambda hint: specs.describe(dataset[:], hint)

    def verify(self, path):
        nb.open(path).verify()

    def _open(self, path, steps=(), view=None, **options):
        """Each step is the name of a way to make a subset, and its arguments."""
        view = view or {}
        masked = nb.open(path, **options).schema.keys() - view.get("fill", {})
        masked = masked.difference(*view.get("stack", {}).values())
        dataset = nb.open(path, masked=masked, **view, **options)
        for name, first, *rest in steps:
            if name == "concat":
                dataset = nb.concat([dataset, self._open(first)])
            elif name == "between":
                other = self._open(first, rest[0])
                dataset = nb.concat([other, dataset, other])
            elif name == "slice":
                dataset = dataset.subset(slice(first, rest[0]))
            elif name == "split":
                dataset = dataset.split(first, seed=rest[0], key=rest[1])[rest[2]]
            else:
                dataset = getattr(dataset, name)(first)
        return dataset


class ScalaSide:
    """An `NdbridgeException` comes back as its kind of `nb.Error`. Any other fails the test."""

    def __init__(self, prefix=(), cwd=None):
        command, pipe = [*prefix, *self.command()], subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, cwd=cwd)

    def command(self):
        return java("core", "peer.Peer", "-Xmx512m")

    def ask(self, do, path, **arguments):
        request = json.dumps({"do": do, "path": str(path), **arguments})
        self.process.stdin.write(request.encode() + b"\n")
        self.process.stdin.flush()
        reply = json.loads(self.process.stdout.readline())
        assert "stray" not in reply, reply["stray"]
        if "error" in reply:
            raise getattr(nb.errors, f"{reply['kind']}Error")(reply["error"])
        return reply["result"]

    def close(self):
        self.process.communicate()

    def save(self, path, spec, **options):
        self.ask("save", path, spec=spec, **options)

    def load(self, path, hint=None):
        return self.ask("load", path)

    def write(self, path, tables, **options):
        return self.ask("write", path, tables=tables, **options)

    def read(self, path, hint=None, **options):
        return self.ask("read", path, **options)

    def take(self, path, rows, hint, steps=()):
        return self.ask("take", path, rows=rows, steps=steps)

    def as_batch(self, path, spec, hint, view):
        return self.ask("as batch", path, spec=spec, view=view)

    def feature_names(self, path, column, view):
        return self.ask("feature_names", path, column=column, view=view)

    def version(self, path, version):
        return self.ask("version", path, version=version)

    def statistics(self, path, column, steps=(), view=None):
        found = self.ask("statistics", path, column=column, steps=steps, view=view)
        return {name: list(map(float, values)) for name, values in found.items()}

    def batches(self, path, **options):
        return self.ask("batches", path, **options)

    def checkpoints(self, path, **options):
        return self.ask("checkpoints", path, **options)

    def source_rows(self, path, **options):
        return self.ask("source rows", path, **options)

    def row_numbers(self, path, **options):
        return self.ask("row numbers", path, **options)

    def passes(self, path, **options):
        return self.ask("passes", path, **options)

    def copy(self, path, to, **options):
        return self.ask("copy whole", path, to=str(to), **options)

    def vacuum(self, path, seconds, dry_run=False):
        return self.ask("vacuum", path, seconds=seconds, dry_run=dry_run)

    def delete(self, path, filters):
        """Scala takes one filter, on a partition column."""
        return self.ask("delete", path, filters=filters)

    def partitions(self, path, **options):
        return self.ask("partitions", path, **options)

    def history(self, path):
        return self.ask("history", path)

    def hold(self, path):
        self.ask("hold", path)
        return lambda hint: self.ask("read held", path)

    def verify(self, path):
        self.ask("verify", path)


class BucketSide(ScalaSide):
    """With ndbridge-s3, a small heap, and the keys and endpoint of this server in every request."""

    def __init__(self, s3, folder):
        self.s3, self.folder = s3, folder
        super().__init__(["env", "AWS_EC2_METADATA_DISABLED=true"])

    def command(self):
        return java("s3", "peer.Peer", "-Xmx56m", f"-Djava.io.tmpdir={self.folder}")

    def ask(self, do, path, port=None, storage=(), **arguments):
        options = {k: self.s3.options[k] for k in ("access_key_id", "secret_access_key", "region")}
        options["endpoint"] = f"http://127.0.0.1:{port or self.s3.port}"
        return super().ask(do, path, storage_options=options | dict(storage), **arguments)


class PythonProcess(ScalaSide):
    """Python behind the same protocol, for tests that need it in a process of its own."""

    def command(self):
        return ["env", f"PYTHONPATH={ROOT / 'tests'}", sys.executable, "-m", "support.sides"]


PROCESSES = {"python": PythonProcess, "scala": ScalaSide}

if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        try:
            reply = {"result": getattr(PythonSide(), request.pop("do"))(**request)}
        except nb.Error as error:
            reply = {"error": str(error), "kind": type(error).__name__.removesuffix("Error")}
        print(json.dumps(reply), flush=True)
