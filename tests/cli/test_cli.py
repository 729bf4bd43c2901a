import json
import os
import pty
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse as sp
from safetensors.numpy import save_file

import ndbridge as nb
from ndbridge import progress
from ndbridge.cli import main

pytestmark = pytest.mark.libraries

NAME = "[red]\x1b[2Jx"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    nb.write({"v": sp.csr_array([[0, 1.5], [0, 0]]), NAME: [np.nan, None]}, "ds")

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["ndbridge", *arguments])
        with pytest.raises(SystemExit) as exited:
            main()
        out, err = capsys.readouterr()
        assert (exited.value.code or 0) == status, err
        assert "\x1b[2J" not in out + err
        assert err.count("\n") <= (status > 0)
        return json.loads(out) if "--json" in arguments else out + err

    return run


@pytest.mark.parametrize(
    ("off", "state"), [("0", "loaded"), ("1", "not loaded: NDBRIDGE_NO_KERNEL is set")]
)
def test_the_version_says_whether_the_kernel_is_loaded(monkeypatch, off, state):
    monkeypatch.setenv("NDBRIDGE_NO_KERNEL", off)
    command = [sys.executable, "-c", "from ndbridge.cli import main; main()", "--version"]
    shown = subprocess.check_output(command, text=True)
    assert shown == f"ndbridge {nb.__version__} (kernel {state})\n"


def test_inspect_and_head(run):
    shown = run("inspect", "ds")
    assert "sparse float64[2]" in shown
    assert "create" in shown
    v, other = run("inspect", "ds", "--json")["columns"]
    assert (v["density"], other["nulls"]) == (0.25, 1)
    assert run("inspect", "--json", "ds")["columns"] == [v, other]
    assert "{1: 1.5}" in run("head", "ds")
    assert run("head", "ds", "-n", "1", "--json") == {
        "v": [{"size": 2, "indices": [1], "values": [1.5]}],
        NAME: ["nan"],
    }
    nb.save("x", {"a": {"b": np.ones((3, 2))}, "n": 5, "items": ["x", 1]})
    types = {column["name"]: column["type"] for column in run("inspect", "x", "--json")["columns"]}
    assert types == {"a/b": "dense float64[2]", "n": "int64 scalar", "items": "list of items"}


def test_convert_and_compare(run):
    run("convert", "ds", "x.parquet")
    assert run("compare", "ds", "x.parquet", "--json")["ok"]
    run("convert", "ds", "x.npy", "--column", "v", "--shape", "v=1,2", "--dtype", "v=float32")
    assert np.load("x.npy").tolist() == [[[0, 1.5]], [[0, 0]]]
    run("convert", "ds", "filled", "--fill", f"{NAME}=0")
    assert "1 of 2 columns differ" in run("compare", "ds", "filled", status=1)


def test_verify_and_vacuum(run, tmp_path):
    (old,) = tmp_path.glob("ds/shards/*")
    nb.write({"n": [1]}, "ds", mode="overwrite")
    assert run("vacuum", "ds", "--json")["files"] == []
    assert old.name in run("vacuum", "ds", "--grace-hours", "0", "--dry-run")
    run("vacuum", "ds", "--grace-hours", "0")
    assert "intact" in run("verify", "ds")
    (shard,) = tmp_path.glob("ds/shards/*")
    shard.write_bytes(shard.read_bytes()[:-1] + b"x")
    assert "fails its checksum" in run("verify", "ds", "--json", status=1)["error"]
    shard.unlink()
    run("verify", "ds", status=1)


def test_history_delete_and_compact(run):
    for _ in range(2):
        days = np.array(["2026-01-01", "2026-01-02", "2026-01-03"], "datetime64[D]")
        rows = {"day": days, NAME: [NAME, "7", None], "n": [1, 2, 3]}
        nb.write(rows, "days", mode="append", partition_by=["day", NAME])
    assert "2026-01-03" in run("inspect", "days")
    assert run("inspect", "days", "--json")["partitions"][1]["key"]["day"] == "2026-01-02"
    assert "takes a number" in run("delete", "days", "--where", "n", "=", "one", status=2)
    assert run("delete", "days", "--where", NAME, "=", "7", "--json")["after"]["rows"] == 4
    run("delete", "days", "--where", "day", "in", '["2026-01-01"]')
    assert run("compact", "days", "--json")["after"] == {"version": 5, "rows": 2, "shards": 1}
    modes = [commit["mode"] for commit in run("history", "days", "--json")]
    assert modes == ["append", "append", "delete", "delete", "compact"]
    assert "compact" in run("history", "days")


