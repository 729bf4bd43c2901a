"""The options of a write, which are checked once and then passed whole."""

from dataclasses import asdict, dataclass, field
from typing import Any

from ..arrays.from_python import check_names
from ..arrays.options import Conversion, check_choice, check_number, column_names
from ..errors import InvalidError
from ..format.documents import Json
from ..format.encode import check_compression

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
    partition_by: tuple[str, ...] | None = None  # None: as the dataset has it, unless overwritten
    schema_mode: str = "strict"

    def __post_init__(self) -> None:
        check_choice("mode", self.mode, MODES)
        check_compression(self.compression)
        check_choice("schema_mode", self.schema_mode, ("strict", "merge"))
        if self.merges and not self.keeps_rows:
            raise InvalidError('schema_mode="merge" needs the mode "append" or "replace"')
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
        """Whether this adds to what is there."""
        return self.mode in ("append", "replace")

    @property
    def merges(self) -> bool:
        return self.schema_mode == "merge"

    def to_json(self) -> Json:
        """Each option under its public name, which is also its name in Spark's data source."""
        options = asdict(self)
        conversion: Json = options.pop("conversion")
        return options | conversion

    @staticmethod
    def parse(
        *, dtypes: Any = None, layouts: Any = None, shapes: Any = None, **options: Any
    ) -> "WriteSettings":
        return WriteSettings(conversion=Conversion.parse(dtypes, layouts, shapes), **options)
