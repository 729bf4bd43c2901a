"""The place of this process in a process group, and what its ranks must agree on."""

import os
from collections import Counter
from dataclasses import replace
from hashlib import sha256
from typing import Any

import torch

from ..epochs.settings import BatchSettings
from ..errors import InvalidError
from ..read.rows import Rows

_made: Counter[str] = Counter()  # how many `Batches` this process has had of each kind


def place_in_group() -> dict[str, Any]:
    """The `rank` and `world_size` of this process, or nothing outside a process group."""
    if not (torch.distributed.is_available() and torch.distributed.is_initialized()):
        return {}
    return {"rank": torch.distributed.get_rank(), "world_size": torch.distributed.get_world_size()}


def is_worker() -> bool:
    return torch.utils.data.get_worker_info() is not None


def check_same_versions(source: Rows, asked: BatchSettings) -> None:
    """Raises if another rank has made the same batches of another version.

    The first rank to come leaves its versions in the group's store, so none waits for another.
    """
    if asked.world_size == 1:
        return
    paths = list(dict.fromkeys(reader.store.location for reader in source.readers))
    kind = repr((paths, replace(asked, rows=asked.start, rank=0, mix=None, columns=[])))
    _made[kind] += 1
    attempt = os.environ.get("TORCHELASTIC_RESTART_COUNT")  # the store may outlive a restart
    key = sha256(repr((kind, _made[kind], attempt)).encode()).hexdigest()
    versions = (f"{r.manifest.version} ({r.manifest.seal})" for r in source.readers)
    ours = " and ".join(dict.fromkeys(versions))
    store = torch.distributed.distributed_c10d._get_default_store()
    first = store.compare_set(f"ndbridge/{key}", "", ours).decode()
    if first not in ("", ours):
        raise InvalidError(
            f"rank {asked.rank} reads version {ours} of {' and '.join(paths)}, and another rank "
            f"reads version {first}, so they would share and miss rows; give every rank the same "
            "number or tag, as in nb.open(path, version=tag)"
        )
