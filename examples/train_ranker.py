"""Trains a ranker with a listwise loss, and goes on from its checkpoint if it was stopped.

    python export_searches.py searches
    python train_ranker.py searches ranker.pt

The dataset has a `query`, an `item` id, a vector `features`, and a `click` for each query.
"""

import sys
from pathlib import Path
from typing import Any

import torch

import ndbridge as nb
from ndbridge.torch import Batches

EPOCHS, ITEMS, STEPS_PER_CHECKPOINT = 3, 50, 20


class Ranker(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        super().__init__()
        self.features = torch.nn.Linear(width, 1)
        self.item = torch.nn.Embedding.from_pretrained(torch.zeros(ITEMS, 8), freeze=False)
        self.rivals = torch.nn.EmbeddingBag(ITEMS, 8)

    def forward(self, batch: dict[str, Any]) -> Any:
        """A row for each query, with the log of each item's chance of the click."""
        items, offsets = batch["item"], batch["item"].offsets()
        rivals = 1 + 0.1 * self.rivals(items).repeat_interleave(offsets.diff(), dim=0)
        scores = self.features(batch["features"].values())[:, 0]
        scores = scores + (self.item(items.values()) * rivals).mean(dim=1)
        lists = torch.nested.nested_tensor_from_jagged(scores, offsets)
        return lists.to_padded_tensor(-torch.inf, (len(items), longest(items))).log_softmax(dim=1)


def longest(lists: Any) -> int:
    return int(lists.offsets().diff().max())


def clicks(batch: dict[str, Any]) -> Any:
    """The place of each query's clicked item."""
    flags = batch["click"]
    return flags.values().nonzero()[:, 0] - flags.offsets()[:-1]


def main(path: str, checkpoint: Path) -> None:
    saved = torch.load(checkpoint) if checkpoint.exists() else {}
    dataset = nb.open(path, version=saved.get("version"))
    train, test = dataset.groups("query").split([0.8, 0.2], seed=7, key="query")

    torch.manual_seed(0)
    model = Ranker(len(dataset.feature_names("features")))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.1)
    if saved:
        model.load_state_dict(saved["model"])
        optimizer.load_state_dict(saved["optimizer"])

    batches = Batches(train, 32, seed=7, lists="jagged", resume=saved.get("point"))
    for epoch in range(batches.epoch, EPOCHS):
        batches.set_epoch(epoch)
        for step, batch in enumerate(batches, 1):
            loss = torch.nn.functional.nll_loss(model(batch), clicks(batch))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()

            if step % STEPS_PER_CHECKPOINT == 0:
                state = {"model": model.state_dict(), "optimizer": optimizer.state_dict()}
                place = {"version": dataset.version, "point": batches.checkpoint_after(step)}
                torch.save(state | place, draft := checkpoint.with_suffix(".draft"))
                draft.replace(checkpoint)  # in one step, so that a kill leaves a whole file
                print(f"epoch {epoch}: loss {loss.item():.6f}", flush=True)

    (held_out,) = Batches(test, len(test), lists="jagged")
    right = model(held_out).argmax(dim=1) == clicks(held_out)
    print(f"The clicked item comes first in {right.float().mean():.4f} of the held-out queries.")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
