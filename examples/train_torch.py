"""Trains on several processes from a bucket, and goes on from its checkpoint if it was stopped.

    torchrun --nproc-per-node 2 train_torch.py s3://bucket/train checkpoint.pt /tmp/cache

The dataset has a vector `features` and a `label` of 0 or 1. Every rank must see the checkpoint.
"""

import sys
from pathlib import Path

import torch
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader

import ndbridge as nb
from ndbridge.torch import Batches

EPOCHS = 2
STEPS_PER_CHECKPOINT = 10


def train(url: str, checkpoint: Path, cache_dir: str) -> None:
    saved = torch.load(checkpoint) if checkpoint.exists() else {}
    types = {"features": "float32", "label": "float32"}
    dataset = nb.open(url, version=saved.get("version"), cache_dir=cache_dir, dtypes=types)
    model = DistributedDataParallel(torch.nn.Linear(dataset[:1]["features"].shape[1], 1))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.05)
    if saved:
        model.load_state_dict(saved["model"])
        optimizer.load_state_dict(saved["optimizer"])

    # With 16 streams, the run can go on with 1, 2, 4, 8 or 16 processes.
    batches = Batches(dataset, 32, seed=7, streams=16, resume=saved.get("point"))
    loader = DataLoader(batches, batch_size=None, num_workers=1, persistent_workers=True)
    for epoch in range(batches.epoch, EPOCHS):
        batches.set_epoch(epoch)
        for step, batch in enumerate(loader, 1):
            loss = binary_cross_entropy_with_logits(model(batch["features"])[:, 0], batch["label"])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()

            is_due = step % STEPS_PER_CHECKPOINT == 0 or step == len(batches)
            if is_due and torch.distributed.get_rank() == 0:
                state = {"model": model.state_dict(), "optimizer": optimizer.state_dict()}
                place = {"version": dataset.version, "point": batches.checkpoint_after(step)}
                torch.save(state | place, draft := checkpoint.with_suffix(".draft"))
                draft.replace(checkpoint)  # in one step, so that a kill leaves a whole file
                print(f"epoch {epoch}, step {step}: loss {loss.item():.3f}")


if __name__ == "__main__":
    torch.distributed.init_process_group("gloo")
    train(sys.argv[1], Path(sys.argv[2]), sys.argv[3])
    torch.distributed.destroy_process_group()
