"""The tasks of Hill et al.: instructions, their split, and what each episode holds, for any world."""

import itertools
import random
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Annotated, Any, Literal, get_args

import numpy as np

from registry import ConfigError, Kind, Range, Sense, register, suggest
from zoo._vocabulary import SEEN, plain
from zoo.worlds import things
from zoo.worlds.episodes import EpisodeSpec, draw_things, require_solvable
from zoo.worlds.goals import AnyGoal, Description, Goal, Join, Receptacle, Thing, Verb, named_pairs

__all__ = ["Goal", "Task", "Thing"]

SPLITS = ("train", "test")
MAX_DRAWS = 100_000  # After which a search for an episode of some kind gives up.
_REHEARSED = 300  # The goals of each split that are staged and solved as a task is built.
_SplitSeed = Annotated[int, Range(0, 2**32 - 1)] | None


def check_split_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][\w-]{0,59}", name) or name == "train" or name.endswith(SEEN):
        raise ConfigError(
            f"{name!r} cannot name a held-out split: use up to 60 letters, digits, _ and -, and neither "
            f"'train' nor the ending {SEEN!r}"
        )


class Task:
    """Built with no arguments. Holds each split's goals, and draws the things that go with a goal.

    `test` is a list of goals, or a dictionary of such lists by the names of held-out splits.
    Training draws a group of goals, then a goal within it, so that a small group is not swamped. An
    episode's things come from the shapes that its group names, as the paper's second footnote implies.
    A pair of a color and a shape that only `test` names never appears in training, unless `seen_as_distractors`.
    """

    objects = 2  # In an episode. A goal of several steps may need more.
    splits: Sequence[str] = SPLITS
    headline = "accuracy"  # The score that a learning curve follows: this, or one of the `measures`.
    receptacles: Sequence[str] = ()
    hidden: frozenset[Thing] = frozenset()  # What training may not show.
    progress: float | None = None  # The fraction of training that has passed. None in evaluation.
    # For a task that is made of others: those by name, the one to draw from alone, and what training leaves out.
    members: Mapping[str, "Task"] = MappingProxyType({})
    focus: str | None = None
    withheld: Collection[AnyGoal] = ()

    def __init__(
        self,
        shapes: Sequence[str],
        colors: Sequence[str],
        train: Iterable[Iterable[AnyGoal]],
        test: Iterable[AnyGoal] | Mapping[str, Iterable[AnyGoal]],
        seen_as_distractors: bool = False,
    ) -> None:
        self.shapes, self.colors = tuple(shapes), tuple(colors)
        tests = test if isinstance(test, Mapping) else {"test": test}
        self._groups = {"train": [goals for group in train if (goals := list(group))]}
        for name, goals_of_split in tests.items():
            check_split_name(name)
            self._groups[name] = [list(goals_of_split)]
        self.splits = tuple(self._groups)
        self._check_words()
        trained, held_out = self.goals("train"), [goal for name in tests for goal in self.goals(name)]
        if not seen_as_distractors:
            self.hidden = frozenset(named_pairs(held_out) - named_pairs(trained))
        if not self.receptacles:
            steps = (step for goal in trained + held_out for step in goal.leaves())
            self.receptacles = tuple(dict.fromkeys(step.receptacle for step in steps if step.receptacle))
        self._pools: dict[AnyGoal, Sequence[str]] = {}
        for group in itertools.chain(*self._groups.values()):
            named = list(dict.fromkeys(step.shape for goal in group for step in goal.leaves()))
            self._pools |= dict.fromkeys(group, named if len(named) > 1 and all(named) else self.shapes)
        self._all_things = [Thing(shape, color) for shape in self.shapes for color in self.colors]
        if type(self).things is Task.things:  # A subclass may not be ready to draw. Its world checks it.
            self._rehearse()

    def _check_words(self) -> None:
        for noun, names in (("shape", self.shapes), ("color", self.colors)):
            if repeated := [name for name in names if names.count(name) > 1]:
                raise ConfigError(f"the task lists the {noun} {repeated[0]!r} twice")
        if unknown := [color for color in self.colors if color not in things.RGB]:
            raise ConfigError(f"unknown color {unknown[0]!r}{suggest(unknown[0], things.RGB)}")
        for goal in (goal for groups in self._groups.values() for group in groups for goal in group):
            if isinstance(goal, Join):
                goal.check_size()
        if len(self.shapes) < 2 or not (
            self.colors and self.splits[1:] and all(map(self.goals, self.splits))
        ):
            raise ConfigError(
                "a task needs two shapes, a color, a held-out split and an instruction in each split"
            )
        homes: dict[object, str] = {}
        for split in self.splits:
            for goal in self.goals(split):
                if (home := homes.setdefault(plain(goal.text) or goal, split)) != split:
                    other = "a training one" if home == "train" else f"in {home}"
                    raise ConfigError(f"the held-out instruction {goal.text!r} is also {other}")
        for step in {step: None for split in self.splits for g in self.goals(split) for step in g.leaves()}:
            self._check_step(step)

    def _check_step(self, step: Goal) -> None:
        anchor = step.next_to or Description()
        if step.next_to and (anchor.next_to or step.verb == "collect" or not (anchor.shape or anchor.color)):
            raise ConfigError(
                f"{step.text!r} cannot be placed: next_to takes a shape or a color, once, and not for collecting"
            )
        known = [
            ("verb", step.verb or "?", get_args(Verb)),
            *(("shape", words.shape, self.shapes) for words in (step, anchor)),
            *(("color", words.color, self.colors) for words in (step, anchor)),
            ("receptacle", step.receptacle, get_args(Receptacle)),
        ]
        for noun, name, names in known:
            if name and name not in names:
                raise ConfigError(f"{step.text!r} has the unknown {noun} {name!r}{suggest(name, names)}")
        if step.verb == "put" and not step.receptacle:
            raise ConfigError(f"{step.text!r} names no receptacle; give its goal receptacle='bed' or 'tray'")
        if not (step.shape or step.color) and (step.negated or type(self).things is Task.things):
            raise ConfigError(f"{step.text!r} names no shape or color, so it tells no object from another")

    def _rehearse(self) -> None:
        rng = random.Random(0)
        for split in self.splits:
            goals = self.goals(split)
            for goal in rng.sample(goals, min(len(goals), _REHEARSED)):
                require_solvable(EpisodeSpec(goal, self.things(goal, split, rng)))

    def goals(self, split: str) -> list[AnyGoal]:
        return list(dict.fromkeys(itertools.chain(*self._groups.get(split, ()))))

    def draw(self, split: str, rng: random.Random) -> EpisodeSpec:
        goal = rng.choice(rng.choice(self._groups[split]))
        return EpisodeSpec(goal, self.things(goal, split, rng))

    def things(self, goal: Any, split: str, rng: random.Random) -> list[Thing]:
        """One thing for each description in the goal, and others that it does not name."""
        if isinstance(goal, Join) or goal.next_to:
            shown = [thing for thing in self._all_things if split != "train" or thing not in self.hidden]
            pool = self._pools[goal]
            return draw_things(goal, shown, shown, self.objects, rng, lambda thing: thing.shape in pool)
        found: list[Thing] = []
        for _ in range(MAX_DRAWS):
            if found:
                thing = Thing(rng.choice(self._pools[goal]), rng.choice(self.colors))
            else:
                thing = Thing(goal.shape or rng.choice(self.shapes), goal.color or rng.choice(self.colors))
            fits = not found or goal.accepts(thing) == goal.negated
            if fits and (split != "train" or thing not in self.hidden):
                found.append(thing)
            if len(found) == self.objects:
                return found
        raise ConfigError(f"the task has no object to show beside the one that {goal.text!r} names")

    def holds_out(self, episode: EpisodeSpec) -> bool:
        """Whether another task's training episode shows what this one holds out, beyond what is `hidden`."""
        return False

    def receptacles_in(self, episode: EpisodeSpec) -> Sequence[str]:
        return self.receptacles

    def measures(self, returns: np.ndarray) -> dict[str, float]:
        """Scores beyond accuracy. Unless they have a `chance`, the world measures it."""
        return {}


