"""Bar charts and learning curves, as PNG bytes."""

import io
from collections import defaultdict

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from zoo.experiments._curves import ACCURACY
from zoo.reports.records import Records
from zoo.reports.tables import Scores

_TEXT_AS_IS = {"text.parse_math": False}
_COLORS = matplotlib.colormaps["tab10"]


def _png(figure: Figure) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=100, metadata={"Software": None})
    return content.getvalue()


def bar_chart(scores: Scores) -> bytes:
    """A group of bars for each split, with one SD. Quoted rows are hatched."""
    with matplotlib.rc_context(_TEXT_AS_IS):  # type: ignore[arg-type]
        figure = Figure(figsize=(10, max(3.6, 0.2 * len(scores.rows))), layout="constrained")
        axes, width = figure.subplots(), 0.8 / len(scores.rows)
        for number, row in enumerate(scores.rows):
            figures = np.array(
                [[*row.figures.get(split, [np.nan]), 0.0][:2] for split in scores.columns]
            ).reshape(-1, 2)
            quoted = row.seeds is None
            axes.bar(
                np.arange(len(figures)) - 0.4 + (number + 0.5) * width,
                figures[:, 0],
                width,
                yerr=figures[:, 1],
                label=f" {row.label}{' (quoted)' * quoted}",
                color=_COLORS(number % 10, 0.45 if quoted else 1.0),
                hatch="///" if quoted else None,
                edgecolor="white",
                error_kw={"linewidth": 0.8},
            )
        axes.set_xticks(range(len(scores.columns)), list(scores.columns.values()))
        axes.set(ylabel="%", ylim=(0, 105), title=scores.title)
        figure.legend(loc="outside right upper", fontsize=8)
        return _png(figure)


def learning_curves(records: Records) -> bytes | None:
    """A panel for each monitored split. Lines are means over seeds, and bands their range."""
    panels: dict[str, dict[str, dict[float, list[float]]]] = defaultdict(
        lambda: defaultdict(lambda: defaultdict(list))
    )
    unit = "steps"
    for condition, runs in records.runs.items():
        for run in runs:
            unit = run.get("unit", unit)
            for name, points in run.get("curves", {}).items():
                for step, value in points if name.startswith(ACCURACY) else ():
                    panels[name.removeprefix(ACCURACY)][condition][step].append(100 * value)
    if not panels:
        return None
    with matplotlib.rc_context(_TEXT_AS_IS):  # type: ignore[arg-type]
        figure = Figure(figsize=(10, max(3.6, 0.2 * len(records.runs))), layout="constrained")
        handles = {}
        for axes, (split, lines) in zip(
            figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True
        ):
            for condition, seen in lines.items():
                number, steps = list(records.runs).index(condition), sorted(seen)
                low, mean, high = (
                    [reduce(seen[step]) for step in steps] for reduce in (np.min, np.mean, np.max)
                )
                color, style = _COLORS(number % 10), ("-", "--", ":")[number // 10 % 3]
                (handles[f" {condition}"],) = axes.plot(steps, mean, style, color=color, marker=".")
                axes.fill_between(steps, low, high, color=color, alpha=0.15, linewidth=0)
            axes.set(title=split, xlabel=unit, ylabel="accuracy %", ylim=(-2, 102))
            axes.grid(alpha=0.3)
        figure.legend(handles.values(), handles.keys(), loc="outside right upper", fontsize=8)
        return _png(figure)
