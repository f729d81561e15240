"""What gSCAN examples add to a history, and their scores against one."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from zoo.errors import DataError
from zoo.experiments._scores import score, score_groups
from zoo.experiments.history import History
from zoo.worlds.gscan._audit import digests, held_out_cases
from zoo.worlds.gscan.dataset import ROW, Dataset, Split
from zoo.worlds.gscan.writer import compass


def history_of(dataset: Dataset, transformed: Dataset) -> History:
    """Of weights that are trained on the data after its transforms."""
    train, cases = transformed.split("train"), held_out_cases(transformed)
    before = cases if transformed is dataset else held_out_cases(dataset)
    return History(
        words=words_of(transformed, train),
        examples=np.unique(digests(transformed, train)),
        cases=cases,
        augmented={name: count - before[name] for name, count in cases.items() if count > before[name]},
    )


def score_examples(
    correct: np.ndarray,
    dataset: Dataset,
    name: str,
    split: Split,
    history: History,
    breakdown: bool = False,
    **qualifiers: Any,
) -> dict[str, Any]:
    """A benchmark's split keeps all of its examples. Where some were trained on, the rest are also scored alone."""
    scores = score(
        correct,
        history.has_examples(digests(dataset, split)),
        words_of(dataset, split),
        history,
        holds_out=None if name == "train" else "examples",
        training_cases=history.cases.get(name),
        augmented=history.augmented.get(name),
        sample_of=total if (total := len(dataset.splits.get(name, ()))) > len(split) else None,
        **qualifiers,
    )
    groups = example_groups(dataset, split).items() if breakdown else ()
    return scores | (
        {"by": {label: score_groups(correct, group) for label, group in groups}} if groups else {}
    )


def words_of(dataset: Dataset, split: Split) -> set[str]:
    used = np.flatnonzero(np.bincount(split.phrase)).tolist()
    return {word for phrase in used for word in dataset.phrases[phrase].command}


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


def sample_of(split: Split, count: int | None) -> Split:
    if count is None or count >= len(split):
        return split
    return split[np.sort(np.random.default_rng(0).choice(len(split), count, replace=False))]


def chosen_splits(dataset: Dataset, names: Sequence[str], count: int | None) -> dict[str, Split]:
    """A sample of each split that is named. With no names, of all but `train`, unless there is no other."""
    filled = [name for name, split in dataset.splits.items() if len(split)]
    names = list(map(dataset.own_name, names)) or [name for name in filled if name != "train"] or filled
    if not names:
        raise DataError(f"{dataset.origin}: has no examples")
    return {name: sample_of(dataset.split(name), count) for name in names}
