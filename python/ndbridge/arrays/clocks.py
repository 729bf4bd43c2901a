"""Whether times are instants, which are stored in UTC, or wall times, which have no zone.

A column's *clock* says which. It is empty where the source did not tell, as with numpy.
"""

from ..errors import SchemaError

INSTANT, WALL = "instant", "wall"
SPARK_CLOCKS = {"timestamp": INSTANT, "timestamp_ntz": WALL}
_SHOWN = {INSTANT: "instants (timestamp, in UTC)", WALL: "wall times with no zone (timestamp_ntz)"}
_ADVICE = {
    INSTANT: "say which zone they are in, as with tz_localize(zone) in pandas",
    WALL: "take the time in some zone, as with tz_convert(zone).tz_localize(None) in pandas",
}


def has_clock(dtype: str) -> bool:
    """Whether the type holds a time of day, unlike dates, durations and numbers."""
    return dtype.startswith("datetime64[") and dtype[11:-1] not in ("Y", "M", "W", "D")


def check_same_clock(old: str, new: str) -> None:
    if old and new and old != new:
        raise SchemaError(
            f"expected {_SHOWN[old]}, found {_SHOWN[new]}; {_ADVICE[old]}, or with a cast in a "
            "Spark session of that zone"
        )
