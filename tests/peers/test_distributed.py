"""PyTorch on several processes, from an S3 server."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

import ndbridge as nb
from ndbridge.torch import Batches
from support import relays, servers
from support.sides import ROOT

ROWS = 1985  # 31 steps of 2 x 32 rows, and one row more, which one rank alone cannot be given

# Runs the example as it is. It notes the first feature of each row that reaches the model, and is
# killed at a given step.
WATCHER = """
import os, runpy, signal, sys, torch

log, steps = open(os.environ["LOG"], "w"), iter(range(int(os.environ["STEPS"])))

def note(module, inputs):
    if isinstance(module, torch.nn.Linear):
        if next(steps, None) is None:
            os.kill(os.getpid(), signal.SIGKILL)
        print(inputs[0][:, 0].tolist(), file=log, flush=True)

torch.nn.modules.module.register_module_forward_pre_hook(note)
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    if not servers.MINIO.exists():
        pytest.skip("MinIO is not installed")
    with servers.minio(tmp_path_factory.mktemp("server")) as server:
        yield server


def run(s3, folder, program, steps):
    """Each rank's exit status, and its batches as row numbers."""
    variables = {name: v for name, v in os.environ.items() if not name.startswith("AWS_")}
    variables |= {"AWS_ACCESS_KEY_ID": servers.KEY, "AWS_SECRET_ACCESS_KEY": servers.SECRET}
    variables |= {"AWS_ENDPOINT_URL": s3.endpoint, "AWS_REGION": "us-east-1"}
    variables |= {"AWS_CONFIG_FILE": os.devnull, "AWS_SHARED_CREDENTIALS_FILE": os.devnull}
    variables |= {"AWS_EC2_METADATA_DISABLED": "true", "GLOO_SOCKET_IFNAME": "lo"}
    variables |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(servers.free_port())}
    variables |= {"WORLD_SIZE": "2", "OMP_NUM_THREADS": "1", "STEPS": str(steps)}
    variables |= {"ACCELERATE_USE_CPU": "true", "LOCAL_WORLD_SIZE": "2"}
    command = [sys.executable, "-c", WATCHER, program]
    command += [f"{s3.url}/train", folder / "saved.ckpt", folder / "cache"]
    logs = [folder / f"rank{rank}.log" for rank in range(2)]
    ranks = [
        subprocess.Popen(
            command,
            env=variables | {"RANK": str(rank), "LOCAL_RANK": str(rank), "LOG": str(log)},
            start_new_session=True,
        )
        for rank, log in enumerate(logs)
    ]
    try:
        statuses = [process.wait(300) for process in ranks]
    finally:
        for process in ranks:  # and their loaders' workers
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    lines = (log.read_text().splitlines() for log in logs)
    return statuses, [[[int(x * 2048) for x in json.loads(b)] for b in rank] for rank in lines]


@pytest.mark.parametrize("context", ["fork", "spawn"])
def test_workers_share_their_downloads_in_a_folder_that_goes(s3, tmp_path, monkeypatch, context):
    (left := tmp_path / "ndbridge-workers-killed").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", None)
    x = np.random.default_rng(0).random((20_000, 100))
    url, served = f"{s3.url}/{context}", []
    nb.write({"x": x}, url, storage_options=s3.options)

    def count(*request):
        answer = relays.request(s3.port, *request)
        served.append(len(answer[2]))
        return answer

    with relays.serving(count) as port:
        ds = nb.open(url, storage_options=s3.options | {"endpoint": f"http://127.0.0.1:{port}"})
        loader = DataLoader(
            Batches(ds, 500, seed=0), None, num_workers=3, multiprocessing_context=context
        )
        assert sum(len(batch["x"]) for batch in loader) == len(x)
        assert 0.8 < sum(served) / x.nbytes < 1.2
    assert not left.exists() and not list(tmp_path.glob("ndbridge-*"))


@pytest.fixture(scope="module")
def columns(s3):
    features = np.random.default_rng(0).normal(size=(ROWS, 8))
    features[:, 0] = np.arange(ROWS) / 2048
    columns = {"features": features, "label": (features[:, 1] > features[:, 2]).astype(float)}
    nb.write(columns, f"{s3.url}/train", storage_options=s3.options, shard_bytes=20_000)
    return columns


def test_accelerate_may_not_prepare_a_loader_for_two_ranks(s3, columns, tmp_path, capfd):
    text = (ROOT / "examples" / "train_accelerate.py").read_text()
    tutorial = text.replace("enumerate(loader,", "enumerate(accelerator.prepare(loader),")
    (program := tmp_path / "tutorial.py").write_text(tutorial)
    assert run(s3, tmp_path, program, steps=1000) == ([1, 1], [[], []])
    assert capfd.readouterr().err.count("`model, optimizer = accelerator.prepare(") == 2


@pytest.mark.parametrize("trainer", ["torch", "accelerate", "lightning"])
def test_two_ranks_are_killed_and_resume(s3, columns, tmp_path, trainer):
    program = ROOT / "examples" / f"train_{trainer}.py"
    statuses, before = run(s3, tmp_path, program, steps=45)
    assert -signal.SIGKILL in statuses
    statuses, after = run(s3, tmp_path, program, steps=1000)
    assert statuses == [0, 0]
    saved = 40 if trainer == "lightning" else 42  # it counts its steps over the epochs

    # What came after the checkpoint was lost with the model, and is done again.
    assert [rank[saved : saved + 2] for rank in before] == [rank[:2] for rank in after]
    kept = [old[:saved] + new for old, new in zip(before, after, strict=True)]
    assert [len(rank) for rank in kept] == [64, 64]
    assert all(batch for rank in kept for batch in rank)
    epochs = [[n for rank in kept for b in rank[at : at + 32] for n in b] for at in (0, 32)]
    assert sorted(epochs[0]) == sorted(epochs[1]) == list(range(ROWS))
    assert epochs[0] != epochs[1]

    state = torch.load(tmp_path / "saved.ckpt")
    weights, bias = (t.numpy() for t in (state.get("model") or state["state_dict"]).values())
    assert ((columns["features"] @ weights[0] + bias > 0) == columns["label"]).mean() > 0.95
    assert any((tmp_path / "cache").glob("*/*/*"))  # a fetched range of some shard
