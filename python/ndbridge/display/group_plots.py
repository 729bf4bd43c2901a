"""Pictures of counted values and nulls, alone or side by side for the values of another column."""

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np

from ..check.tables import printable
from .figures import Found

_MOST_BARS, _MOST_TICKS, _NAME_LENGTH = 20, 30, 20
_COLOURS = [f"C{number}" for number in (0, 1, 2, 4, 5, 6, 8, 9)]  # red is for nulls
_NULL_COLOUR, _OTHER_COLOUR = "C3", "lightgrey"
_LARGEST = 1e300  # beyond it, matplotlib's arithmetic overflows


def shortened(value: Any) -> str:
    """A label for an axis. Its end stays, since one-hot features differ there."""
    name, half = "null" if value is None else printable(value), _NAME_LENGTH // 2
    return name if len(name) <= _NAME_LENGTH else f"{name[:half]}…{name[-half:]}"


def draw_nulls(axes: Any, share: float) -> None:
    axes.bar_label(axes.bar(["null"], [100 * share], color=_NULL_COLOUR), [f"{100 * share:.3g}%"])
    axes.set(ylim=(0, 110), ylabel="% of rows")


def draw_counts(figure: Any, found: Found) -> None:
    """Draws a bar for each of the commonest values, and one each for the others and the nulls."""
    facts = found.figures
    bars = [(shortened(v), rows, "C0") for v, rows in islice(found.counts.items(), _MOST_BARS)]
    total = max(sum(found.counts.values()), (facts["rows"] - facts["nulls"]) * (not found.is_exact))
    rest = [
        ("others", total - sum(bar[1] for bar in bars), _OTHER_COLOUR),
        ("null", facts["nulls"], _NULL_COLOUR),
    ]
    bars += [bar for bar in rest if bar[1]]
    figure.set_size_inches(6, 1.5 + 0.25 * len(bars))
    axes, places = figure.subplots(), range(len(bars))
    drawn = axes.barh(places, [bar[1] for bar in bars], color=[bar[2] for bar in bars])
    axes.bar_label(drawn, [f"{bar[1]:,}" for bar in bars], padding=2, fontsize=8)
    axes.set_yticks(places, [bar[0] for bar in bars], parse_math=False)
    axes.invert_yaxis()
    axes.margins(x=0.15)
    axes.set(xlabel="count")


def draw_groups(figure: Any, by: str, groups: Mapping[Any, Found]) -> None:
    """Draws the groups from left to right, above the shares of their nulls."""
    found, places = list(groups.values()), np.arange(len(groups))
    figure.set_size_inches(9, 5)
    upper, lower = figure.subplots(2, height_ratios=[3, 1], sharex=True)
    if any("commonest" in own.figures for own in found):
        _draw_shares(upper, places, found)
    else:
        _draw_spreads(upper, places, found)
    nulls = [100 * own.figures["nulls"] / own.figures["rows"] for own in found]
    lower.bar(places, nulls, color=_NULL_COLOUR)
    lower.set(ylabel="% null", ylim=(0, max([*nulls, 1]) * 1.1))
    step = len(groups) // _MOST_TICKS + 1
    ticks = list(map(shortened, groups))[::step]
    lower.set_xticks(places[::step], ticks, rotation=90, fontsize=8, parse_math=False)
    lower.set_xlabel(printable(by), parse_math=False)


def _draw_spreads(axes: Any, places: Any, found: Sequence[Found]) -> None:
    def drawable(values: Any) -> Any:
        values = np.array(values, float)
        return np.where(np.abs(values) < _LARGEST, values, np.nan)

    means = drawable([own.figures["mean"] for own in found])
    if any(own.quantiles for own in found):
        low, lower, median, upper, high = drawable([own.quantiles or [None] * 5 for own in found]).T
        axes.vlines(places, low, high, label="5% to 95%")
        axes.bar(places, upper - lower, 0.6, lower, alpha=0.5, label="25% to 75%")
        axes.hlines(median, places - 0.3, places + 0.3, "black", label="median")
    else:
        spreads = drawable([own.figures["std"] for own in found])
        axes.vlines(places, means - spreads, means + spreads, label="± std")
    axes.plot(places, means, "C1.-", label="mean")
    axes.use_sticky_edges = False
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=8)


def _draw_shares(axes: Any, places: Any, found: Sequence[Found]) -> None:
    """Stacks the values' shares. Those that only some groups have are sure of a colour."""
    totals = np.array(
        [
            max(
                sum(own.counts.values()),
                (own.figures["rows"] - own.figures["nulls"]) * (not own.is_exact),
                1,
            )
            for own in found
        ]
    )
    values = dict.fromkeys(value for own in found for value in islice(own.counts, 100))
    shares = {
        v: 100 * np.array([own.counts.get(v, 0) for own in found]) / totals
        for v in islice(values, 2000)
    }
    ranked = sorted(shares, key=lambda value: -shares[value].max())
    newcomers = [value for value in ranked if not shares[value][0]][:2]
    chosen = [v for v in ranked if v not in newcomers][: len(_COLOURS) - len(newcomers)] + newcomers
    bottom, bars = np.zeros(len(found)), {}
    for value, colour in zip(chosen, _COLOURS, strict=False):
        bars[axes.bar(places, shares[value], bottom=bottom, color=colour)] = shortened(value)
        bottom = bottom + shares[value]
    if len(chosen) < len(values):
        rest = (100 - bottom) * [bool(own.counts) for own in found]
        bars[axes.bar(places, rest, bottom=bottom, color=_OTHER_COLOUR)] = "others"
    # As plain handles, since a label that starts with _ would be left out.
    legend = axes.legend(
        [*bars][::-1], ["-"] * len(bars), loc="upper left", bbox_to_anchor=(1, 1), frameon=False
    )
    for text, label in zip(legend.get_texts(), [*bars.values()][::-1], strict=True):
        text.set(text=label, parse_math=False, fontsize=8)
    axes.set(ylabel="% of the values")
