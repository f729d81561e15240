"""Bar charts and learning curves, as the bytes of a PNG or a PDF."""

import io
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from zoo.drawing._curves import TEXT_AS_IS, draw_chance, label_steps
from zoo.experiments._curves import ACCURACY
from zoo.reports.records import Records
from zoo.reports.tables import Scores, values

_Format = Literal["png", "pdf"]
_COLORS = [*matplotlib.colormaps["tab10"](range(10)), *matplotlib.colormaps["tab20"](range(1, 20, 2))]
_HATCHES = ("////", "....", "xxxx", "\\\\\\\\", "----", "++++")
_PANELS_ACROSS = 4


def _color(number: int) -> Any:
    return _COLORS[number % len(_COLORS)]


def _labels(conditions: Sequence[str]) -> dict[str, str]:
    """`gscan,noise=0.1` reads `noise 0.1`, and a swept component goes by its own name. What all share is left out."""
    parts = {name: name.split(",") for name in conditions}
    shared = set.intersection(*map(set, parts.values())) if len(parts) > 1 else set()

    def words(part: str) -> str:
        setting, _, value = part.partition("=")
        if value.replace(".", "_").isidentifier():
            value = value.rpartition(".")[2]
        return f"{setting.lower() if value else setting} {value}".replace("_", " ").strip()

    labels = {
        name: ", ".join(words(part) for part in own if part not in shared) for name, own in parts.items()
    }
    distinct = len(set(labels.values()) - {""}) == len(labels)
    return labels if distinct else {name: name for name in conditions}


def _finish(figure: Figure, format: _Format) -> bytes:
    """Add one legend beside all panels, and save."""
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        entries |= {label: handle for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)}
    labels = sorted(entries, key=lambda label: label == "chance")
    figure.legend([entries[label] for label in labels], labels, loc="outside right upper", frameon=False)
    content = io.BytesIO()
    figure.savefig(
        content, format=format, dpi=110, metadata={"Software" if format == "png" else "CreationDate": None}
    )
    return content.getvalue()


def is_our_pdf(path: Path) -> bool:
    """Matplotlib dates a file unless it is told not to, as it is here."""
    content = path.read_bytes()
    return b"/Creator (Matplotlib" in content and b"/CreationDate" not in content


def bar_chart(scores: Scores, format: _Format = "png") -> bytes:
    """A group of bars for each split, with a dot for each seed. Quoted rows are grey and hatched."""
    labels = _labels([row.label for row in scores.rows if row.seeds is not None])
    with matplotlib.rc_context(TEXT_AS_IS):
        across = min(12.0, 4.5 + 0.17 * len(scores.columns) * (len(scores.rows) + 2))
        figure = Figure(figsize=(across, max(3.2, 0.24 * len(scores.rows))), layout="constrained")
        axes, width, quotes = figure.subplots(), 0.8 / len(scores.rows), 0
        for place, row in enumerate(scores.rows):
            figures = np.array([[*row.figures.get(split, [np.nan]), np.nan][:2] for split in scores.columns])
            style: dict[str, Any]
            if row.seeds is None:
                hatch, quotes = _HATCHES[quotes % len(_HATCHES)], quotes + 1
                style = {
                    "label": f" {row.label} (quoted)",
                    "color": "0.9",
                    "edgecolor": "0.5",
                    "hatch": hatch,
                }
            else:
                style = {
                    "label": f" {labels[row.label]}",
                    "color": _color(place if row.number is None else row.number),
                }
            means, deviations = figures.reshape(-1, 2).T
            places = np.arange(len(means)) - 0.4 + (place + 0.5) * width
            axes.bar(places, means, width, yerr=deviations, linewidth=0, error_kw={"linewidth": 0.8}, **style)
            for x, split in zip(places, scores.columns, strict=True):
                seeds = (row.each_seed or {}).get(split, [])
                spread = np.linspace(-0.3, 0.3, len(seeds) + 2)[1:-1] * width
                axes.scatter(
                    x + spread, seeds, 11, "white", edgecolors="0.1", linewidths=0.7, zorder=3, clip_on=False
                )
        for place, split in enumerate(scores.columns):
            for level in set(scores.chance.get(split, ())):
                axes.hlines(level, place - 0.46, place + 0.46, "0.2", ":", linewidth=1.2, label="chance")
        axes.set_xticks(
            range(len(scores.columns)), [name.replace("_", " ") for name in scores.columns.values()]
        )
        axes.set(ylabel="%", ylim=(0, 105))
        axes.spines[["top", "right"]].set_visible(False)
        figure.suptitle(scores.title)
        figure.supxlabel("Bars are means, whiskers one standard deviation, and dots seeds.", fontsize="small")
        return _finish(figure, format)


def learning_curves(records: Records, format: _Format = "png") -> bytes | None:
    """A panel for each monitored split."""
    panels: dict[str, dict[str, dict[float, list[float]]]] = defaultdict(
        lambda: defaultdict(lambda: defaultdict(list))
    )
    every_run = [run for runs in records.runs.values() for run in runs]
    for condition, runs in records.runs.items():
        for run in runs:
            for name, points in run.get("curves", {}).items():
                for step, value in points if name.startswith(ACCURACY) else ():
                    panels[name.removeprefix(ACCURACY)][condition][step].append(100 * value)
    if not panels:
        return None
    labels, columns = _labels(list(records.runs)), min(len(panels), _PANELS_ACROSS)
    rows = -(-len(panels) // columns)
    with matplotlib.rc_context(TEXT_AS_IS):
        figure = Figure(
            figsize=(2.4 + 3.2 * columns, max(3.0 * rows, 0.24 * len(labels))), layout="constrained"
        )
        for place, (split, lines) in enumerate(panels.items(), 1):
            axes = figure.add_subplot(rows, columns, place)
            for condition, seen in lines.items():
                color, steps = _color(list(records.runs).index(condition)), sorted(seen)
                low, mean, high = (
                    [reduce(seen[step]) for step in steps] for reduce in (np.min, np.mean, np.max)
                )
                axes.plot(steps, mean, color=color, label=f" {labels[condition]}")
                dots = np.array([(step, value) for step in steps for value in seen[step]])
                axes.scatter(dots[:, 0], dots[:, 1], 5, color=color)
                axes.fill_between(steps, low, high, color=color, alpha=0.15, linewidth=0)
            draw_chance(axes, [100 * level for level in values(every_run, split, "chance")])
            label_steps(axes, every_run[0].get("unit", "steps"))
            axes.set(title=split, ylabel="accuracy (%)", ylim=(-2, 102))
        figure.supxlabel(
            "Lines are means, and dots seeds. A band spans the lowest and the highest seed.", fontsize="small"
        )
        return _finish(figure, format)
