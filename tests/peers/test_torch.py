import numpy as np
import scipy.sparse as sp
import torch

import ndbridge as nb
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
