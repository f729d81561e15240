"""A seeded generator with ReaSCAN's distributions and splits."""

import itertools
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Annotated, Any, NamedTuple

import numpy as np

from registry import ConfigError, Natural, Range, Sense, register, suggest
from zoo.worlds.gscan._cache import cached
from zoo.worlds.gscan._grammar import make_up
from zoo.worlds.gscan.dataset import (
    _REASCAN_LABELS,
    COLOR,
    SHAPE,
    Dataset,
    DataSource,
    Phrase,
    Split,
    distinct,
)
from zoo.worlds.gscan.rules import VERBS
from zoo.worlds.gscan.simulator import solve
from zoo.worlds.reascan import _commands as said
from zoo.worlds.reascan import _scenes
from zoo.worlds.reascan._commands import COLOR_WORD, PARENT, RELATION, SIZE_WORD
from zoo.worlds.reascan._meaning import only_referent

_ADVERBS = ("", "while zigzagging", "while spinning", "cautiously", "hesitantly")
_POOL = (2025, 3375)  # The commands with one clause and with two. All 675 with none are there.
_B1_EXAMPLES, _C1_COMMANDS, _C2_EXAMPLES = 10_000, 4_000, 8_000
_TEST, _DEV = 0.01, 0.052
_REVISION = 1  # Part of the cache key. Raise it whenever a seed would give other examples.
_SQUARE, _CYLINDER = said.SHAPES.index("square"), said.SHAPES.index("cylinder")
_RED, _YELLOW = said.COLORS.index("red"), said.COLORS.index("yellow")


class _Sampled(NamedTuple):
    """Examples of one pattern. The objects that a command mentions come first."""

    commands: np.ndarray  # [examples, phrases, 5]
    styles: np.ndarray  # [examples]: the verb's number times five, plus the adverb's
    scenes: np.ndarray
    notes: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "_Sampled":
        return _Sampled(*(field[rows] for field in self))


