"""Per-episode outcomes, summed up."""

from collections.abc import Sequence
from typing import Any

import numpy as np


def score(correct: np.ndarray) -> dict[str, Any]:
    return {"accuracy": float(correct.mean()), "episodes": len(correct)}


def score_groups(correct: np.ndarray, groups: np.ndarray | Sequence[Any]) -> dict[str, dict[str, Any]]:
    names, index = np.unique(groups, return_inverse=True)
    return {str(name): score(correct[index == number]) for number, name in enumerate(names)}
