"""A task that is declared in gin: a grammar of instructions, and rules that split them."""

import functools
import itertools
import math
import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Annotated, Any, Literal

from registry import ConfigError, Range, Sense, register, suggest
from zoo._vocabulary import plain
from zoo.worlds.episodes import EpisodeSpec, draw_things
from zoo.worlds.goals import MAX_STEPS, AnyGoal, Description, Goal, JoinFactory, Receptacle, Then, Thing, Verb
from zoo.worlds.splits import SplitFactory, SplitRule, Wording, paraphrases, shows
from zoo.worlds.tasks import MAX_DRAWS, Task

MAX_INSTRUCTIONS = 100_000
_REHEARSALS = 20
_Form = Literal["shape", "color", "color shape", "not shape", "not color", "shape next to shape"]


@register("task", "grammar")
class GrammarTask(Task):
    """Every instruction that some verbs, descriptions and joins make, less those that its splits hold out.

    An instruction that two rules hold out is in neither split, so that each split tests one thing. Nor is one that
    needs another split's object. Training draws equally often from each verb alone, and from each join at each length.

    Args:
        shapes: The objects' shapes.
        colors: Their colors.
        splits: Each held-out split's name and rule.
        verbs: What can be asked.
        receptacles: What an object can be put on.
        descriptions: The ways to name an object. All steps of an instruction name theirs in the same way.
        steps: The most steps in an instruction. They name different objects, but for "lift it, then put it".
        joins: What joins the steps. An instruction has one kind.
        paraphrases: Further wordings for training, as in `{'lift': ['pick up']}`.
        objects: The objects in an episode, unless its instruction needs more.
    """

    def __init__(
        self,
        *,
        shapes: Annotated[Sequence[str], Sense("all of a grammar's")],
        colors: Sequence[str] = ("red", "green", "blue", "yellow"),
        splits: Mapping[str, SplitFactory],
        verbs: Sequence[Verb] = ("lift",),
        receptacles: Sequence[Receptacle] = ("bed",),
        descriptions: Sequence[_Form] = ("shape",),
        steps: Annotated[int, Range(1, MAX_STEPS)] = 1,
        joins: Sequence[JoinFactory] = (Then,),
        paraphrases: Wording | None = None,
        objects: Annotated[int, Range(2, 12)] = 3,
    ) -> None:
        self.objects, self._rules = objects, {name: rule() for name, rule in splits.items()}
        known = [*verbs, *shapes, *colors, *" ".join(shapes).split()]
        for name, rule in self._rules.items():
            if unknown := [word for word in rule.words() if word not in known]:
                raise ConfigError(f"the split {name} names {unknown[0]!r}{suggest(unknown[0], known)}")
        actions = [(verb, place) for verb in verbs for place in (receptacles if verb == "put" else [""])]
        forms = [_descriptions(form, shapes, colors) for form in dict.fromkeys(descriptions)]
        _require_few(forms, len(actions), steps, len(joins))
        goals = [goal for described in forms for goal in _goals(actions, described, steps, joins)]
        self._all_things = [Thing(shape, color) for shape in shapes for color in colors]
        self._pools_of: dict[tuple[AnyGoal, str], tuple[list[Thing], list[Thing]]] = {}
        trained, tests = self._divided(goals, paraphrases or {})
        groups: dict[object, list[AnyGoal]] = defaultdict(list)
        for goal in trained:
            groups[goal.verb if isinstance(goal, Goal) else (type(goal), len(goal.leaves()))].append(goal)
        super().__init__(shapes, colors, groups.values(), tests, seen_as_distractors=True)
        self._rehearse()
        self.hidden = frozenset(
            thing
            for thing in self._all_things
            for rule in self._rules.values()
            if not rule.seen_as_distractors and all(rule.hides(goal, thing) for goal in trained)
        )

    def _divided(
        self, goals: list[AnyGoal], wording: Wording
    ) -> tuple[list[AnyGoal], dict[str, list[AnyGoal]]]:
        trained: list[AnyGoal] = []
        tests: dict[str, list[AnyGoal]] = {name: [] for name in self._rules}
        for goal in goals:
            homes = [name for name, rule in self._rules.items() if rule.holds_out(goal)] or ["train"]
            if len(homes) == 1 and self._can_avoid_held_out_objects(goal, homes[0]):
                tests.get(homes[0], trained).append(goal)
        if not trained:
            raise ConfigError("the grammar's splits leave no instruction for training")
        worded = trained + _limited(paraphrases(trained, wording))
        for name, rule in self._rules.items():
            tests[name] += _limited(rule.added(trained))
            if not tests[name]:
                raise ConfigError(
                    f"the split {name} is empty: its rule fits none of the grammar's instructions, or only those "
                    "that another rule fits too"
                )
        meanings: dict[str, str] = {}
        for goal in itertools.chain(worded, *tests.values()):
            if meanings.setdefault(plain(goal.text), goal.meaning) != goal.meaning:
                raise ConfigError(f"{goal.text!r} would mean two different things")
        return worded, tests

    def _pool(self, goal: AnyGoal, split: str) -> tuple[list[Thing], list[Thing]]:
        """What may be a target, and what may be shown. Only its own split is free of a rule."""
        if (goal, split) not in self._pools_of:
            targets = others = self._all_things
            for name, rule in self._rules.items():
                if name != split and (
                    hidden := set(filter(functools.partial(rule.hides, goal), self._all_things))
                ):
                    targets = [thing for thing in targets if thing not in hidden]
                    others = others if rule.seen_as_distractors else [t for t in others if t not in hidden]
            self._pools_of[goal, split] = targets, others
        return self._pools_of[goal, split]

    def holds_out(self, episode: EpisodeSpec) -> bool:
        goal, things = episode.goal, [thing for thing in episode.things if thing not in self.hidden]
        return any(shows(rule, goal, things) for rule in self._rules.values())

    def _can_avoid_held_out_objects(self, goal: AnyGoal, split: str) -> bool:
        if len(self._pool(goal, split)[0]) == len(self._all_things):
            return True
        try:
            return bool(self._draw(goal, split, random.Random(0), _REHEARSALS))
        except ConfigError:
            return False

    def things(self, goal: Any, split: str, rng: random.Random) -> list[Thing]:
        return self._draw(goal, split, rng, MAX_DRAWS)

    def _draw(self, goal: AnyGoal, split: str, rng: random.Random, attempts: int) -> list[Thing]:
        """Where it can, a split's distractors are held out too, so that being new does not mark the target.

        An object that is there for one step may fit another, so a draw in which that is held out is made again.
        """
        held_out = functools.partial(self._rules.get(split, SplitRule()).hides, goal)
        rules = [rule for name, rule in self._rules.items() if name != split]
        for _ in range(attempts):
            things = draw_things(goal, *self._pool(goal, split), self.objects, rng, held_out)
            fitting = [
                (s, thing) for s in goal.leaves() for thing in things if s.description.looks_like(thing)
            ]
            if not any(rule.hides(step, thing) for rule in rules for step, thing in fitting):
                return things
        raise ConfigError(f"{goal.text!r} cannot be staged without an object that another split holds out")


