"""Finds what would make scores on a data set mean less than they seem to."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from zoo.worlds.gscan.dataset import SPLIT_LABELS, Dataset, Split
from zoo.worlds.gscan.generator import _held_out
from zoo.worlds.gscan.simulator import solve

_WORD_CLASSES = (
    "intransitive_verbs",
    "transitive_verbs",
    "adverbs",
    "nouns",
    "color_adjectives",
    "size_adjectives",
)


def also_in_train(dataset: Dataset) -> dict[str, int]:
    """For each other split, how many of its examples have the command and scene of a training example."""
    if not len(dataset.splits.get("train", ())):
        return {}
    commands: dict[tuple[str, ...], int] = {}
    command = np.array([commands.setdefault(phrase.command, len(commands)) for phrase in dataset.phrases])

    def keys(split: Split) -> np.ndarray:
        """A 64-bit hash of each example, to which padding adds nothing."""
        columns = [command[split.phrase], *split.agent.T, *split.objects.reshape(len(split), -1).T]
        weights = np.random.default_rng(0).integers(2**64, size=len(columns), dtype=np.uint64)
        return sum(column.astype(np.uint64) * weight for column, weight in zip(columns, weights, strict=True))  # type: ignore[return-value]

    train = keys(dataset.splits["train"])
    others = {name: split for name, split in dataset.splits.items() if name != "train" and len(split)}
    return {name: int(np.isin(keys(split), train).sum()) for name, split in others.items()}


def faults(dataset: Dataset) -> Iterator[str]:
    if repeated := {name: count for name, count in also_in_train(dataset).items() if count}:
        yield f"examples that are also in 'train': {_listed(repeated)}"
    wrong = {}
    for name, split in dataset.splits.items():
        if len(known := split[split.target >= 0]):
            wrong[name] = int((~solve(dataset, known).match(dataset, known)).sum())
    if wrong := {name: count for name, count in wrong.items() if count}:
        yield f"answers that break the rules: {_listed(wrong)}; see `zoo data check`"


def leaks(before: Dataset, after: Dataset) -> Iterator[str]:
    """Names the splits whose cases a transform has put into the training split."""
    old, new = _cases(before), _cases(after)
    gained = {
        SPLIT_LABELS[name][0]: new[name] - old[name]
        for name in old
        if new[name] > old[name] and len(before.splits.get(name, ()))
    }
    if gained:
        yield f"the transforms add training cases of held-out splits, which are no longer zero-shot: {_listed(gained)}"


def _cases(dataset: Dataset) -> dict[str, int]:
    """How many training examples fit each compositional split."""
    return {name: int(fit.sum()) for name, fit in fitting_splits(dataset, dataset.split("train")).items()}


def fitting_splits(dataset: Dataset, examples: Split) -> dict[str, np.ndarray]:
    """Which examples fit each compositional split. An augmented command has no `meaning` of its own."""
    classes = (dataset.header.get(name) for name in _WORD_CLASSES)
    english = {
        word: meaning for words in classes if isinstance(words, dict) for word, meaning in words.items()
    }
    phrases = [
        p._replace(meaning=p.meaning or tuple(english.get(w, w) for w in p.command)) for p in dataset.phrases
    ]
    return _held_out(replace(dataset, phrases=tuple(phrases)), examples)


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} of {name}" for name, count in counts.items())
