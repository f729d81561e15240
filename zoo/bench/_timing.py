"""Clocks and the figures that they give."""

import statistics
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from zoo.errors import ZooError


class Figure(NamedTuple):
    """`ours / baseline` should be at least `target`, or with `at_most` no more than it."""

    name: str
    unit: str
    ours: float
    baseline: float
    against: str
    target: float | None = None
    at_most: bool = False
    capped: bool = False  # Whether the baseline was stopped at its figure, before it had finished.
    note: str = ""

    @property
    def ratio(self) -> float:
        return self.ours / self.baseline

    @property
    def met(self) -> bool | None:
        if self.target is None:
            return None
        return self.ratio <= self.target if self.at_most else self.ratio >= self.target


def seconds(work: Callable[[], object]) -> float:
    """Processor time, which other programs on the machine hardly change."""
    start = time.process_time()
    work()
    return time.process_time() - start


def rates(*works: Callable[[], int], budget: float) -> list[float]:
    """Each work's median rate. A call returns how much it did. They take turns, after one call to warm up."""
    rounds = 5 if budget >= 1 else 1  # Under a second, it only shows that they run.
    found: list[list[float]] = [[] for _ in works]
    for work in works:
        work()
    for _ in range(rounds):
        for work, samples in zip(works, found, strict=True):
            start, done = time.process_time(), 0
            while (passed := time.process_time() - start) < budget / rounds or not done:
                done += work()
            samples.append(done / passed)
    return [statistics.median(samples) for samples in found]


def megabytes(*, peak: bool = False) -> float:
    """This process's resident memory. Only Linux tells the present figure; elsewhere it is the peak."""
    if (status := Path("/proc/self/status")).exists():
        return int(status.read_text().partition("VmHWM:" if peak else "VmRSS:")[2].split()[0]) * 1024 / 1e6
    if sys.platform == "win32":
        raise ZooError("memory cannot be measured on Windows, which lacks the module `resource`")
    import resource

    return (
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    )


def rows(figures: Iterable[Figure]) -> list[list[str]]:
    """A table of text, with its header."""

    def shown(value: float) -> str:
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"

    table = [["Measure", "Against", "Ours", "Theirs", "Ratio", "Target"]]
    for f in figures:
        target = (
            f"{'<=' if f.at_most else '>='} {f.target:g}: {'met' if f.met else 'missed'}" if f.target else ""
        )
        theirs = f"not reached in {shown(f.baseline)}" if f.capped else shown(f.baseline)
        table.append(
            [
                f"{f.name} ({f.unit})",
                f.against,
                shown(f.ours),
                theirs,
                "< " * f.capped + shown(f.ratio),
                target,
            ]
        )
    return table


def footnotes(figures: Iterable[Figure]) -> list[str]:
    return [f"{figure.name[0].upper()}{figure.name[1:]}: {figure.note}" for figure in figures if figure.note]
