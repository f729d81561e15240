"""Finds what would make scores on a data set mean less than they seem to."""

import hashlib
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from zoo.worlds.gscan.dataset import COLOR, COLUMN, ROW, SHAPE, SIZE, Dataset, Split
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
_AT_ONCE = 8192  # Examples. It bounds the memory of a check.


def digests(dataset: Dataset, split: Split) -> np.ndarray:
    """64 bits for each example's command and scene, the same in any file that holds it."""
    commands = _hashed(" ".join(phrase.command) for phrase in dataset.phrases)
    shapes = _hashed(f"shape {name}" for name in dataset.shapes)
    colors = _hashed(f"color {name}" for name in dataset.colors)
    found = np.empty(len(split), dtype=np.uint64)
    for start in range(0, len(split), _AT_ONCE):
        part = split[start : start + _AT_ONCE]
        objects = part.objects
        places = _packed(objects[..., SIZE], objects[..., ROW], objects[..., COLUMN])
        each = _mixed(shapes.take(objects[..., SHAPE]) + colors.take(objects[..., COLOR]) + places)
        scenes = each.sum(1, where=objects[..., SIZE] > 0)
        found[start : start + _AT_ONCE] = scenes + _mixed(commands[part.phrase] + _packed(*part.agent.T))
    return found.view(np.int64)


def _hashed(texts: Iterable[str]) -> np.ndarray:
    hashes = (hashlib.blake2b(text.lower().encode(), digest_size=8).digest() for text in texts)
    return np.frombuffer(b"".join(hashes) or bytes(8), dtype="<u8")


def _packed(first: np.ndarray, second: np.ndarray, third: np.ndarray) -> np.ndarray:
    return first.astype(np.uint32) << 16 | second.astype(np.uint32) << 8 | third.astype(np.uint32)


def _mixed(keys: np.ndarray) -> np.ndarray:
    """SplitMix64's finalizer, so that a sum of keys is as good as a hash of their set."""
    keys = (keys ^ keys >> 30) * 0xBF58476D1CE4E5B9
    keys = (keys ^ keys >> 27) * 0x94D049BB133111EB
    return keys ^ keys >> 31


def also_in_train(dataset: Dataset) -> dict[str, int]:
    """For each other split, how many of its examples have the command and scene of a training example."""
    if not len(dataset.splits.get("train", ())):
        return {}
    train = digests(dataset, dataset.splits["train"])
    others = {name: split for name, split in dataset.splits.items() if name != "train" and len(split)}
    return {name: int(np.isin(digests(dataset, split), train).sum()) for name, split in others.items()}


def wrong_answers(dataset: Dataset, split: Split) -> int:
    """How many of the answers that the data gives break its rules."""
    known = split[split.target >= 0]
    return int((~solve(dataset, known).match(dataset, known)).sum()) if len(known) else 0


def held_out_cases(dataset: Dataset) -> dict[str, int]:
    """How many training examples fit each of gSCAN's compositional splits."""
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
