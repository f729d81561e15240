"""Turns the outcomes of episodes into a score, with what qualifies it. Every score is made here."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from zoo.experiments.history import History


def score(
    correct: np.ndarray, seen: np.ndarray, words: Iterable[str], history: History, **qualifiers: Any
) -> dict[str, Any]:
    """`seen` marks the episodes that the weights were trained on, and `words` are those of all of them."""
    scores = _accuracy(correct) | {"seen": float(seen.mean())}
    if qualifiers.get("holds_out") == "examples" and 0 < seen.sum() < len(seen):
        scores["unseen_accuracy"] = float(correct[~seen].mean())
    qualifiers |= {
        "help": sorted({*history.help, *qualifiers.get("help", ())}),
        "untrained_words": [] if history.gaps else sorted(set(words) - history.words),
        "unchecked": sorted(history.gaps),
    }
    return scores | {"qualifiers": {name: value for name, value in qualifiers.items() if value}}


def score_groups(correct: np.ndarray, groups: np.ndarray | Sequence[Any]) -> dict[str, dict[str, Any]]:
    names, index = np.unique(groups, return_inverse=True)
    return {str(name): _accuracy(correct[index == number]) for number, name in enumerate(names)}


def _accuracy(correct: np.ndarray) -> dict[str, Any]:
    return {"accuracy": float(correct.mean()), "episodes": len(correct)}
