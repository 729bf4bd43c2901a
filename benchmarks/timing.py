"""Times rivals in turn, so that a slow minute on the machine slows them all."""

import os
import platform
import statistics
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path


def race(
    rivals: Mapping[str, Callable[[], object]],
    repeats: int,
    between: Callable[[], object] = lambda: None,
) -> dict[str, float]:
    """The median seconds of each, after one round of warm-up. `between` is not timed."""
    seconds: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(1 + repeats):
        for name, run in rivals.items():
            between()
            start = time.perf_counter()
            run()
            seconds[name].append(time.perf_counter() - start)
    return {name: statistics.median(times[1:]) for name, times in seconds.items()}


def report(title: str, seconds: Mapping[str, float], peers: Iterable[str]) -> None:
    """Prints a Markdown table, with each rival's speed as a multiple of each peer's."""
    present = [peer for peer in peers if peer in seconds]
    print(f"\n| {title} | seconds |" + "".join(f" speed / {peer} |" for peer in present))
    print("|---" * (2 + len(present)) + "|")
    for name, taken in seconds.items():
        ratios = "".join(f" {seconds[peer] / taken:.2f} |" for peer in present)
        print(f"| {name} | {taken:.3g} |{ratios}", flush=True)


def megabytes(folder: Path) -> float:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 1e6


def print_machine() -> None:
    print(f"{os.cpu_count()} cores, {platform.platform()}, Python {platform.python_version()}")
