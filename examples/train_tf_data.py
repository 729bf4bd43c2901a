"""Trains TensorFlow from a tf.data pipeline with dense, sparse and ragged columns.

Usage: train_tf_data.py DATASET, as export_clicks.py writes it
"""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

import ndbridge as nb

dataset = nb.open(
    sys.argv[1],
    stack={"dense": ["price", "age", "paid"]},
    fill={"age": 40},
    dtypes=dict.fromkeys(["dense", "terms", "label"], "float32"),
)
train, test = dataset.split([0.8, 0.2], seed=7, key="id")
scale, width = train.statistics("dense"), dataset.schema["terms"].width


def tensors(batch: dict[str, Any]) -> tuple[Any, ...]:
    terms, pages = batch["terms"].tocoo(), batch["pages"]
    return (
        ((batch["dense"] - scale.mean) / scale.std).astype(np.float32),
        tf.SparseTensor(np.column_stack([terms.row, terms.col]), terms.data, terms.shape),
        tf.RaggedTensor.from_row_splits(pages.values, pages.offsets),
        batch["label"],
    )


def epochs() -> Iterator[tuple[Any, ...]]:
    for epoch in range(5):
        yield from map(tensors, train.batches(256, seed=7, epoch=epoch))


signature = (
    tf.TensorSpec([None, 3]),
    tf.SparseTensorSpec([None, width]),
    tf.RaggedTensorSpec([None, None], tf.int32),
    tf.TensorSpec([None]),
)
weights = [tf.Variable(tf.zeros([size, 1])) for size in (3, width, 50)]


def logits(dense: Any, terms: Any, pages: Any) -> Any:
    seen = tf.reduce_sum(tf.gather(weights[2], pages), axis=1)
    return (dense @ weights[0] + tf.sparse.sparse_dense_matmul(terms, weights[1]) + seen)[:, 0]


optimizer = tf.keras.optimizers.Adam(0.05)
for *features, labels in tf.data.Dataset.from_generator(epochs, output_signature=signature):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(labels, logits(*features)))
    optimizer.apply(tape.gradient(loss, weights), weights)

*features, labels = tensors(test[:])
print(f"Accuracy on held-out rows: {((logits(*features) > 0).numpy() == labels).mean():.4f}")