def _descriptions(form: str, shapes: Sequence[str], colors: Sequence[str]) -> list[Description]:
    if form == "shape next to shape":
        return [Description(a, next_to=Description(b)) for a, b in itertools.permutations(shapes, 2)]
    named = itertools.product(shapes if "shape" in form else [""], colors if "color" in form else [""])
    return [Description(shape, color, form.startswith("not")) for shape, color in named]


def _goals(
    actions: Sequence[tuple[Verb, str]],
    described: Sequence[Description],
    steps: int,
    joins: Sequence[JoinFactory],
) -> Iterator[AnyGoal]:
    single = [
        Goal.of(verb, words.shape, words.color, words.negated, place, words.next_to)
        for verb, place in actions
        for words in described
    ]
    yield from single
    for join in joins:
        sequences: list[tuple[Goal, ...]] = [(step,) for step in single]
        has_it = bool(single) and type(join(single[0], single[0])) is Then
        for _ in range(steps - 1):
            sequences = [
                (*done, step) for done in sequences for step in single if _may_follow(done, step, has_it)
            ]
            yield from itertools.starmap(join, sequences)


def _may_follow(done: Sequence[Goal], step: Goal, has_it: bool) -> bool:
    if has_it and (done[-1].verb, step.verb) == ("lift", "put") and done[-1].description == step.description:
        return True
    return all(earlier.description != step.description for earlier in done)


def _require_few(forms: Sequence[Sequence[Description]], actions: int, steps: int, joins: int) -> None:
    count = sum(
        math.perm(len(described), length) * actions**length * (joins if length > 1 else 1)
        for described in forms
        for length in range(1, steps + 1)
    )
    if count > MAX_INSTRUCTIONS:
        raise ConfigError(f"the grammar has {count:,} instructions, over the limit of {MAX_INSTRUCTIONS:,}")


def _limited(goals: Iterable[AnyGoal]) -> list[AnyGoal]:
    if len(found := list(itertools.islice(goals, MAX_INSTRUCTIONS + 1))) > MAX_INSTRUCTIONS:
        raise ConfigError(f"the paraphrases pass the limit of {MAX_INSTRUCTIONS:,} instructions")
    return found
