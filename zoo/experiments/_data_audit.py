"""What the splits of a gSCAN or ReaSCAN data set would test, found before any training."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from zoo.experiments._examples import sample_of, words_of
from zoo.experiments.history import History
from zoo.worlds.gscan._audit import digests
from zoo.worlds.gscan.dataset import SIZE, Dataset, Split
from zoo.worlds.gscan.rules import TOKENS
from zoo.worlds.gscan.simulator import solve
from zoo.worlds.reascan._commands import ANY, COLOR_WORD, NOUN, PLAIN, SIZE_WORD
from zoo.worlds.reascan._meaning import fitting, referents
from zoo.worlds.reascan._parser import parse

_EXAMPLES = 1000
_BLANKS = {"size": (SIZE_WORD, PLAIN), "color": (COLOR_WORD, ANY), "shape": (NOUN, ANY)}


def audit(dataset: Dataset, history: History) -> dict[str, dict[str, Any]]:
    commands = np.array([" ".join(phrase.command) for phrase in dataset.phrases])
    trained, found = np.isin(commands, commands[np.unique(dataset.split("train").phrase)]), {}
    for name, split in dataset.splits.items():
        if not len(split):
            continue
        sample = sample_of(split[split.target >= 0], _EXAMPLES)
        floors = dict(_floors(dataset, sample)) if len(sample) else {}
        # A random policy must choose each token, and then stop.
        floors["random"] = float(
            np.mean(1 / (len(TOKENS) + 1.0) ** np.minimum(dataset.lengths(split) + 1, 300))
        )
        found[name] = {
            "instructions": sorted(set(commands[np.unique(split.phrase)].tolist())),
            "holds_out": None if name == "train" else "examples",
            "seen": float(history.has_examples(digests(dataset, split)).mean()),
            "seen_instructions": float(trained[split.phrase].mean()),
            "training_cases": history.cases.get(name),
            "augmented": history.augmented.get(name),
            "untrained_words": sorted(words_of(dataset, split) - history.words),
            "expert": float(solve(dataset, sample).match(dataset, sample).mean()) if len(sample) else None,
            "floors": floors,
            "chance": max(floors.values()),
        }
    return found


def _floors(dataset: Dataset, split: Split) -> Iterator[tuple[str, float]]:
    """Each expert knows the rules and the verb, and picks at random among the objects that fit what it heard."""
    present = split.objects[..., SIZE] > 0
    right = np.zeros(present.shape)  # Whether taking each object for the target gives the exact answer.
    for slot in range(present.shape[1]):
        if len(rows := np.flatnonzero(present[:, slot])):
            part = replace(split[rows], target=np.full(len(rows), slot))
            right[rows, slot] = solve(dataset, part).match(dataset, part)

    def success(chosen: np.ndarray) -> float:
        chosen = np.where(chosen.any(1, keepdims=True), chosen, present)
        return float(((right * chosen).sum(1) / chosen.sum(1)).mean())

    yield "ignores instruction", success(present)
    used = {index: dataset.phrases[index] for index in np.unique(split.phrase).tolist()}
    if any(phrase.adverb for phrase in used.values()):
        plain = replace(dataset, phrases=tuple(phrase._replace(adverb="") for phrase in dataset.phrases))
        yield "ignores adverb", float(solve(plain, split).match(dataset, split).mean())
    parsed = {index: parse(phrase, dataset.shapes, dataset.colors) for index, phrase in used.items()}
    if not all(parsed.values()):  # It is another grammar, whose word classes are unknown.
        return
    superlative = not dataset._has_clauses()
    for name in (*_BLANKS, "clauses"):
        heard = {index: _ignoring(np.array(command), name) for index, command in parsed.items()}
        if all(np.array_equal(heard[index], np.array(command)) for index, command in parsed.items()):
            continue
        chosen = np.zeros_like(present)
        for row, index in enumerate(split.phrase.tolist()):
            objects, command = split.objects[row, present[row]].astype(np.int64), heard[index]
            chosen[row, : len(objects)] = referents(command, objects, fitting(command, objects, superlative))
        yield f"ignores {name}", success(chosen)


def _ignoring(command: np.ndarray, word_class: str) -> np.ndarray:
    if word_class == "clauses":
        return command[:1]
    column, blank = _BLANKS[word_class]
    command[:, column] = blank
    return command
