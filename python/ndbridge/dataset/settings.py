"""The options of a write, checked once and then passed whole."""

from dataclasses import asdict, dataclass, field
from typing import Any

from ..arrays.from_python import check_names
from ..arrays.options import Conversion, check_choice, whole_number
from ..errors import InvalidError
from ..format.documents import Json

MODES = ("error", "overwrite", "append", "ignore")
DEFAULT_SHARD_BYTES = 128 << 20
SCRATCH_SHARD_BYTES = 32 << 20


@dataclass(frozen=True)
class WriteSettings:
    mode: str = "error"
    conversion: Conversion = field(default_factory=Conversion.parse)
    shard_bytes: int = DEFAULT_SHARD_BYTES
    commit_id: str | None = None
    single_writer: bool = False

    def __post_init__(self) -> None:
        check_choice("mode", self.mode, MODES)
        object.__setattr__(self, "shard_bytes", whole_number("shard_bytes", self.shard_bytes, 1))
        object.__setattr__(self, "single_writer", bool(self.single_writer))
        if self.commit_id is not None:
            if not (isinstance(self.commit_id, str) and self.commit_id):
                found = repr(self.commit_id)
                raise InvalidError(f"commit_id must be a non-empty string, found {found}")
            check_names([self.commit_id])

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
