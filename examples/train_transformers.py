"""Trains a tiny BERT with Hugging Face's Trainer, on the lists of ids in `pages` as its tokens.

Usage: train_transformers.py DATASET, as export_clicks.py writes it
"""

import sys
import tempfile
from typing import Any

import torch
from transformers import (
    BertConfig,
    BertForSequenceClassification,
    Trainer,
    TrainingArguments,
    set_seed,
)

import ndbridge as nb

PADDING = 50  # no page has this id

# Spark's labels are doubles, with which the model would regress and not classify.
dataset = nb.open(sys.argv[1], dtypes={"pages": "int64", "label": "int64"})
parts = dataset.split([0.8, 0.2], seed=7, key="id")
train, test = (part.select(["pages", "label"]) for part in parts)


def collate(rows: list[dict[str, Any]]) -> dict[str, Any]:
    """The Trainer takes single rows of a `Dataset` by their numbers, and this pads them."""
    tokens = [torch.tensor(row["pages"]) for row in rows]
    ids = torch.nn.utils.rnn.pad_sequence(tokens, batch_first=True, padding_value=PADDING)
    labels = torch.tensor([row["label"] for row in rows])
    return {"input_ids": ids, "attention_mask": ids != PADDING, "labels": labels}


set_seed(7)
sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
config = BertConfig(vocab_size=PADDING + 1, pad_token_id=PADDING, num_attention_heads=2, **sizes)
with tempfile.TemporaryDirectory() as folder:
    arguments = TrainingArguments(
        folder,
        per_device_train_batch_size=64,
        learning_rate=0.01,
        num_train_epochs=2,
        remove_unused_columns=False,  # or `collate` would not get `pages`
    )
    model = BertForSequenceClassification(config)
    trainer = Trainer(model, arguments, data_collator=collate, train_dataset=train)
    trainer.train()
    predicted = trainer.predict(test).predictions.argmax(axis=1)
print(f"Accuracy on held-out rows: {(predicted == test['label']).mean():.4f}")
