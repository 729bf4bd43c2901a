"""Spark -> files -> Scala NdArrays -> files -> numpy -> Spark, with each leg compared and timed."""

import tempfile
import time
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from ..arrays.inference import type_of
from ..arrays.options import Conversion, whole_number
from ..arrow.from_frames import to_table
from ..errors import EngineError, UnsupportedError, storage_errors
from ..format.files import PathLike, local_path
from ..read.reader import Reader
from ..read.rows import Rows
from ..read.spool import spool
from ..read.view import View
from ..spark import engines
from ..spark.shipping import is_connect, shares_disk
from ..stores.local import LocalStore
from ..table.settings import DEFAULT_SHARD_BYTES, WriteSettings
from ..table.versions import find_manifest
from .compare import compare_sides
from .reports import Leg, RoundTripReport
from .scala_leg import copy_through_ndarrays
from .sides import Side, of_reader, of_table

T = TypeVar("T")


def check_round_trip(
    df: Any,
    *,
    limit: int | None = 100_000,
    dtypes: Mapping[str, Any] | None = None,
    layouts: Mapping[str, str] | None = None,
    shapes: Mapping[str, Any] | None = None,
    engine: str = "auto",
    shard_bytes: int = DEFAULT_SHARD_BYTES,
    scratch: PathLike | None = None,
) -> RoundTripReport:
    """Takes rows from Spark through files, Scala and numpy back to Spark, and reports any change.

    Args:
        df: The DataFrame. It is checkpointed first, so rows that change between evaluations raise
            no false alarm.
        limit: How many rows to take from the start, or None for all. They must fit the driver's
            memory.
        dtypes: As for `write`.
        layouts: As for `write`.
        shapes: As for `write`.
        engine: As for `write`.
        shard_bytes: As for `write`.
        scratch: A folder that the driver and the executors share. The first leg needs it unless
            Spark's master is local.

    Raises:
        Error: The DataFrame cannot be exported with these options. A difference raises nothing.

    Example:
        ```python
        assert nb.check_round_trip(df, limit=10).ok
        ```
    """
    if not engines.is_dataframe(df):
        raise UnsupportedError(f"expected a Spark DataFrame, found {type(df).__name__}")
    conversion = Conversion.parse(dtypes, layouts, shapes)
    settings = WriteSettings(conversion=conversion, shard_bytes=shard_bytes)
    engines.check_engine_name(engine)
    engines.check_frame(df)
    # Evaluated once and for all, so that rand() or a changing source raises no false alarm.
    df = _materialized(df if limit is None else df.limit(whole_number("limit", limit, 0)))
    ragged = Conversion(
        {}, {n: layout for n, layout in conversion.layouts.items() if layout == "ragged"}, {}
    )
    with storage_errors("make a scratch folder"):
        folder = tempfile.TemporaryDirectory(
            prefix="ndbridge-", dir=scratch and local_path(scratch)
        )
    with folder as path:
        trip = _Trip(df, path, ragged)
        if scratch or shares_disk(df.sparkSession):
            exported = trip.export(settings, engine)
        else:
            exported = trip.export_from_the_driver(conversion)
        trip.through_numpy(trip.through_scala(exported))
    return RoundTripReport(exported.rows, trip.legs)


def _materialized(df: Any) -> Any:
    spark = df.sparkSession
    if is_connect(spark) and spark.version.startswith("3."):  # which has no checkpoints
        df.cache().count()
        return df
    return df.localCheckpoint()


class _Trip:
    def __init__(self, df: Any, folder: str, ragged: Conversion) -> None:
        self._df, self._folder, self._ragged = df, folder, ragged
        # By way of Arrow and memory, so that the export is not judged by its own code.
        self._table, schema = engines.collect_in_memory(df, ragged)
        self._original = of_table(self._table, schema)
        self.legs: list[Leg] = []

    def export(self, settings: WriteSettings, engine: str) -> Rows:
        store = LocalStore(f"{self._folder}/spark", durable=False)

        def write() -> Rows:
            return Rows([Reader(store, engines.write(self._df, store, settings, engine))])

        return self._run_leg("Spark → files", write, self._original, of_reader)

    def export_from_the_driver(self, conversion: Conversion) -> Rows:
        self.legs.append(
            Leg("Spark → files", reason="executors need a shared folder; give scratch=")
        )
        return spool(
            [conversion.apply(self._table)],
            store=LocalStore(f"{self._folder}/spark", durable=False),
        )

    def through_scala(self, exported: Rows) -> Rows:
        name = "files → Scala NdArrays → files"
        store = LocalStore(f"{self._folder}/scala", durable=False)

        def copy() -> Rows:
            copy_through_ndarrays(exported.reader.store.location, store.location)
            return Rows([Reader(store, find_manifest(store, None))])

        try:
            return self._run_leg(name, copy, of_reader(exported), of_reader)
        except EngineError as obstacle:
            self.legs.append(Leg(name, reason=str(obstacle)))
            return exported

    def through_numpy(self, reader: Rows) -> None:
        names = list(reader.schema.fields)
        view = View.parse(Conversion.parse(), masked=names)

        def as_side(columns: dict[str, Any]) -> Side:
            table = to_table(columns)
            return of_table(table, type_of(table))

        columns = self._run_leg(
            "files → numpy",
            lambda: view.show(reader.read(0, reader.rows, names), reader.schema),
            of_reader(reader),
            as_side,
        )
        self._run_leg(
            "numpy → Spark, against the original",
            lambda: _materialized(
                engines.create(self._df.sparkSession, to_table(columns), self._df.schema)
            ),
            self._original,
            lambda back: of_table(*engines.collect_in_memory(back, self._ragged)),
        )

    def _run_leg(
        self, name: str, step: Callable[[], T], before: Side, as_side: Callable[[T], Side]
    ) -> T:
        start = time.perf_counter()
        result = step()
        seconds = time.perf_counter() - start
        self.legs.append(Leg(name, seconds, compare_sides(before, as_side(result))))
        return result
