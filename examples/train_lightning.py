"""Trains under Lightning, and goes on from its checkpoint if it was stopped.

    python train_lightning.py s3://bucket/train saved.ckpt /tmp/cache

The dataset has a vector `features` and a `label` of 0 or 1.
"""

import sys
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.utils.data import DataLoader

import ndbridge as nb
from ndbridge.torch import Batches


class Model(lightning.LightningModule):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        super().__init__()
        self.linear = torch.nn.Linear(width, 1)

    def training_step(self, batch: dict[str, Any]) -> Any:
        logits = self.linear(batch["features"])[:, 0]
        return binary_cross_entropy_with_logits(logits, batch["label"])

    def configure_optimizers(self) -> Any:
        return torch.optim.Adam(self.parameters(), lr=0.05)


def train(url: str, checkpoint: Path, cache_dir: str) -> None:
    dataset = nb.open(url, cache_dir=cache_dir, dtypes={"features": "float32", "label": "float32"})
    loader = DataLoader(Batches(dataset, 32, seed=7), batch_size=None, num_workers=2)
    saver = ModelCheckpoint(
        checkpoint.parent, checkpoint.stem, every_n_train_steps=10, enable_version_counter=False
    )
    trainer = lightning.Trainer(max_epochs=2, devices=2, callbacks=saver, logger=False)
    model = Model(dataset[:1]["features"].shape[1])
    trainer.fit(model, loader, ckpt_path=checkpoint if checkpoint.exists() else None)


if __name__ == "__main__":
    train(sys.argv[1], Path(sys.argv[2]), sys.argv[3])
