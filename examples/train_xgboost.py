"""Trains XGBoost on a dataset with `features` and a `label`. Usage: train_xgboost.py DATASET"""

import sys

from xgboost import XGBClassifier

import ndbridge as nb

# XGBoost takes an absent sparse entry as missing, and a dense zero as a number. So name a layout,
# and give the model the same one wherever it predicts.
dataset = nb.open(sys.argv[1], layouts={"features": "sparse"})
train, test = dataset.split([0.8, 0.2], seed=7)

model = XGBClassifier(n_estimators=20, max_depth=4).fit(train["features"], train["label"])
print(f"Accuracy on held-out rows: {model.score(test['features'], test['label']):.4f}")

names = dataset.feature_names("features")  # empty, unless Spark's features had names
best = int(model.feature_importances_.argmax())
print("The most useful feature:", names[best] if names else best)