TaskFactory = Annotated[Callable[[], Task], Kind("task")]


def _simple(verb: Verb, shapes: Iterable[str]) -> list[Goal]:
    return [Goal.of(verb, shape) for shape in shapes]


def _split_again(
    trained: Sequence[str], held_out: Sequence[str], seed: int | None
) -> tuple[Sequence[str], Sequence[str]]:
    """The trained and the held-out names, drawn at random if there is a seed."""
    if seed is None:
        return trained, held_out
    names = [*trained, *held_out]
    drawn = set(random.Random(seed).sample(names, len(held_out)))
    return [name for name in names if name not in drawn], [name for name in names if name in drawn]


@register("task", "lift")
class Lift(Task):
    """Section 3.1: lift objects that were only ever found, or only ever lifted by their color.

    Args:
        by: What names an object in the lifting instructions of training.
        trained: The objects that training asks for with the task's verb.
        held_out: The objects that only the test asks for with it.
        colors: The colors that objects come in.
        split_seed: Draws again which objects are held out, from all of them and in the same number.
    """

    def __init__(
        self,
        *,
        by: Literal["shape", "color"] = "shape",
        trained: Sequence[str] = things.LIFT_TRAINED,
        held_out: Sequence[str] = things.LIFT_HELD_OUT,
        colors: Sequence[str] = things.COLORS,
        split_seed: _SplitSeed = None,
    ) -> None:
        shapes = (*trained, *held_out)
        trained, held_out = _split_again(trained, held_out, split_seed)
        train = [_simple("find", shapes), _simple("lift", trained)]
        if by == "color":
            if len(colors) < 2:
                raise ConfigError("lifting by color needs at least two colors")
            verbs: tuple[Verb, ...] = ("find", "lift")
            train[1:] = [[Goal.of(verb, color=color) for color in colors] for verb in verbs]
        super().__init__(shapes, colors, train, _simple("lift", held_out))


