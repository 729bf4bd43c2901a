"""Trains Keras on a dataset with `features` and a `label`. Usage: train_keras.py DATASET"""

import sys
from collections.abc import Iterator
from itertools import count
from typing import Any

import keras

import ndbridge as nb

keras.utils.set_random_seed(7)
dataset = nb.open(sys.argv[1], layouts={"features": "dense"}, dtypes={"features": "float32"})
train, test = dataset.split([0.8, 0.2], seed=7)
features, classes = train.statistics("features"), int(dataset.statistics("label").max) + 1


def pairs() -> Iterator[tuple[Any, Any]]:
    """Every epoch in turn, each in an order of its own."""
    for epoch in count():
        for batch in train.batches(64, seed=7, epoch=epoch):
            yield batch["features"], batch["label"]


variance = features.std**2 + (features.std == 0)  # a constant feature is left unscaled
model = keras.Sequential(
    [
        keras.Input(features.mean.shape),
        keras.layers.Normalization(mean=features.mean, variance=variance),
        keras.layers.Dense(classes, activation="softmax"),
    ]
)
model.compile(keras.optimizers.Adam(0.02), "sparse_categorical_crossentropy")
model.fit(pairs(), steps_per_epoch=len(train.batches(64)), epochs=5, shuffle=False, verbose=0)

predicted = model.predict(test["features"], verbose=0).argmax(axis=1)
print(f"Accuracy on held-out rows: {(predicted == test['label']).mean():.4f}")
