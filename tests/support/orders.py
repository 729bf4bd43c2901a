"""The order of rows, written plainly from FORMAT.md."""

from itertools import chain, pairwise
from unittest import mock

import numpy as np


def mix(k, i):
    z = (k + (i + 1) * 0x9E3779B97F4A7C15) % 2**64
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
    return z ^ z >> 31


def perm(k, m):
    return sorted(range(m), key=lambda i: (mix(k, i) >> 33, i))


def _windows(n, key, windows, stripes):
    """For each window, its numbers, each with its stripe and all the numbers of that."""
    blocks = np.array_split(np.arange(n), stripes * windows)
    lists = [[] for _ in range(windows)]
    for s in range(stripes):
        own = blocks[s * windows : (s + 1) * windows]
        stripe = np.concatenate(own).tolist()
        for w, block in enumerate(perm(mix(mix(key, 0), s), windows)):
            lists[w] += [(x, s, stripe) for x in own[block].tolist()]
    return lists


def order_from_the_specification(n, seed, epoch, window):
    key, order = mix(mix(0, seed), epoch), []
    for w, rows in enumerate(_windows(n, key, max(1, -(-n // window)), min(128, window))):
        order += [rows[i][0] for i in perm(mix(mix(key, 1), w), len(rows))]
    return order


def streams_from_the_specification(n, c, seed, epoch, window):
    """For a dataset of at most 2^25 bytes."""
    streams = [run.tolist() for run in np.array_split(np.arange(n), c)]
    if seed is not None:
        key, m, v = mix(mix(0, seed), epoch), n // c, -(-window // c)
        windows, streams = _windows(m, key, max(1, -(-m // v)), min(128, v)), []
        for i in range(c):
            streams.append([])
            for w, numbers in enumerate(windows):
                rows = [
                    (c - 1) * stripe[0] + (i + (mix(mix(key, 2), s) >> 33)) % c * len(stripe) + x
                    for x, s, stripe in numbers
                ]
                rows += [c * m + i] * (w == len(windows) - 1 and c * m + i < n)
                streams[i] += [rows[j] for j in perm(mix(mix(key, 1), w * c + i), len(rows))]
    return [streams[p % c][p // c] for p in range(n)]


def steps_from_the_specification(start, n, size, world, streams=None):
    """For each step, the positions of each rank."""
    bounds, has_own = [*range(start, n, size * world), n], streams and streams % world == 0
    rest = (n - start) % (size * world)
    is_shared = 0 < rest <= (world - 1) * (1 if has_own else size)
    if 0 < rest < world:
        bounds = sorted({*bounds[:-2], bounds[-2] - world, n})
    steps = []
    for first, stop in pairwise(bounds):
        if has_own:
            steps.append([[p for p in range(first, stop) if p % world == r] for r in range(world)])
            continue
        m = stop - first if is_shared else size * world
        cuts = [min(first - -m * rank // world, stop) for rank in range(world + 1)]
        steps.append([list(range(*ends)) for ends in pairwise(cuts)])
    return steps


def dealt_out(side, path, world_size, **options):
    """The rows of each step, over all ranks."""
    ranks = [
        side.batches(path, rank=r, world_size=world_size, **options) for r in range(world_size)
    ]
    return [list(chain(*step)) for step in zip(*ranks, strict=True)]


def mixed_from_the_specification(sizes, counts, seed, epoch, window):
    """From docs/architecture.md. Rows are numbered through the sources, end to end."""

    def drawn(j):
        n, own = sizes[j], max(-(-window * counts[j] // sum(counts)), 1)
        first, rows = epoch * counts[j], []
        for number in range(first // n, (first + counts[j]) // n + 1):
            if seed is None:
                rows += range(n)
            else:
                rows += order_from_the_specification(n, mix(mix(2, seed), j), number, own)
        return [sum(sizes[:j]) + row for row in rows[first % n :][: counts[j]]]

    def woven(lists):
        if len(lists) == 1:
            return lists[0]
        left, right = woven(lists[: len(lists) // 2]), woven(lists[len(lists) // 2 :])
        total, turns = len(left) + len(right), (iter(right), iter(left))
        before = [(p * len(left) + total // 2) // max(total, 1) for p in range(total + 1)]
        return [next(turns[before[p + 1] - before[p]]) for p in range(total)]

    return woven([drawn(j) for j in range(len(sizes))])


def buckets_from_the_specification(steps, lengths, rows, seed, epoch, window):
    """From docs/architecture.md. `steps` are one rank's batches before they are sorted."""
    pools, arranged = min(-(-rows // window), len(steps)), []
    for number in range(pools):
        own = steps[number * len(steps) // pools : (number + 1) * len(steps) // pools]
        by_length, batches = iter(sorted(chain(*own), key=lengths.__getitem__)), {}
        turns = range(len(own))
        if seed is not None:
            turns = perm(mix(mix(mix(mix(0, seed), epoch), 3), number), len(own))
        for step in turns:
            batches[step] = [next(by_length) for _ in own[step]]
        arranged += [batches[step] for step in range(len(own))]
    return arranged


def places_in_subsets():
    """Lets `row_numbers` count within a subset, which tests of an order need and users do not."""
    return mock.patch("ndbridge.read.numbering._check_kind")


def numbers_in(source, batch_size, **options):
    with places_in_subsets():
        batches = source.batches(batch_size, row_numbers="row", **options)
    return [batch["row"].tolist() for batch in batches]