@register("data", "reascan")
@dataclass(frozen=True)
class Reascan(DataSource):
    """ReaSCAN examples from our own generator. The defaults are those of the release.

    Args:
        seed: Seeds the examples. None takes the run's seed.
        worlds: The most scenes for each command of the pool that training, A1 to A3 and B2 are drawn from.
        scale: The share of the release's relational commands to draw, and of its sizes for B1, C1 and C2.
        shortcut: Whether an anchor takes the first free cell of its row or column, as in the release. Most then
            lie along two walls, which a model can exploit.
        relations: Any of the release's six, `next to`, and `north of` or its seven kin, which mean an adjacent cell.
        made_up_words: Whether every word gets a made-up spelling.
    """

    run_seed: int = 0
    _: KW_ONLY
    seed: Natural | None = None
    worlds: Annotated[int, Range(1, 1000)] = 180
    scale: Annotated[float, Range(0.001, 2)] = 1.0
    shortcut: bool = True
    relations: Annotated[Sequence[str], Sense("names")] = said.STANDARD
    made_up_words: bool = False

    trusted = True

    def split_names(self) -> Sequence[str]:
        return ["train", "dev", *_REASCAN_LABELS]

    def load(self) -> Dataset:
        settings = replace(self, run_seed=0, seed=self._seed, relations=tuple(self.relations))
        return cached(repr((_REVISION, settings)), self.generate)

    @property
    def _seed(self) -> int:
        return self.run_seed if self.seed is None else self.seed

    def generate(self) -> Dataset:
        """Generate afresh, without the cache."""
        if unknown := [name for name in self.relations if name not in said.RELATIONS]:
            raise ConfigError(
                f"data.reascan has no relation {unknown[0]!r}{suggest(unknown[0], said.RELATIONS)}"
            )
        if not self.relations or len(set(self.relations)) < len(self.relations):
            raise ConfigError("data.reascan.relations must name at least one relation, and each only once")
        rng = np.random.default_rng(self._seed)
        words_rng = rng.spawn(1)[0]  # A stream of its own, so that made-up words change nothing else.
        simple, styles = self._commands(0, 45, rng), np.arange(len(VERBS) * len(_ADVERBS))
        pool = [
            self._sample(simple.repeat(len(styles), 0), self.worlds, 500, rng, np.tile(styles, len(simple)))
        ]
        for clauses, count in enumerate(_POOL, 1):
            pool.append(self._sample(self._commands(clauses, count * self.scale, rng), self.worlds, 500, rng))
        parts: dict[str, list[_Sampled]] = {name: [] for name in self.split_names()}
        for examples in pool:
            for name, rows in _assign(examples, rng).items():
                parts[name].append(examples.take(rows))
        parts["b1"] = [self._new_combinations(parts["train"], rng)]
        parts["c1"] = [self._three_clauses(rng)]
        parts["c2"] = [self._nested(parts["train"][2], rng)]
        return self._dataset(parts, words_rng)

    def _commands(self, clauses: int, count: float, rng: np.random.Generator) -> np.ndarray:
        relations = sorted(map(said.RELATIONS.index, self.relations))
        return said.draw_commands(clauses, round(count), relations, rng)

    def _sample(
        self, commands: np.ndarray, worlds: int, tries: int, rng: np.random.Generator, styles: Any = None
    ) -> _Sampled:
        """Each command keeps one verb and one adverb for all of its scenes."""
        if styles is None:
            styles = rng.integers(len(VERBS) * len(_ADVERBS), size=len(commands))
        scenes, notes = _scenes.sample(commands, worlds, tries, self.shortcut, rng.integers(2**63))
        which = notes[:, _scenes.COMMAND]
        return _Sampled(commands[which], styles[which], scenes, notes)

    def _new_combinations(self, train: Sequence[_Sampled], rng: np.random.Generator) -> _Sampled:
        """B1: phrases and sets of relations that training has, in sets of three phrases that it lacks."""

        def sets(commands: np.ndarray) -> list[tuple[frozenset[Any], frozenset[Any]]]:
            return [
                (frozenset(tuple(p[:PARENT]) for p in command), frozenset(p[RELATION] for p in command[1:]))
                for command in commands.tolist()
            ]

        known = [pair for part in train for pair in sets(_distinct_commands(part))]
        phrase_sets, relation_sets = ({pair[side] for pair in known} for side in (0, 1))
        phrases, wanted = set().union(*phrase_sets), round(_B1_EXAMPLES * self.scale)
        commands = self._commands(2, wanted, rng)
        new = [p <= phrases and p not in phrase_sets and r in relation_sets for p, r in sets(commands)]
        return self._sample(commands[np.array(new, bool)], 3, 200, rng).take(slice(wanted))

    def _three_clauses(self, rng: np.random.Generator) -> _Sampled:
        """C1: those examples in which every clause is needed."""
        examples = self._sample(self._commands(3, _C1_COMMANDS * self.scale, rng), 3, 500, rng)
        count = len(examples.scenes)
        needed, each, first = np.ones(count, bool), np.arange(count), np.zeros(count, np.int64)
        for clause in (1, 2, 3):
            rest = np.delete(examples.commands, clause, axis=1).astype(np.int64)
            needed &= ~only_referent(rest, np.full(count, 3), each, examples.scenes, first, False)
        return examples.take(needed)

    def _nested(self, train: _Sampled, rng: np.random.Generator) -> _Sampled:
        """C2: training commands about a row and a column, whose second clause now belongs to the first anchor."""
        rows = np.flatnonzero((train.commands[:, 1:, RELATION] <= said.SAME_COLUMN).all(1))
        wanted = round(_C2_EXAMPLES * self.scale)
        chosen = train.take(rng.permutation(rows)[: wanted // 2])
        chosen.commands[:, 2, PARENT] = 1
        return self._sample(chosen.commands, 3, 200, rng, chosen.styles).take(slice(wanted))

    def _dataset(self, parts: dict[str, list[_Sampled]], rng: np.random.Generator) -> Dataset:
        table: dict[Phrase, int] = {}
        splits = [Split.join([_split(examples, table) for examples in pieces]) for pieces in parts.values()]
        phrases, header = tuple(table), _header(self.relations)
        if self.made_up_words:
            spelling = make_up(sorted({word for phrase in phrases for word in phrase.meaning}), rng)
            phrases = tuple(p._replace(command=tuple(map(spelling.__getitem__, p.meaning))) for p in phrases)
        origin = f"generated ReaSCAN (seed {self._seed})"
        dataset = Dataset(
            _scenes.SIDE, said.SHAPES, said.COLORS, phrases, (), {}, header=header, origin=origin
        )
        examples = Split.join(splits)
        answers = solve(dataset, examples)
        examples = replace(examples, sequence=answers.which)
        spans = itertools.pairwise(np.cumsum([0, *map(len, splits)]))
        named = {name: examples[start:stop] for name, (start, stop) in zip(parts, spans, strict=True)}
        return replace(dataset, sequences=tuple(answers.sequences), splits=named)


def _distinct_commands(examples: _Sampled) -> np.ndarray:
    return examples.commands[np.unique(examples.notes[:, _scenes.COMMAND], return_index=True)[1]]


def _assign(examples: _Sampled, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Each split's rows. A held-out phrase is tested only where a distractor differs in its held-out word."""
    size, color, noun, _, relation = np.moveaxis(examples.commands, -1, 0)
    changed = examples.notes[:, _scenes.CHANGED_PHRASE, None] == np.arange(noun.shape[1])

    def tested(phrases: np.ndarray, word: int) -> np.ndarray:
        return (phrases & changed).any(1) & (examples.notes[:, _scenes.CHANGED_WORD] == word)

    yellow_square, red_square = (noun == _SQUARE) & (color == _YELLOW), (noun == _SQUARE) & (color == _RED)
    small_cylinder = (noun == _CYLINDER) & (size == said.SMALL)
    mentioned = examples.scenes[:, : noun.shape[1]]
    means_red_square = ((mentioned[..., SHAPE] == _SQUARE) & (mentioned[..., COLOR] == _RED)).any(1)
    size_and_box = (relation == said.SAME_SIZE).any(1) & (relation == said.INSIDE).any(1)
    held_out = {
        "a1": tested(yellow_square, COLOR_WORD),
        "a2": np.where(red_square.any(1), tested(red_square, COLOR_WORD), means_red_square),
        "a3": tested(small_cylinder, SIZE_WORD),
        "b2": size_and_box,
    }
    removed = (yellow_square | small_cylinder).any(1) | means_red_square | size_and_box
    rest = rng.permutation(np.flatnonzero(~removed))
    test, dev, train = np.split(rest, [round(_TEST * len(rest)), round((_TEST + _DEV) * len(rest))])
    random = {"train": np.sort(train), "dev": np.sort(dev), "test": np.sort(test)}
    return random | {name: np.flatnonzero(fits) for name, fits in held_out.items()}


def _split(examples: _Sampled, table: dict[Phrase, int]) -> Split:
    """The examples without their answers. Their commands are added to the `table`."""
    notes = examples.notes
    _, case = distinct(notes[:, _scenes.COMMAND], notes[:, _scenes.UNIQUE])
    ids = []
    for row in np.unique(case, return_index=True)[1]:
        command, (verb, adverb) = examples.commands[row].tolist(), divmod(examples.styles[row], len(_ADVERBS))
        words = said.say(command, VERBS[verb], _ADVERBS[adverb], notes[row, _scenes.UNIQUE])
        form, referred = said.pattern([p[PARENT] for p in command]), " ".join(said.noun_phrase(command[0]))
        ids.append(
            table.setdefault(Phrase(words, words, form, VERBS[verb], _ADVERBS[adverb], referred), len(table))
        )
    agent = np.zeros((len(notes), 3), np.uint8)
    agent[:, 0], agent[:, 1] = np.divmod(notes[:, _scenes.AGENT_CELL], _scenes.SIDE)
    none = np.zeros(len(notes), np.int32)
    return Split(np.array(ids, np.int32)[case], none, agent, examples.scenes, none.astype(np.int16)).sorted()


def _header(relations: Sequence[str]) -> dict[str, Any]:
    return {
        "type_grammar": "ReaSCAN-Grammer",  # So spelt in the release.
        "min_object_size": 1,
        "max_object_size": _scenes.MAX_SIZE,
        "percentage_train": round(1 - _TEST - _DEV, 3),
        "intransitive_verbs": ["walk"],
        "transitive_verbs": ["push", "pull"],
        "adverbs": list(_ADVERBS[1:]),
        "nouns": ["circle", "cylinder", "square", "box"],
        "color_adjectives": ["red", "blue", "green", "yellow"],
        "size_adjectives": ["big", "small"],
        "relative_pronouns": ["that is"],
        "relation_clauses": list(relations),
    }