@register("task", "put")
class Put(Task):
    """Section 3.2: put objects that were only ever lifted on a bed or a tray.

    Args:
        trained: The objects that training asks for with the task's verb.
        held_out: The objects that only the test asks for with it.
        colors: The colors that objects come in.
        receptacles: What they can be put on.
        objects: The objects in an episode.
        split_seed: Draws again which objects are held out, from all of them and in the same number.
    """

    def __init__(
        self,
        *,
        trained: Sequence[str] = things.PUT_TRAINED,
        held_out: Sequence[str] = things.PUT_HELD_OUT,
        colors: Sequence[str] = things.COLORS,
        receptacles: Sequence[Receptacle] = ("bed", "tray"),
        objects: Annotated[int, Range(2, 6)] = 3,
        split_seed: _SplitSeed = None,
    ) -> None:
        def put(shapes: Sequence[str]) -> list[Goal]:
            pairs = itertools.product(shapes, self.receptacles)
            return [Goal.of("put", shape, receptacle=place) for shape, place in pairs]

        self.objects, self.receptacles = objects, tuple(dict.fromkeys(receptacles))
        shapes = (*trained, *held_out)
        trained, held_out = _split_again(trained, held_out, split_seed)
        super().__init__(shapes, colors, [_simple("lift", shapes), put(trained)], put(held_out))


@register("task", "put_few")
class PutFew(Put):
    """Section 4.2: lift ten objects and put three of them on the bed, then put the other seven."""

    def __init__(
        self,
        *,
        trained: Sequence[str] = things.FEW_TRAINED,
        held_out: Sequence[str] = things.FEW_HELD_OUT,
        colors: Sequence[str] = things.COLORS,
        objects: Annotated[int, Range(2, 6)] = 2,
        split_seed: _SplitSeed = None,
    ) -> None:
        super().__init__(
            trained=trained,
            held_out=held_out,
            colors=colors,
            receptacles=["bed"],
            objects=objects,
            split_seed=split_seed,
        )


@register("task", "negation")
class Negation(Task):
    """Section 4.1: `find a not x`, for eight objects whose names were never negated.

    Args:
        words: How many names training negates.
        positives: The plain instructions in training for each negated one. The paper states no ratio. At 1, a
            name says nothing about which object to go to until negation is learned too, and learning stalls.
        colors: The colors that objects come in.
        trained: Objects of which training negates the first `words`. None takes the paper's.
        held_out: The objects that only the test negates.
        split_seed: Draws again which objects are held out, from all of them and in the same number.
    """

    def __init__(
        self,
        *,
        words: Literal[6, 40, 100] = 6,
        positives: Annotated[int, Range(1, 100)] = 3,
        colors: Sequence[str] = things.COLORS,
        trained: Sequence[str] | None = None,
        held_out: Sequence[str] = things.NEVER_NEGATED,
        split_seed: _SplitSeed = None,
    ) -> None:
        def negated(shapes: Sequence[str]) -> list[Goal]:
            return [Goal.of("find", shape, negated=True) for shape in shapes]

        trained = (things.NEGATED[words] if trained is None else trained)[:words]
        if len(trained) < words:
            raise ConfigError(
                f"negation with {words} words needs as many trained objects, not {len(trained)}"
            )
        shapes = (*trained, *held_out)
        trained, held_out = _split_again(trained, held_out, split_seed)
        super().__init__(
            shapes,
            colors,
            [*[_simple("find", shapes)] * positives, negated(trained)],
            negated(held_out),
        )


