"""Rules that hold some of a grammar's instructions out of training."""

import itertools
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated

from registry import ConfigError, Kind, Range, Sense, register
from zoo.worlds.goals import MAX_STEPS, AnyGoal, Goal, Thing, in_order, named_pairs

MAX_WORDINGS = 1000  # Of one instruction.
Wording = Mapping[str, Sequence[str]]  # A word or a phrase, and others for it.
_HeldOut = Annotated[Sequence[str], Sense("held out")]


class SplitRule:
    """Built with no arguments. Says which instructions belong to one held-out split."""

    seen_as_distractors = False  # Whether training may show what the rule `hides`, though never as a target.

    def holds_out(self, goal: AnyGoal) -> bool:
        return False

    def hides(self, goal: AnyGoal, thing: Thing) -> bool:
        """Whether an object, in an episode of this goal, is what the rule holds out."""
        return False

    def added(self, trained: Sequence[AnyGoal]) -> Iterable[AnyGoal]:
        """Further instructions for the split, which the grammar does not have."""
        return ()

    def words(self) -> Iterable[str]:
        """The verbs, shapes and colors that it names, to be checked against the grammar's."""
        return ()


SplitFactory = Annotated[Callable[[], SplitRule], Kind("split")]


def shows(rule: SplitRule, goal: AnyGoal, things: Collection[Thing]) -> bool:
    """Whether an episode has what a rule holds out: as a possible target, or at all if the rule forbids that."""
    if not rule.seen_as_distractors and any(rule.hides(goal, thing) for thing in things):
        return True
    named = [(step, words) for step in goal.leaves() for words in (step.description, step.next_to) if words]
    return any(rule.hides(step, thing) for step, words in named for thing in filter(words.looks_like, things))


@register("split", "verb")
@dataclass(frozen=True, kw_only=True)
class VerbWithObjects(SplitRule):
    """A verb with objects that training asks for only with other verbs.

    Args:
        verb: The verb.
        shapes: The objects.
        seen_as_distractors: Whether training episodes of the verb may show those objects.
    """

    verb: str
    shapes: _HeldOut
    seen_as_distractors: bool = False

    def holds_out(self, goal: AnyGoal) -> bool:
        return any(step.verb == self.verb and step.shape in self.shapes for step in goal.leaves())

    def hides(self, goal: AnyGoal, thing: Thing) -> bool:
        if thing.shape not in self.shapes:
            return False
        others = [step for step in goal.leaves() if step.verb != self.verb]
        named = any(words and words.shape == thing.shape for step in others for words in (step, step.next_to))
        return not named and len(others) < len(goal.leaves())

    def words(self) -> Iterable[str]:
        return self.verb, *self.shapes


@register("split", "pair")
@dataclass(frozen=True, kw_only=True)
class AttributePair(SplitRule):
    """Colors with shapes that training never names together.

    Args:
        colors: The colors.
        shapes: The shapes. Each is held out with each of the colors.
        seen_as_distractors: Whether training may show those objects.
    """

    colors: _HeldOut
    shapes: _HeldOut
    seen_as_distractors: bool = False

    def holds_out(self, goal: AnyGoal) -> bool:
        return any(self.hides(goal, pair) for pair in named_pairs([goal]))

    def hides(self, goal: AnyGoal, thing: Thing) -> bool:
        return thing.shape in self.shapes and thing.color in self.colors

    def words(self) -> Iterable[str]:
        return *self.colors, *self.shapes


@register("split", "length")
@dataclass(frozen=True, kw_only=True)
class LongerSequence(SplitRule):
    """Instructions with more steps than any in training.

    Args:
        steps: Those with at least so many are held out.
    """

    steps: Annotated[int, Range(2, MAX_STEPS)] = 3

    def holds_out(self, goal: AnyGoal) -> bool:
        return len(goal.leaves()) >= self.steps


@register("split", "order")
@dataclass(frozen=True, kw_only=True)
class NewOrder(SplitRule):
    """Steps in an order that training never asks for, by "then" or by "after".

    Args:
        pairs: Each is what comes first and what comes later: a verb, a color, a shape, or several, as `'red hat'`.
    """

    pairs: Sequence[tuple[str, str]]

    def holds_out(self, goal: AnyGoal) -> bool:
        steps = itertools.product(in_order(goal), self.pairs)
        return any(_names(first, a) and _names(later, b) for (a, b), (first, later) in steps)

    def words(self) -> Iterable[str]:
        return [word for pair in self.pairs for words in pair for word in words.split()]


def _names(words: str, step: Goal) -> bool:
    parts = itertools.product(*(("", word) for word in (step.verb, step.color, step.shape)))
    return words in {" ".join(filter(None, part)) for part in parts}


@register("split", "paraphrase")
@dataclass(frozen=True, kw_only=True)
class Paraphrase(SplitRule):
    """The training instructions, in words that training never uses for them.

    Args:
        wording: Other words for each word or phrase, as in `{'lift': ['pick up'], 'mug': ['cup']}`.
    """

    wording: Wording

    def added(self, trained: Sequence[AnyGoal]) -> Iterable[AnyGoal]:
        return paraphrases(trained, self.wording)


def paraphrases(goals: Sequence[AnyGoal], wording: Wording) -> Iterator[AnyGoal]:
    """The goals in each other wording: with one or more of the words or phrases replaced by one of its others."""
    unused = set(wording)
    longest_first = map(re.escape, sorted(wording, key=len, reverse=True))
    pattern = re.compile(rf"(?<!\w)({'|'.join(longest_first)})(?!\w)")
    for goal in goals if wording else ():
        pieces = pattern.split(goal.text)
        unused -= set(found := list(dict.fromkeys(pieces[1::2])))
        choices = itertools.product(*([phrase, *wording[phrase]] for phrase in found))
        for number, choice in enumerate(itertools.islice(choices, 1, None), 1):
            if number > MAX_WORDINGS:
                raise ConfigError(f"{goal.text!r} has more than the limit of {MAX_WORDINGS:,} wordings")
            chosen = dict(zip(found, choice, strict=True))
            yield goal.worded("".join(chosen[piece] if n % 2 else piece for n, piece in enumerate(pieces)))
    if unused:
        raise ConfigError(f"no instruction has the words {min(unused)!r}, so they cannot be put another way")
