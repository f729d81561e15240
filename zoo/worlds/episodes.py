"""What an episode holds: the objects that go with a goal, in any world."""

import random
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from registry import ConfigError
from zoo.worlds.goals import AnyGoal, Description, Event, Goal, Thing

_Test = Callable[[Thing], bool]
_GUESSES = 12  # Random picks that are tried before a whole pool is searched.


class EpisodeSpec(NamedTuple):
    """One episode. The world places the things at random, so their order tells nothing."""

    goal: AnyGoal
    things: Sequence[Thing]

    @property
    def pairs(self) -> Sequence[tuple[int, int]]:
        """The things that start next to each other. If there are any, no others do."""
        relations = [(step.description, step.next_to) for step in self.goal.leaves() if step.next_to]
        return _pairs(relations, self.things) if relations else ()

    def neighbour(self, number: int) -> Thing | None:
        for pair in self.pairs:
            if number in pair:
                return self.things[sum(pair) - number]
        return None

    def fits(self, step: Goal, number: int) -> bool:
        return step.accepts(self.things[number], self.neighbour(number) if step.next_to else None)

    def asking(self, steps: Sequence[Goal], number: int) -> list[Goal]:
        """Those of the steps that a thing fits."""
        return [step for step in steps if self.fits(step, number)]

    def event(self, verb: str, number: int, receptacle: str = "", there: Iterable[int] = ()) -> Event:
        others = [self.things[other] for other in there if other != number] if verb == "collect" else ()
        return Event(verb, self.things[number], self.neighbour(number), receptacle, others)


def _pairs(
    relations: Sequence[tuple[Description, Description]], things: Sequence[Thing]
) -> list[tuple[int, int]]:
    """The first thing that looks right gets the neighbour that is named. Others that look right get another."""
    pairs: list[tuple[int, int]] = []
    free = list(range(len(things)))
    for right_neighbour in (True, False):
        for wanted, anchor in dict.fromkeys(relations):
            for first in [number for number in free if wanted.looks_like(things[number])]:
                seconds = [n for n in free if n != first and anchor.looks_like(things[n]) == right_neighbour]
                if first in free and seconds:
                    pairs.append((first, seconds[0]))
                    free = [number for number in free if number not in pairs[-1]]
                    break
    return pairs


def draw_things(
    goal: AnyGoal,
    targets: Sequence[Thing],
    others: Sequence[Thing],
    count: int,
    rng: random.Random,
    favoured: _Test = lambda thing: True,
) -> list[Thing]:
    """One of the `targets` for each description, and then `others`, until there are at least `count`.

    Distractors are made to need the instruction's every word, and to be as alike among themselves as they are
    to the target. Where that leaves a choice, they are `favoured` ones.
    """
    wanted = list(dict.fromkeys(step.description for step in goal.leaves()))
    found: list[Thing] = []

    def choose(pool: Sequence[Thing], required: _Test, *preferred: _Test) -> Thing:
        for thing in rng.choices(pool, k=_GUESSES) if pool else ():
            if required(thing) and all(test(thing) for test in preferred):
                return thing
        if not (fitting := list(filter(required, pool))):
            raise ConfigError(f"the task lacks the objects to stage {goal.text!r}, or to show beside them")
        for test in preferred:
            fitting = list(filter(test, fitting)) or fitting
        return rng.choice(fitting)

    def unnamed(thing: Thing, but: Description | None = None) -> bool:
        return not any(words.looks_like(thing) for words in wanted if words != but and not words.negated)

    def add(words: Description) -> None:
        found.append(target := choose(targets, words.looks_like, lambda thing: unnamed(thing, words)))
        if anchor := words.next_to:
            found.append(choose(others, anchor.looks_like, unnamed))
            found.extend([target, choose(others, lambda thing: not anchor.looks_like(thing), unnamed)])
        if words.negated and all(map(words.looks_like, found)):
            found.append(choose(others, lambda thing: not words.looks_like(thing)))

    for words in wanted:
        add(words)
    rival, shared = rng.choice(wanted), rng.choice(Thing._fields)

    def confusing(thing: Thing) -> bool:
        if rival.shape and rival.color:
            return getattr(thing, shared) == getattr(rival, shared) and thing not in found
        named = "shape" if rival.shape else "color"
        return all(getattr(thing, named) != getattr(other, named) for other in found)

    # Steps may name all there is.
    while len(found) < count and (len(found) < 2 or any(map(unnamed, others))):
        found.append(choose(others, unnamed, confusing, favoured))
    return found


def require_solvable(episode: EpisodeSpec) -> None:
    """Follow the goal's own advice to the end, with perfect moves."""
    left, there = episode.goal, list(range(len(episode.things)))
    for _ in range(4 * len(there) * len(left.leaves())):
        moves = [
            (step, number) for step in left.next_steps() for number in there if episode.fits(step, number)
        ]
        if not moves:
            break
        step, number = moves[0]
        if step.verb == "collect":
            there.remove(number)
        if isinstance(rest := left.after(episode.event(step.verb, number, step.receptacle, there)), bool):
            if rest:
                return
            break
        left = rest
    shown = ", ".join(thing.name for thing in episode.things) or "nothing"
    raise ConfigError(f"{episode.goal.text!r} cannot be solved in an episode that holds: {shown}")
