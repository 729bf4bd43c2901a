"""Parks rows in a scratch dataset, to read them again without holding them in memory."""

from collections.abc import Iterable, Mapping

from ..arrays.nodes import Struct
from ..format.documents import Json
from ..stores.scratch import ScratchStore
from ..stores.store import Store
from ..table.commit import Commit
from ..table.ingest import write_tables
from ..table.settings import SCRATCH_SHARD_BYTES, WriteSettings
from .reader import Reader
from .rows import Rows
from .settings import UNVERIFIED


def spool(
    tables: Iterable[Struct],
    fields: Mapping[str, Json] | None = None,
    store: Store | None = None,
    partition_by: tuple[str, ...] = (),
) -> Rows:
    """Writes the tables to `store`, or else to a temporary file, and opens them."""
    store = store or ScratchStore()
    commit = Commit(
        store, WriteSettings(shard_bytes=SCRATCH_SHARD_BYTES, partition_by=partition_by)
    )
    return Rows(
        [Reader(store, commit.run(lambda job: write_tables(job, tables, fields)), UNVERIFIED)]
    )
