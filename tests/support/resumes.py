"""Epochs that three ranks resume. A release runs this, so it uses only its API."""

import json
from pathlib import Path

import numpy as np

import ndbridge as nb


def batches(name, **options):
    ds = nb.open("rows")
    mixed = nb.mix([ds.subset(slice(40)), ds.subset(slice(40, None))], [0.25, 0.75])
    source, own = {
        "plain": (ds, {}),
        "streams": (ds, {"streams": 6}),
        "groups": (ds.groups("query"), {}),
        "buckets": (ds, {"bucket_by": "ids"}),
        "mix": (mixed, {}),
        "buckets of a mix": (mixed, {"bucket_by": "ids"}),
    }[name]
    return source.batches(5, seed=7, world_size=3, **own, **options)


def steps_after(name, point):
    """The rows of each step, over all ranks."""
    ranks = [batches(name, resume=point, rank=rank) for rank in range(3)]
    steps = zip(*ranks, strict=True)
    return [sorted(int(n) for batch in step for n in batch["query"]) for step in steps]


def save():
    n, saved = np.arange(600), {}
    nb.write({"query": n // 2, "ids": [[1] * (1 + k % 9) for k in n]}, "rows")
    for name in ("plain", "streams", "groups", "buckets", "mix", "buckets of a mix"):
        next(running := iter(batches(name, epoch=1)))
        saved[name] = running.checkpoint(), steps_after(name, running.checkpoint())
    Path("saved").write_text(json.dumps(saved))
