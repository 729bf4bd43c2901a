"""Trains under Accelerate, and goes on from its checkpoint if it was stopped.

    accelerate launch --num_processes 2 train_accelerate.py s3://bucket/train saved.pt /tmp/cache

The dataset has a vector `features` and a `label` of 0 or 1.
"""

import sys
from pathlib import Path

import torch
from accelerate import Accelerator
from accelerate.utils import send_to_device
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.utils.data import DataLoader

import ndbridge as nb
from ndbridge.torch import Batches


def train(url: str, checkpoint: Path, cache_dir: str) -> None:
    accelerator = Accelerator()
    saved = torch.load(checkpoint, map_location="cpu") if checkpoint.exists() else {}
    types = {"features": "float32", "label": "float32"}
    dataset = nb.open(url, version=saved.get("version"), cache_dir=cache_dir, dtypes=types)
    batches = Batches(dataset, 32, seed=7, resume=saved.get("point"))
    loader = DataLoader(batches, batch_size=None, num_workers=2)

    # The loader stays out of `prepare`, since its batches are this rank's already.
    model = torch.nn.Linear(dataset[:1]["features"].shape[1], 1)
    model, optimizer = accelerator.prepare(model, torch.optim.Adam(model.parameters(), lr=0.05))
    if saved:
        model.load_state_dict(saved["model"])
        optimizer.load_state_dict(saved["optimizer"])

    for epoch in range(batches.epoch, 2):
        batches.set_epoch(epoch)
        for step, loaded in enumerate(loader, 1):
            batch = send_to_device(loaded, accelerator.device)
            loss = binary_cross_entropy_with_logits(model(batch["features"])[:, 0], batch["label"])
            optimizer.zero_grad()
            accelerator.backward(loss)
            optimizer.step()

            if (step % 10 == 0 or step == len(batches)) and accelerator.is_main_process:
                state = {"model": model.state_dict(), "optimizer": optimizer.state_dict()}
                place = {"version": dataset.version, "point": batches.checkpoint_after(step)}
                torch.save(state | place, draft := checkpoint.with_suffix(".draft"))
                draft.replace(checkpoint)  # in one step, so that a kill leaves a whole file
    accelerator.end_training()


if __name__ == "__main__":
    train(sys.argv[1], Path(sys.argv[2]), sys.argv[3])
