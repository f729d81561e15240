"""Published figures, kept apart from measured ones."""

from typing import NamedTuple

from zoo._published import published


class Quote(NamedTuple):
    label: str
    source: str
    figures: dict[str, list[float]]  # split -> percent: the mean, and the deviation if one was published


def quote(key: str | None, metric: str = "accuracy") -> Quote | None:
    """The row that `run.quoted` names, if there is one for this metric."""
    row = published().get(key or "", {})
    return Quote(row["label"], row["source"], row[metric]) if metric in row else None


def spell(figures: list[float] | None) -> str:
    return " ± ".join(f"{figure:.2f}" for figure in figures or ())
