"""Trains PyTorch on scalars, a sparse vector and lists of ids, and then scores a request.

Usage: train_clicks.py DATASET, as export_clicks.py writes it
"""

import sys
from typing import Any

import numpy as np
import torch

import ndbridge as nb

torch.manual_seed(7)
dataset = nb.open(
    sys.argv[1],
    stack={"dense": ["price", "age", "paid"]},
    fill={"age": 40},
    dtypes={"dense": "float32", "terms": "float32", "pages": "int64", "label": "float32"},
)
train, test = dataset.split([0.8, 0.2], seed=7, key="id")
scale = train.statistics("dense")

dense = torch.nn.Linear(len(scale.mean), 1)
terms = torch.nn.EmbeddingBag(dataset.schema["terms"].width, 1, mode="sum")
pages = torch.nn.EmbeddingBag(50, 1, mode="sum")
model = torch.nn.ModuleList([dense, terms, pages])
for weights in model.parameters():
    torch.nn.init.zeros_(weights)


def logits(batch: dict[str, Any]) -> Any:
    """The model, which takes a batch of training and a request alike."""
    scaled = ((batch["dense"] - scale.mean) / scale.std).astype(np.float32)
    words, seen = batch["terms"], batch["pages"]
    parts = (words.indices, words.indptr[:-1], words.data, seen.values, seen.offsets[:-1])
    tensors = [torch.tensor(part) for part in parts]
    return (dense(torch.tensor(scaled)) + terms(*tensors[:3]) + pages(*tensors[3:]))[:, 0]


optimizer = torch.optim.Adam(model.parameters(), 0.05)
for epoch in range(5):
    for batch in train.batches(256, seed=7, epoch=epoch):
        optimizer.zero_grad()
        labels = torch.tensor(batch["label"])
        torch.nn.functional.binary_cross_entropy_with_logits(logits(batch), labels).backward()
        optimizer.step()
accuracy = ((logits(test[:]) > 0).numpy() == test["label"]).mean()
print(f"Accuracy on held-out rows: {accuracy:.4f}")

# A request, with the values of the first row that has no age, as a service would have them.
row = dataset.filter([("age", "is", None)]).subset([0])
raw = nb.open(sys.argv[1], filters=[("id", "=", row["id"][0])], masked=["age"])[0]
request = {
    "pages": [raw["pages"].tolist()],
    "terms": raw["terms"],
    "paid": [bool(raw["paid"])],
    "age": [None],
    "price": [float(raw["price"])],
}
print("The score of the request:", logits(dataset.as_batch(request)).item())
print("The score of its row in a batch:", logits(next(iter(row.batches(1)))).item())
