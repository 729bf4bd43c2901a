"""The options of a write, which are checked once and then passed whole."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

from ..arrays.from_python import check_names
from ..arrays.options import Conversion, check_choice, check_number, column_names
from ..errors import InvalidError
from ..format.documents import Json
from ..format.encode import check_compression
from .filters import reusable

MODES = ("error", "overwrite", "append", "replace", "ignore")
DEFAULT_SHARD_BYTES = 128 << 20
SCRATCH_SHARD_BYTES = 32 << 20


@dataclass(frozen=True)
class WriteSettings:
    mode: str = "error"
    conversion: Conversion = field(default_factory=Conversion.parse)
    shard_bytes: int = DEFAULT_SHARD_BYTES
    commit_id: str | None = None
    single_writer: bool = False
    compression: str | None = None  # None: as the dataset has it
    partition_by: tuple[str, ...] | None = None  # None: as the dataset has it
    schema_mode: str = "strict"
    replace_where: Any = None  # filters, which only the commit can parse
    if_version: int | None = None
    is_replayable: bool = False  # whether `commit_id` is a stream's, which may run a batch again

    def __post_init__(self) -> None:
        check_choice("mode", self.mode, MODES)
        check_compression(self.compression)
        check_choice("schema_mode", self.schema_mode, ("strict", "merge"))
        if self.merges and not self.keeps_rows:
            raise InvalidError('schema_mode="merge" needs the mode "append" or "replace"')
        object.__setattr__(self, "replace_where", reusable(self.replace_where))
        if self.replace_where is not None and self.mode != "replace":
            raise InvalidError('replace_where needs the mode "replace"')
        if self.if_version is not None:
            check_number(self, "if_version", 1)
            if not self.drops_rows:
                raise InvalidError('if_version needs the mode "replace" or "overwrite"')
        if self.partition_by is not None:
            check_names(names := column_names(self.partition_by))
            object.__setattr__(self, "partition_by", tuple(names))
        check_number(self, "shard_bytes", 1)
        object.__setattr__(self, "single_writer", bool(self.single_writer))
        if self.commit_id is not None:
            if not (isinstance(self.commit_id, str) and self.commit_id):
                found = repr(self.commit_id)
                raise InvalidError(f"commit_id must be a non-empty string, found {found}")
            check_names([self.commit_id])

    @property
    def keeps_rows(self) -> bool:
        """True if the write builds on the dataset's rows, as an append or a replace does."""
        return self.mode in ("append", "replace")

    @property
    def drops_rows(self) -> bool:
        return self.mode in ("replace", "overwrite")

    @property
    def merges(self) -> bool:
        return self.schema_mode == "merge"

    def to_json(self) -> Json:
        """What a writer of shards needs, under the names that Spark's data source has too."""
        options = asdict(replace(self, replace_where=None))
        del options["replace_where"], options["if_version"], options["is_replayable"]
        conversion: Json = options.pop("conversion")
        return options | conversion

    @staticmethod
    def parse(
        *, dtypes: Any = None, layouts: Any = None, shapes: Any = None, **options: Any
    ) -> "WriteSettings":
        return WriteSettings(conversion=Conversion.parse(dtypes, layouts, shapes), **options)
