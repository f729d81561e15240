"""A seeded generator with the benchmark's distributions and split sizes."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Annotated, Any, Literal

import numpy as np

from registry import ConfigError, Count, Natural, Needs, Range, register, suggest
from zoo.worlds.gscan import _scenes
from zoo.worlds.gscan._cache import cached
from zoo.worlds.gscan._grammar import Grammar, make_up
from zoo.worlds.gscan.dataset import (
    COLOR,
    COLUMN,
    MAX_GRID_SIZE,
    MAX_OBJECTS,
    ROW,
    SHAPE,
    SIZE,
    SPLIT_LABELS,
    SPLIT_ORDER,
    Dataset,
    DataSource,
    Phrase,
    Split,
    distinct,
)
from zoo.worlds.gscan.rules import STANDARD_MANNERS, Rules
from zoo.worlds.gscan.simulator import solve

MAX_EXAMPLES = 20_000_000
_COMPOSITIONAL = "the compositional splits"
_REVISION = 1  # Part of the cache key. Raise it whenever a seed would give other examples.


@register("data", "generated")
@dataclass(frozen=True)
class Generated(DataSource):
    """gSCAN examples from our own generator. The defaults are those of the compositional splits.

    Args:
        seed: Seeds the examples. None takes the run's seed.
        grid_size: The grid's side in cells.
        resampling: How many placements are drawn for each distance and direction of a target.
        k: The examples of `cautiously` that join the training split.
        max_train_length: Selects the length task in place of the compositional splits: longer answers than
            this are held out.
        verbs: The verbs of the commands.
        adverbs: The adverbs: the benchmark's, and any that `manners` defines.
        shapes: The objects' shapes.
        colors: The objects' colors.
        sizes: The words for relative size.
        made_up_words: Whether every word gets a made-up spelling.
        manners: Defines or redefines adverbs, as in `{'hesitantly': {'before': ['stay'], 'after': ['stay']}}`.
        heavy_sizes: The sizes of objects that take two pushes to move.
    """

    run_seed: int = 0
    _: KW_ONLY
    seed: Natural | None = None
    grid_size: Annotated[int, Range(4, MAX_GRID_SIZE)] = 6
    resampling: Count = 5
    k: Annotated[Natural, Needs(_COMPOSITIONAL)] = 1
    max_train_length: Count | None = None
    verbs: Sequence[Literal["walk", "push", "pull"]] = ("walk", "pull", "push")
    adverbs: Sequence[str] = ("cautiously", "while spinning", "hesitantly", "while zigzagging")
    shapes: Sequence[str] = ("square", "cylinder", "circle")
    colors: Sequence[str] = ("red", "green", "yellow", "blue")
    sizes: Sequence[Literal["big", "small"]] = ("big", "small")
    made_up_words: bool = False
    manners: Mapping[str, Mapping[str, Any]] | None = None
    heavy_sizes: Sequence[Count] = (3, 4)

    trusted = True

    def split_names(self) -> Sequence[str]:
        held_out = list(SPLIT_LABELS) if self.max_train_length is None else ["test", "target_lengths"]
        return ["train", "dev", *held_out]

    @staticmethod
    def lacks(settings: Mapping[str, Any]) -> tuple[str, ...]:
        return () if settings["max_train_length"] is None else (_COMPOSITIONAL,)

    def load(self) -> Dataset:
        return cached(repr((_REVISION, replace(self, run_seed=0, seed=self._seed))), self.generate)

    @property
    def _seed(self) -> int:
        return self.run_seed if self.seed is None else self.seed

    def generate(self) -> Dataset:
        """Generate afresh, without the cache."""
        rng = np.random.default_rng(self._seed)
        grammar = self._grammar(rng)
        rules = Rules.from_json({"manners": self.manners, "heavy_sizes": self.heavy_sizes})
        phrases, examples = self._examples(grammar, rng)
        dataset = Dataset(
            self.grid_size,
            tuple(sorted(self.shapes)),
            tuple(sorted(self.colors)),
            tuple(phrases),
            sequences=(),
            splits={},
            rules=rules,
            header=grammar.header(),
            origin=f"generated data (seed {self._seed})",
        )
        answers = solve(dataset, examples)
        dataset = replace(dataset, sequences=tuple(answers.sequences))
        examples = replace(examples, sequence=answers.which)
        rows = self._assign(dataset, examples, rng)
        none = np.zeros(0, dtype=np.int64)
        return replace(dataset, splits={name: examples[rows.get(name, none)] for name in SPLIT_ORDER})

    def _grammar(self, rng: np.random.Generator) -> Grammar:
        grammar = Grammar(self.verbs, self.adverbs, self.shapes, self.colors, self.sizes, {})
        words = ["to", "a", *grammar.words()]
        if not (self.verbs and self.shapes and self.colors):
            raise ConfigError("data.generated needs at least one verb, one shape and one color")
        if odd := [word for word in words if words.count(word) > 1 or not word or set(word) & set(",;:")]:
            raise ConfigError(f"data.generated: the word {odd[0]!r} is empty, repeated, or holds one of ,;:")
        if unused := set(self.manners or ()) - set(self.adverbs):
            raise ConfigError(
                f"data.generated.manners defines {min(unused)!r}, which is not among its adverbs"
            )
        if unknown := set(self.adverbs) - {*STANDARD_MANNERS, *(self.manners or ())}:
            raise ConfigError(
                f"data.generated: `manners` does not define the adverb {min(unknown)!r}"
                f"{suggest(min(unknown), STANDARD_MANNERS)}"
            )
        if len(self.shapes) * len(self.colors) >= MAX_OBJECTS:
            raise ConfigError(f"data.generated: shapes times colors must stay under {MAX_OBJECTS}")
        # A stream of its own, so that made-up words change the spelling and nothing else.
        spelling = make_up(grammar.words(), rng.spawn(1)[0])
        return replace(grammar, spelling=spelling) if self.made_up_words else grammar

    def _examples(self, grammar: Grammar, rng: np.random.Generator) -> tuple[list[Phrase], Split]:
        shapes, colors, side = sorted(self.shapes), sorted(self.colors), self.grid_size
        referents = [
            (noun, (shapes.index(noun.shape), colors.index(color), size))
            for noun in grammar.noun_phrases()
            for color in ([noun.color] if noun.color else colors)
            for size in _scenes.sizes_meant(noun)
        ]
        variants = len(self.verbs) * (len(self.adverbs) + 1)
        draws = 4 * (3 + (3 * side - 7) * self.resampling)
        if (total := len(referents) * variants * draws) > MAX_EXAMPLES:
            raise ConfigError(
                f"data.generated would make {total:,} examples, over the limit of {MAX_EXAMPLES:,}; "
                "lower grid_size or resampling"
            )
        plan = _scenes.placement_plan(side, self.resampling)
        stands = {target: _scenes.placements(plan, side, rng) for target in sorted({t for _, t in referents})}
        phrases: dict[Phrase, int] = {}
        parts = []
        for noun, target in referents:
            ids = [phrases.setdefault(phrase, len(phrases)) for phrase in grammar.phrases(noun)]
            cells = np.tile(stands[target], (variants, 1, 1))
            count = len(cells)
            others = _scenes.distractors(noun, target, (len(shapes), len(colors)), count, rng)[
                :, : side**2 - 2
            ]
            objects = np.empty((count, 1 + others.shape[1], 5), dtype=np.uint8)
            objects[:, 0, :ROW], objects[:, 0, ROW:] = target, cells[:, 1]
            objects[:, 1:, :ROW], objects[:, 1:, ROW:] = (
                others,
                _scenes.free_cells(cells, others.shape[1], side, rng),
            )
            agent = np.pad(cells[:, 0], ((0, 0), (0, 1))).astype(np.uint8)
            phrase = np.repeat(np.array(ids, dtype=np.int32), len(plan))
            parts.append(
                Split(phrase, np.zeros(count, np.int32), agent, objects, np.zeros(count, np.int16)).sorted()
            )
        return list(phrases), Split.join(parts)

    def _assign(self, dataset: Dataset, examples: Split, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """Each split's rows."""
        if self.max_train_length is None:
            fits = _held_out(dataset, examples)
        else:
            fits = {"target_lengths": dataset.lengths(examples) > self.max_train_length}
        claims = np.sum(list(fits.values()), axis=0)
        rows = {name: np.flatnonzero(fit & (claims == 1)) for name, fit in fits.items()}

        rest = rng.permutation(np.flatnonzero(claims == 0))
        test, train = np.split(rest, [len(rest) // 10])
        _, key = distinct(examples.phrase, examples.sequence, *examples.targets()[:, ROW:].T)
        rows["test"] = np.sort(test[~np.isin(key[test], key[train])])
        dev, train = np.split(train, [len(train) // 100])
        if len(adverb := rng.permutation(rows.get("adverb_1", []))):
            if self.k >= len(adverb):
                raise ConfigError(f"data.generated.k must be under {len(adverb)}, the size of split G")
            train, rows["adverb_1"] = np.append(train, adverb[: self.k]), np.sort(adverb[self.k :])
        return rows | {"train": np.sort(train), "dev": np.sort(dev)}


def _held_out(dataset: Dataset, examples: Split) -> dict[str, np.ndarray]:
    """Which examples fit each compositional split."""
    target = examples.targets()

    def says(word: str) -> np.ndarray:
        return np.array([word in phrase.meaning for phrase in dataset.phrases])[examples.phrase]

    def is_a(word: str) -> np.ndarray:
        return (np.array(dataset.shapes) == word)[target[:, SHAPE]] | (np.array(dataset.colors) == word)[
            target[:, COLOR]
        ]

    return {
        "visual_easier": is_a("square") & says("yellow"),
        "visual": is_a("square") & is_a("red"),
        "situational_1": (target[:, ROW] > examples.agent[:, 0]) & (target[:, COLUMN] < examples.agent[:, 1]),
        "situational_2": is_a("circle") & (target[:, SIZE] == 2) & says("small"),
        "contextual": is_a("square") & (target[:, SIZE] == 3) & says("push"),
        "adverb_1": says("cautiously"),
        "adverb_2": says("pull") & says("while spinning"),
    }
