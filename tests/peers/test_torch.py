import numpy as np
import scipy.sparse as sp
import torch

import ndbridge as nb
from ndbridge.serializers import deserialize, serialize
from support.sides import ROOT


def test_a_dataloader_with_workers(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    from torch_loader import Epoch, loader

    nb.write({"n": np.arange(100), "x": sp.eye_array(100)}, tmp_path, shard_bytes=500)
    ds = nb.open(tmp_path, dtypes={"x": "float32"})
    batches = list(loader(Epoch(ds, batch_size=10, seed=3), workers=2))
    assert [b["n"].tolist() for b in batches] == [b["n"].tolist() for b in ds.batches(10, seed=3)]
    for batch in batches:
        assert (batch["x"].is_sparse, batch["x"].dtype) == (True, torch.float32)
        assert torch.equal(batch["x"].to_dense().argmax(1), batch["n"])


def test_tensors_as_payloads():
    tensor = torch.tensor([[1.5, 2.0]], requires_grad=True)
    assert torch.equal(deserialize(serialize(tensor, "tensor/pt"), "tensor/pt"), tensor)
    assert serialize({"x": tensor.bfloat16()}, "application/json") == b'{"x": [[1.5, 2.0]]}'
    assert deserialize("1,2", "text/csv", into="torch", dtype="float32").tolist() == [[1, 2]]
