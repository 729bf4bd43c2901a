"""Trains XGBoost on a dataset with `features` and a `label`. Usage: train_xgboost.py DATASET

XGBoost bins each batch as it comes, so the features never have to fit in memory as they are.
"""

import sys
from collections.abc import Callable

import xgboost

import ndbridge as nb

# XGBoost takes an absent sparse entry as missing, and a dense zero as a number. So name a layout,
# and give the model the same one wherever it predicts.
dataset = nb.open(sys.argv[1], layouts={"features": "sparse"})
train, test = dataset.split([0.8, 0.2], seed=7)


class Batches(xgboost.DataIter):  # type: ignore[misc]
    """The training rows, which XGBoost goes through several times."""

    def __init__(self) -> None:
        super().__init__()
        self.reset()

    def reset(self) -> None:
        self._batches = iter(train.batches(1024, columns=["features", "label"]))

    def next(self, give: Callable[..., None]) -> bool:
        if batch := next(self._batches, None):
            give(data=batch["features"], label=batch["label"])
        return batch is not None


classes = int(dataset.statistics("label").max) + 1
settings = {"objective": "multi:softmax", "num_class": classes, "max_depth": 4}
model = xgboost.train(settings, xgboost.QuantileDMatrix(Batches()), num_boost_round=20)
predicted = model.predict(xgboost.DMatrix(test["features"]))
print(f"Accuracy on held-out rows: {(predicted == test['label']).mean():.4f}")

names = dataset.feature_names("features")  # empty, unless Spark's features had names
gains = model.get_score(importance_type="gain")
best = int(max(gains, key=gains.__getitem__).removeprefix("f"))
print("The most useful feature:", names[best] if names else best)