def test_verify_says_when_there_are_no_checksums(run):
    ones = {"x": np.ones((2, 2), "float32")}
    nb.save("sealed.safetensors", ones)
    nb.save("bare.safetensors", ones, checksums=False)
    save_file(ones, "plain.safetensors")
    for name in ("x.npy", "x.csv", "x.parquet", "x.npz", "x.tfrecord", "x.npy.gz"):
        nb.convert("sealed.safetensors", name)
    for name in ("ds", "sealed.safetensors", "x.npz", "x.tfrecord", "x.npy.gz"):
        assert run("verify", name, "--json") == {"ok": True, "checksums": True}
    for name in ("bare.safetensors", "plain.safetensors", "x.npy", "x.csv", "x.parquet"):
        assert run("verify", name, "--json") == {"ok": True, "checksums": False}
        said = run("verify", name)
        assert "no checksums" in said and "intact" not in said


def test_verify_reaches_the_checksum_of_gzip(run, tmp_path):
    nb.convert("ds", "x.npy.gz", columns="v", layouts={"v": "dense"})
    data = bytearray((tmp_path / "x.npy.gz").read_bytes())
    data[-8] ^= 1
    (tmp_path / "x.npy.gz").write_bytes(data)
    assert "CRC" in run("verify", "x.npy.gz", status=1)


def test_a_list_as_fill(run):
    nb.write({"ids": [[1], None]}, "holes")
    run("convert", "holes", "filled", "--fill-json", "ids=[7,8]")
    assert nb.open("filled")["ids"][1].tolist() == [7, 8]


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["fly"],
        ["head"],
        ["head", "ds", "-n", "x"],
        ["verify", "nowhere"],
        ["convert", "ds", "x.npy", "--dtype", "v"],
    ],
)
def test_misuse(run, arguments):
    assert run(*arguments, status=2).startswith("ndbridge: ")


def test_inspect_in_a_terminal_imports_nothing_heavy(run):
    ours, theirs = pty.openpty()
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-c",
        "from ndbridge.cli import main; main()",
        "inspect",
        "ds",
    ]
    log = subprocess.run(
        command,
        stdout=theirs,
        stderr=subprocess.PIPE,
        text=True,
        check=True,
        env=os.environ | {"COLUMNS": "150"},
    ).stderr
    assert "[red]\\x1b[2Jx" in os.read(ours, 1 << 16).decode()
    assert not {line.split()[-1] for line in log.splitlines()} & {
        "pyspark",
        "scipy",
        "pyarrow",
        "pandas",
    }


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_only_in_a_terminal(run, monkeypatch, capsys, terminal):
    monkeypatch.setattr(progress, "_DELAY_SECONDS", 0)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    nb.open("ds").verify()
    assert ("rows/s" in capsys.readouterr().err) == terminal


def test_a_migration_an_erasure_by_bytes_and_a_dropped_column(run, tmp_path):
    (tmp_path / "in.csv").write_text("day,n\n01/03/2026,1\n02/03/2026,2\n")
    assert "--date-format" in run("convert", "in.csv", "days", status=2)
    run("convert", "in.csv", "days", "--date-format", "%d/%m/%Y", "--partition-by", "day")
    assert [str(key["day"]) for key in nb.open("days").partitions] == ["2026-03-01", "2026-03-02"]
    nb.update("days", {"n": [1, 2], "user": [b"\x01\xff", b"\x02"]}, key="n")
    run("delete", "days", "--where", "user", "=", "01ff")
    run("drop-columns", "days", "user")
    assert nb.open("days").to_arrow().to_pydict().keys() == {"day", "n"}
    assert nb.open("days")["n"].tolist() == [2]
    assert "1 row(s)" in run("history", "days")