class _Pairs(Task):
    """Goals name a color and a shape. The other thing shares one of the two, so both words are needed."""

    def _rivals(self, allowed: Sequence[Goal], goal: Goal) -> list[list[Thing]]:
        others = [Thing(other.shape, other.color) for other in allowed if other != goal]
        groups = [[t for t in others if t.shape == goal.shape], [t for t in others if t.color == goal.color]]
        if not any(groups):
            raise ConfigError(
                f"nothing in the task shares a color or a shape with the {goal.color} {goal.shape}"
            )
        return [group for group in groups if group]

    def _pair_up(self, train: Sequence[Goal], test: Sequence[Goal], test_rivals: Sequence[Goal]) -> None:
        self._others = {goal: self._rivals(train, goal) for goal in train}
        self._others |= {goal: self._rivals(test_rivals, goal) for goal in test}

    def things(self, goal: Goal, split: str, rng: random.Random) -> list[Thing]:
        return [Thing(goal.shape, goal.color), rng.choice(rng.choice(self._others[goal]))] * (
            self.objects // 2
        )


@register("task", "color_shape")
class ColorShape(_Pairs):
    """Section 4.2: reach an object whose color and shape were never seen together.

    Args:
        shapes: The shapes that training shows in every color.
        colors: The colors that training shows on every shape.
        held_out_shapes: Further shapes, which only the test pairs with the held-out colors.
        held_out_colors: Further colors, which only the test pairs with the held-out shapes.
        split_seed: Draws again which shapes and colors are held out, from all of them and in the same numbers.
    """

    def __init__(
        self,
        *,
        shapes: Annotated[Sequence[str], Sense("not held out")] = things.COMMON_SHAPES,
        colors: Annotated[Sequence[str], Sense("not held out")] = things.COMMON_COLORS,
        held_out_shapes: Sequence[str] = things.RARE_SHAPES,
        held_out_colors: Sequence[str] = things.RARE_COLORS,
        split_seed: _SplitSeed = None,
    ) -> None:
        _, rare_shapes = _split_again(shapes, held_out_shapes, split_seed)
        _, rare_colors = _split_again(colors, held_out_colors, split_seed)
        shapes, colors = (*shapes, *held_out_shapes), (*colors, *held_out_colors)
        goals = [
            Goal(f"find a {color} {shape}", "touch", shape, color) for shape in shapes for color in colors
        ]
        test = [goal for goal in goals if goal.shape in rare_shapes and goal.color in rare_colors]
        train = [goal for goal in goals if goal not in test]
        super().__init__(shapes, colors, [train], test)
        self._pair_up(train, test, goals)


@register("task", "collect")
class Collect(_Pairs):
    """Section 4.5: collect the four right objects of eight, with or without being told which they are.

    Args:
        language: Whether there is an instruction.
        shapes: The objects' shapes. Half of their pairs with the colors are held out.
        colors: The colors that objects come in.
    """

    objects = 8
    headline = "collected"

    def __init__(
        self,
        *,
        language: bool = True,
        shapes: Sequence[str] = things.COMMON_SHAPES[:4],
        colors: Sequence[str] = ("red", "green", "blue", "yellow"),
    ) -> None:
        train: list[Goal] = []
        test: list[Goal] = []
        for (row, shape), (column, color) in itertools.product(enumerate(shapes), enumerate(colors)):
            goal = Goal(f"{color} {shape}" if language else "", "collect", shape, color)
            (test if (row + column) % 2 else train).append(goal)
        super().__init__(shapes, colors, [train], test)
        self._pair_up(train, test, test)

    def measures(self, returns: np.ndarray) -> dict[str, float]:
        """`collected` is the paper's measure: the return over 4, in episodes whose first pick was right."""
        started = returns[returns > 0]
        return {"collected": float(started.mean() / 4) if len(started) else 0.0, "chance": 0.5}
