"""Reads commands back into arrays, to check data with. No model uses this."""

import contextlib
import re
from collections.abc import Sequence

import numpy as np

from zoo.worlds.gscan.dataset import Dataset, Phrase
from zoo.worlds.reascan._commands import ANY, RELATIONS, SIZE_WORDS
from zoo.worlds.reascan._meaning import only_referent

MAX_PHRASES = 4  # The search for referents takes the number of objects to this power.
_LONGEST_FIRST = "|".join(sorted(RELATIONS, key=len, reverse=True))
_CLAUSE = re.compile(rf" (that is |and |)({_LONGEST_FIRST}) ")


def parse(phrase: Phrase, shapes: Sequence[str], colors: Sequence[str]) -> list[list[int]] | None:
    """The command, or None if it is of neither gSCAN's grammar, ReaSCAN's nor that of Qiu et al."""
    text = " ".join(phrase.meaning).removesuffix(f" {phrase.adverb}")
    head, *rest = _CLAUSE.split(re.sub(r"^(walk to|push|pull) ", "", text))
    with contextlib.suppress(ValueError):
        command, parent = [[*_noun_phrase(head, shapes, colors), 0, 0]], 0
        for link, relation, anchor in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
            parent = parent if link == "and " else len(command) - 1
            command.append([*_noun_phrase(anchor, shapes, colors), parent, RELATIONS.index(relation)])
        return command if len(command) <= MAX_PHRASES else None
    return None


def _noun_phrase(text: str, shapes: Sequence[str], colors: Sequence[str]) -> tuple[int, int, int]:
    determiner, *adjectives, noun = text.split()
    (size,) = [SIZE_WORDS.index(word) for word in adjectives if word in SIZE_WORDS] or [0]
    (color,) = [colors.index(word) for word in adjectives if word not in SIZE_WORDS] or [ANY]
    if determiner not in ("a", "the"):
        raise ValueError(determiner)
    return size, color, ANY if noun == "object" else shapes.index(noun)


def check_referents(dataset: Dataset) -> dict[str, tuple[np.ndarray, int]]:
    """For each split: the examples whose target is not the only referent, and how many could not be parsed."""
    parsed = [parse(phrase, dataset.shapes, dataset.colors) or [] for phrase in dataset.phrases]
    commands, lengths = np.zeros((len(parsed), MAX_PHRASES, 5), np.int64), np.array(list(map(len, parsed)))
    for padded, command in zip(commands, parsed, strict=True):
        padded[: len(command)] = np.reshape(command, (-1, 5))
    found = {}
    for name, split in dataset.splits.items():
        rows = np.flatnonzero(lengths[split.phrase] > 0) if len(split) else np.zeros(0, np.int64)
        which, targets = split.phrase[rows].astype(np.int64), split.target[rows].astype(np.int64)
        alone = only_referent(
            commands, lengths, which, split.objects[rows], targets, not dataset._has_clauses()
        )
        found[name] = rows[~alone], len(split) - len(rows)
    return found
