"""Per-episode outcomes, summed up."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from zoo.worlds.gscan.dataset import ROW, Dataset, Split
from zoo.worlds.gscan.writer import compass


def score(correct: np.ndarray) -> dict[str, Any]:
    return {"accuracy": float(correct.mean()), "episodes": len(correct)}


def score_groups(correct: np.ndarray, groups: np.ndarray | Sequence[Any]) -> dict[str, dict[str, Any]]:
    names, index = np.unique(groups, return_inverse=True)
    return {str(name): score(correct[index == number]) for number, name in enumerate(names)}


def example_groups(dataset: Dataset, split: Split) -> dict[str, np.ndarray]:
    directions = np.array(
        [[compass(rows, columns) or "here" for columns in (-1, 0, 1)] for rows in (-1, 0, 1)]
    )
    signs = np.sign(split.targets()[:, ROW:].astype(np.int64) - split.agent[:, :2]) + 1
    return {
        "verb": np.array([phrase.verb for phrase in dataset.phrases])[split.phrase],
        "manner": np.array([phrase.adverb or "none" for phrase in dataset.phrases])[split.phrase],
        "direction": np.where(split.target < 0, "unknown", directions[signs[:, 0], signs[:, 1]]),
        "length": dataset.lengths(split),
    }
