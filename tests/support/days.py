"""Small partitioned tables, as both languages write and read them."""

import numpy as np

import ndbridge as nb
from ndbridge.table.next_manifest import MOST_COMMITS_WITHOUT_LOG
from support import specs


def table(**columns):
    """The spec of columns of integers, in which None is a null."""

    def column(values):
        filled = specs.dense("int64", [len(values)], [value or 0 for value in values])
        return specs.masked(filled, [value is not None for value in values])

    return specs.fields({name: column(values) for name, values in columns.items()})


def columns(path, **options):
    names = list(nb.open(path, **options).schema)
    found = nb.open(path, masked=names, **options)[:]
    return {name: np.where(c.valid, c.values, None).tolist() for name, c in found.items()}


def grow(side, path, commits=MOST_COMMITS_WITHOUT_LOG + 12, **options):
    """Appends the row n to the day n // 10, often enough that the dataset has a log."""
    for n in range(commits):
        rows = table(day=[n // 10], n=[n])
        side.write(path, [rows], mode="append", commit_id=f"run {n:04}", **options)
    return commits
