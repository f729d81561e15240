"""One run's learning curves, with a panel for each quantity."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from zoo._outputs import MAKER
from zoo._storage import atomic

_Curve = Sequence[Sequence[float]]  # [step, value] pairs
_PANELS_ACROSS = 4
TEXT_AS_IS: Any = {"text.parse_math": False, "pdf.fonttype": 42}


def label_steps(axes: Any, unit: str) -> None:
    """Few and short ticks, such as 500k and 1M, so that they cannot collide."""
    from matplotlib.ticker import EngFormatter, MaxNLocator

    axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 2.5, 5, 10]))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.set_xlabel(unit)
    axes.grid(alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)


def draw_chance(axes: Any, levels: Sequence[float]) -> None:
    """A line for each distinct level, in percent."""
    for number, level in enumerate(sorted({round(level, 1) for level in levels})):
        axes.axhline(level, color="0.35", linestyle=":", linewidth=1.2, label="_" if number else "chance")


def draw_curves(
    path: Path, scores: Mapping[str, _Curve], others: Mapping[str, _Curve], unit: str, chance: Sequence[float]
) -> None:
    """`scores` share the first panel. They and the `chance` levels are fractions."""
    import matplotlib
    from matplotlib.figure import Figure

    others = {name: points for name, points in others.items() if any(value for _, value in points)}
    count = max(1, bool(scores) + len(others))
    rows = math.ceil(count / _PANELS_ACROSS)
    columns = math.ceil(count / rows)
    with matplotlib.rc_context(TEXT_AS_IS):
        figure = Figure(figsize=(max(5.0, 3.1 * columns), 2.6 * rows + 0.4), layout="constrained")
        panels = [figure.add_subplot(rows, columns, number + 1) for number in range(count)]
        for axes in panels:
            label_steps(axes, unit)
        if scores:
            axes = panels.pop(0)
            for name, points in scores.items():
                axes.plot(
                    [step for step, _ in points], [100 * value for _, value in points], ".-", label=name
                )
            draw_chance(axes, [100 * level for level in chance])
            axes.set(title="accuracy (%)", ylim=(-2, 102))
            figure.legend(loc="outside upper left", ncols=2 * columns, frameon=False)
        for axes, (name, points) in zip(panels, others.items(), strict=False):
            steps, values = zip(*points, strict=True)
            axes.plot(steps, values, color="0.2", linewidth=1, marker="." if len(points) < 10 else "")
            axes.set(
                title=name.replace("_", " "),
                yscale="log" if 0 < 100 * min(values) < max(values) else "linear",
            )
            axes.yaxis.set_major_formatter("{x:g}")
        with atomic(path) as file:
            figure.savefig(file, format=path.suffix[1:], dpi=110, metadata={"Software": MAKER})
