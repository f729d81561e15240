"""Good-enough compositional augmentation (after Andreas 2019), for commands with scenes."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from registry import ConfigError, NonNegative, register
from zoo.worlds.gscan._audit import fitting_splits
from zoo.worlds.gscan.dataset import COLOR, ROW, SHAPE, SIZE, SPLIT_LETTERS, Dataset, Phrase, Split, distinct
from zoo.worlds.gscan.generator import MAX_EXAMPLES
from zoo.worlds.gscan.rules import LEFT, OFFSETS, RIGHT, WALK, Tokens
from zoo.worlds.gscan.transforms import Transform


class Fragment(NamedTuple):
    """A word, with the attribute value that the object walked to has whenever the word is said."""

    word: str
    column: int
    value: int


@register("transform", "geca")
@dataclass(frozen=True, kw_only=True)
class Geca(Transform):
    """Adds examples in which two fragments that share a context are swapped, in command and scene together.

    Fragments and contexts are found from commands, scenes and `target_commands` alone.

    Args:
        amount: The number of examples to add, as a multiple of the training split.
        spared: The splits that stay zero-shot, by letter. An added example that would fit one is dropped, which
            takes the benchmark's definition of the split and the example's `target_object`.
    """

    amount: NonNegative = 0.5
    spared: Sequence[Literal["B", "C", "D", "E", "F", "G", "H"]] = ()

    def __call__(self, dataset: Dataset, rng: np.random.Generator) -> Dataset:
        train = dataset.split("train")
        pairs = interchangeable(dataset, train)
        if not pairs:
            return dataset
        phrases = {phrase: index for index, phrase in enumerate(dataset.phrases)}
        parts, count = [train], round(self.amount * len(train))
        if len(train) + count > MAX_EXAMPLES:
            raise ConfigError(
                f"transform.geca would make {len(train) + count:,} examples, over the limit of {MAX_EXAMPLES:,}"
            )
        chosen = rng.integers(len(pairs), size=count)
        for number, (a, b) in enumerate(pairs):
            holding = np.array([bool({a.word, b.word} & set(p.command)) for p in dataset.phrases])[
                train.phrase
            ]
            part = train[rng.choice(np.flatnonzero(holding), np.sum(chosen == number))]
            values, present = part.objects[..., a.column], part.objects[..., SIZE] > 0
            is_a, is_b = (values == a.value) & present, (values == b.value) & present
            values[is_a], values[is_b] = b.value, a.value
            swapped = [
                phrases.setdefault(_swap(phrase, a.word, b.word), len(phrases)) for phrase in dataset.phrases
            ]
            parts.append(replace(part, phrase=np.array(swapped, dtype=np.int32)[part.phrase]))
        dataset, grown = replace(dataset, phrases=tuple(phrases)), Split.join(parts)
        if self.spared:
            dataset.require_targets("train")
            fits = fitting_splits(dataset, grown)
            held_out = np.any([fits[SPLIT_LETTERS[letter]] for letter in self.spared], axis=0)
            grown = grown[~held_out | (np.arange(len(grown)) < len(train))]
        return replace(dataset, splits={**dataset.splits, "train": grown})


def interchangeable(dataset: Dataset, train: Split) -> list[tuple[Fragment, Fragment]]:
    """Pairs of fragments that each occur with the same rest of the command and the same answer."""
    fragments = _fragments(dataset, train)
    contexts: dict[tuple[object, ...], set[Fragment]] = defaultdict(set)
    for phrase, sequence in distinct(train.phrase, train.sequence)[0]:
        words = dataset.phrases[phrase].command
        for position, word in enumerate(words):
            for fragment in (fragment for fragment in fragments if fragment.word == word):
                contexts[words[:position], words[position + 1 :], fragment.column, sequence].add(fragment)
    groups = {frozenset(group) for group in contexts.values()}
    pairs = {pair for group in groups for pair in itertools.combinations(sorted(group), 2)}
    return sorted((a, b) for a, b in pairs if a.value != b.value)


def _fragments(dataset: Dataset, train: Split) -> list[Fragment]:
    cases, case = distinct(train.sequence, train.agent[:, 2])
    walked = np.array([_displacement(dataset.sequences[sequence], heading) for sequence, heading in cases])
    goal = train.agent[:, :2] + walked[case]
    there = (train.objects[..., ROW:] == goal[:, None]).all(-1) & (train.objects[..., SIZE] > 0)
    reached = train.objects[np.arange(len(train)), there.argmax(1)]
    rows = np.flatnonzero(there.sum(1) == 1)
    seen: dict[tuple[str, int], set[int]] = defaultdict(set)
    commands: dict[str, set[int]] = defaultdict(set)
    for phrase, *values in distinct(train.phrase[rows], reached[rows, SHAPE], reached[rows, COLOR])[0]:
        for word in dataset.phrases[phrase].command:
            commands[word].add(phrase)
            for column, value in zip((SHAPE, COLOR), values, strict=True):
                seen[word, column].add(value)
    # A word that is in one command alone agrees with everything in it, which shows nothing.
    tied = [Fragment(word, column, *values) for (word, column), values in seen.items() if len(values) == 1]
    return [fragment for fragment in tied if len(commands[fragment.word]) > 1]


def _displacement(tokens: Tokens, heading: int) -> tuple[int, int]:
    rows = columns = 0
    for token in tokens:
        heading = (heading + (token == RIGHT) - (token == LEFT)) % 4
        if token == WALK:
            rows, columns = rows + OFFSETS[heading][0], columns + OFFSETS[heading][1]
    return rows, columns


def _swap(phrase: Phrase, first: str, second: str) -> Phrase:
    """The notes that name the object would now be wrong, so they go."""
    command = tuple({first: second, second: first}.get(word, word) for word in phrase.command)
    return phrase if command == phrase.command else Phrase(command, verb=phrase.verb, adverb=phrase.adverb)
