"""One run's scores as plain text."""

from collections.abc import Mapping, Sequence
from typing import Any

from zoo.experiments.notes import notes
from zoo.reports.quoted import quote, spell

_Metrics = Mapping[str, Mapping[str, Any]]


def aligned(rows: Sequence[Sequence[str]], left: int = 1) -> str:
    """Columns of text. The first `left` of them are aligned left, and the others right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if index < left else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    )


def run_table(metrics: _Metrics, quoted: str | None = None, labels: Mapping[str, str] | None = None) -> str:
    """Each split's scores in percent, beside the published row."""
    # A share of seen episodes that matters is in the notes.
    hidden = ("episodes", "by", "qualifiers", "seen", "unseen_accuracy")
    columns = list(dict.fromkeys(key for scores in metrics.values() for key in scores if key not in hidden))
    published, labels = quote(quoted), labels or {}
    rows = [["split", "episodes", *(f"{name} %" for name in columns), "paper %" if published else ""]]
    for split, scores in metrics.items():
        letter = labels.get(split)
        ours = ["" if scores.get(name) is None else f"{100 * scores[name]:.2f}" for name in columns]
        theirs = spell(published.figures.get(split)) if published else ""
        rows.append([f"{letter} ({split})" if letter else split, f"{scores['episodes']:,}", *ours, theirs])
    found = [notes(scores) for scores in metrics.values()]
    shared = [note for note in found[0] if all(note in others for others in found)] if found[1:] else []
    own = ["; ".join(note for note in row if note not in shared) for row in found]
    lines = zip(aligned(rows).splitlines(), ["notes" * any(own), *own], strict=True)
    width = max(map(len, aligned(rows).splitlines()))
    below = [f"every split: {'; '.join(shared)}"] * bool(shared)
    below += [f'paper: "{published.label}", quoted from {published.source}'] if published else []
    table = "\n".join(f"{line:{width}}  {note}".rstrip() for line, note in lines)
    return "\n\n".join([table, "\n".join(below)]).rstrip()


def breakdown_table(metrics: _Metrics) -> str:
    """The groups of episodes in which errors fall."""
    rows = [["split", "by", "group", "errors", "episodes", "accuracy %"]]
    for split, scores in metrics.items():
        for grouping, groups in scores.get("by", {}).items():
            for name, group in groups.items():
                if errors := _errors(group):
                    rows.append(
                        [
                            split,
                            grouping,
                            name,
                            f"{errors:,}",
                            f"{group['episodes']:,}",
                            f"{100 * group['accuracy']:.2f}",
                        ]
                    )
    return aligned(rows, left=3) if rows[1:] else "No errors to break down."


def _worst_groups(metrics: _Metrics) -> str:
    """A row for each split that has errors, with the group of each kind that has the most."""
    groupings = list(dict.fromkeys(name for scores in metrics.values() for name in scores.get("by", ())))
    rows = [["most errors in", *groupings]]
    for split, scores in metrics.items():
        if scores["accuracy"] < 1 and "by" in scores:
            worst = [max(scores["by"][name].items(), key=lambda item: _errors(item[1])) for name in groupings]
            rows.append(
                [split, *(f"{name} ({_errors(group):,}/{group['episodes']:,})" for name, group in worst)]
            )
    return (
        aligned(rows, left=len(rows[0])) + "\n--all lists every group."
        if rows[1:]
        else breakdown_table(metrics)
    )


def _errors(group: Mapping[str, Any]) -> int:
    return round((1 - group["accuracy"]) * group["episodes"])


def _scores_text(metrics: _Metrics, labels: Mapping[str, str], every_group: bool) -> str:
    groups = breakdown_table(metrics) if every_group else _worst_groups(metrics)
    return f"{run_table(metrics, labels=labels)}\n\n{groups}"
