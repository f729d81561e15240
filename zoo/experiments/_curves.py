"""A run's learning curves."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from zoo._csv import csv_text

Points = dict[str, list[list[float]]]  # name -> [step, value] pairs
ACCURACY = "accuracy/"
_RECORDED_POINTS = 25


@dataclass
class Curves:
    """`pending` holds what each update has reported since the latest point."""

    points: Points = field(default_factory=dict)
    pending: list[Mapping[str, float]] = field(default_factory=list)

    def add_point(self, step: int, scores: Mapping[str, float]) -> dict[str, float]:
        """Record the mean of each pending value, and the scores. Returns all of them."""
        values = _means(self.pending) | {ACCURACY + name: score for name, score in scores.items()}
        self.pending = []
        for name, value in values.items():
            self.points.setdefault(name, []).append([step, float(f"{value:.4g}")])
        return values

    def headline(self) -> str:
        shown = [name for name in self.points if name in ("loss", "return") or name.startswith(ACCURACY)]
        return "  ".join(f"{name} {self.points[name][-1][1]:.3g}" for name in shown)

    def thinned(self) -> Points:
        """Few enough points to commit. The last is always among them."""
        thinned = {}
        for name, points in self.points.items():
            stride = max(1, len(points) // _RECORDED_POINTS)
            thinned[name] = points[(len(points) - 1) % stride :: stride]
        return thinned

    def csv(self) -> str:
        """A row for each step, and a column for each curve."""
        columns = {name: {point[0]: point[1] for point in points} for name, points in self.points.items()}
        steps = sorted({step for column in columns.values() for step in column})
        rows = [[step, *(column.get(step, "") for column in columns.values())] for step in steps]
        return csv_text([["step", *columns], *rows])


def _means(reports: Sequence[Mapping[str, float]]) -> dict[str, float]:
    names = dict.fromkeys(name for report in reports for name in report)
    return {name: statistics.fmean(report[name] for report in reports if name in report) for name in names}
