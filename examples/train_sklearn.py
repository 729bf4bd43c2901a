"""Trains scikit-learn on a dataset with `features` and a `label`, one sparse batch at a time.

Usage: train_sklearn.py DATASET
"""

import sys

import numpy as np
import scipy.sparse as sp
from sklearn.linear_model import SGDClassifier

import ndbridge as nb

dataset = nb.open(sys.argv[1], layouts={"features": "sparse"})
train, test = dataset.split([0.8, 0.2], seed=7)
classes = np.unique(dataset["label"])

std = train.statistics("features").std
scale = sp.diags(1 / np.where(std > 0, std, 1))  # taking the mean off would make the rows dense

model = SGDClassifier(average=True, random_state=7)
for epoch in range(10):
    for batch in train.batches(256, seed=7, epoch=epoch):
        model.partial_fit(batch["features"] @ scale, batch["label"], classes=classes)

print(f"Accuracy on held-out rows: {model.score(test['features'] @ scale, test['label']):.4f}")
