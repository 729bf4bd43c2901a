"""Instants and wall times never mix silently."""

from datetime import datetime, timezone

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import ndbridge as nb
from support import specs

pytestmark = pytest.mark.libraries

NOON = datetime(2026, 1, 1, 12)
WALL = {
    "pandas": pd.DataFrame({"at": [NOON]}),
    "arrow": pa.table({"at": [NOON]}),
    "python": {"at": [NOON]},
}
UTC = NOON.replace(tzinfo=timezone.utc)
INSTANT = {
    "pandas": pd.DataFrame({"at": pd.Series([UTC]).dt.tz_convert("Europe/Berlin")}),
    "arrow": pa.table({"at": pa.array([UTC], pa.timestamp("us", "Asia/Tokyo"))}),
    "python": {"at": [UTC]},
}
PLAIN = {"at": np.array([NOON], "datetime64[us]")}


@pytest.mark.parametrize("source", WALL)
@pytest.mark.parametrize(("first", "second"), [(WALL, INSTANT), (INSTANT, WALL)])
def test_the_two_kinds_do_not_mix(tmp_path, source, first, second):
    ds, other = nb.write(first[source], tmp_path / "a"), nb.write(second[source], tmp_path / "b")
    keyed = {"at": second["pandas"]["at"], "n": [1]}
    for call in (
        lambda: nb.write(second[source], ds.path, mode="append"),
        lambda: nb.write(other, ds.path, mode="append"),
        lambda: nb.write([first[source], second[source]], tmp_path / "c"),
        lambda: nb.update(ds.path, keyed, key="at"),
        lambda: nb.concat([ds, other]),
    ):
        with pytest.raises(nb.SchemaError, match=r"expected (instants|wall times).*zone"):
            call()


@pytest.mark.parametrize("source", WALL)
def test_frames_get_instants_in_utc_and_wall_times_as_they_were(tmp_path, source):
    for rows, expected in ((INSTANT, UTC), (WALL, NOON)):
        ds = nb.write(rows[source], tmp_path, mode="overwrite")
        assert ds.to_pandas()["at"].tolist() == ds.to_arrow()["at"].to_pylist() == [expected]
        assert len(nb.write(ds.to_pandas(), tmp_path, mode="append")) == 2


@pytest.mark.parametrize(("rows", "clock"), [(WALL, "wall"), (INSTANT, "instant")])
def test_times_of_numpy_and_the_jvm_take_the_columns_kind(side, tmp_path, rows, clock):
    nb.write(rows["arrow"], tmp_path)
    side.write(tmp_path, [specs.fields({"at": specs.describe(PLAIN["at"], None)})], mode="append")
    assert (nb.open(tmp_path).schema["at"].clock, len(nb.open(tmp_path))) == (clock, 2)


def test_a_column_with_no_recorded_kind_takes_either(tmp_path):
    for rows in (PLAIN, WALL["pandas"], INSTANT["pandas"]):
        ds = nb.write(rows, tmp_path, mode="append")
    assert (ds.schema["at"].clock, ds["at"].tolist()) == ("", [NOON] * 3)


def test_scala_does_not_join_the_two_kinds(scala, tmp_path):
    nb.write(WALL["arrow"], tmp_path / "a")
    nb.write(INSTANT["arrow"], tmp_path / "b")
    with pytest.raises(nb.SchemaError, match="expected wall times"):
        scala.read(tmp_path / "a", steps=[["concat", str(tmp_path / "b")]])
