"""Goals: small trees whose nodes say themselves, check themselves and advise an expert.

A `Goal` is one step, a verb over a description. A `Join` makes one goal of several. Worlds report `Event`s, and
know no kind of join.
"""

import copy
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple, Self

from registry import ConfigError, Kind, register

MAX_STEPS = 16
MAX_DEPTH = 8
Verb = Literal["touch", "find", "lift", "put", "collect"]
Receptacle = Literal["bed", "tray"]
WORD_CLASSES = ("shape", "color", "not", "next to", "receptacle", "order")


class Thing(NamedTuple):
    """An object, by its shape and color."""

    shape: str
    color: str

    @property
    def name(self) -> str:
        return f"{self.color} {self.shape}"


class Description(NamedTuple):
    """Words that pick objects out. An empty `shape` or `color` means any, and `negated` applies to those two."""

    shape: str = ""
    color: str = ""
    negated: bool = False
    next_to: "Description | None" = None

    def looks_like(self, thing: Thing) -> bool:
        return (self.shape in ("", thing.shape) and self.color in ("", thing.color)) != self.negated

    def say(self) -> str:
        words = filter(None, ("a", "not" * self.negated, self.color, self.shape or "object"))
        return " ".join(words) + (f" next to {self.next_to.say()}" if self.next_to else "")


class Event(NamedTuple):
    """What the agent has just done to an object."""

    verb: str
    thing: Thing
    neighbour: Thing | None = None  # What it was next to at the start.
    receptacle: str = ""  # What it was put on.
    others: Sequence[Thing] = ()  # In collecting, the objects that are left.


class Goal(NamedTuple):
    """An instruction of one step, and its meaning. An empty `shape` or `color` means any."""

    text: str
    verb: Verb
    shape: str = ""
    color: str = ""
    negated: bool = False
    receptacle: str = ""
    next_to: Description | None = None

    @classmethod
    def of(cls, verb: Verb, *description: Any, **named: Any) -> "Goal":
        """A goal that writes its own text, as `Goal.of("lift", "hat", "red")` does: "lift a red hat"."""
        goal = cls("", verb, *description, **named)
        return goal.worded(goal.say())

    @property
    def description(self) -> Description:
        return Description(self.shape, self.color, self.negated, self.next_to)

    @property
    def meaning(self) -> str:
        """The same for all wordings."""
        return " ".join(map(str, self[1:-1])) + (f" {self.next_to.say()}" if self.next_to else "")

    def say(self, noun: str | None = None) -> str:
        place = f" on the {self.receptacle}" if self.receptacle else ""
        return f"{self.verb} {noun or self.description.say()}{place}"

    def worded(self, text: str) -> "Goal":
        return self._replace(text=text)

    def accepts(self, thing: Thing, neighbour: Thing | None = None) -> bool:
        if self.next_to and not (neighbour and self.next_to.looks_like(neighbour)):
            return False
        return (self.shape in ("", thing.shape) and self.color in ("", thing.color)) != self.negated

    def leaves(self) -> Sequence["Goal"]:
        return (self,)

    def next_steps(self) -> Sequence["Goal"]:
        return (self,)

    def after(self, event: Event) -> "Left":
        if event.verb != self.verb or not self.accepts(event.thing, event.neighbour):
            return False
        if self.verb == "collect" and any(map(self.accepts, event.others)):
            return self
        return self.verb != "put" or self.receptacle in ("", event.receptacle)

    def ignoring(self, word_class: str) -> "Goal":
        blanks: dict[str, dict[str, Any]] = {
            "shape": {"shape": ""},
            "color": {"color": ""},
            "not": {"negated": False},
            "next to": {"next_to": None},
            "receptacle": {"receptacle": ""},
        }
        heard = self._replace(**blanks.get(word_class, {}))
        return heard if heard.shape or heard.color else heard._replace(negated=False)


class Join:
    """Built from `(*parts)`, which are goals or joins. A new kind of goal defines `say`, `next_steps` and `after`."""

    tightness = 0  # In words, a join can hold only tighter ones, and those of its own kind.

    def __init__(self, *parts: "AnyGoal") -> None:
        if not parts or not all(isinstance(part, Goal | Join) for part in parts):
            raise ConfigError(f"{type(self).__name__} joins goals, and got {parts!r}")
        self.parts = parts
        self._leaves = tuple(leaf for part in parts for leaf in part.leaves())
        self._depth: int = 1 + max(part._depth if isinstance(part, Join) else 0 for part in parts)

    def say(self, texts: list[str]) -> str:
        """The instruction, from those of the parts."""
        raise NotImplementedError

    def next_steps(self) -> Sequence[Goal]:
        """The steps that could be done now. The expert is advised to do one of them."""
        raise NotImplementedError

    def after(self, event: Event) -> "Left":
        """The goal that is left after an event: True if nothing is, and False if the event was wrong."""
        raise NotImplementedError

    @cached_property
    def text(self) -> str:
        texts = [part.text for part in self.parts]
        for part in self.parts:
            if isinstance(part, Join) and part.tightness <= self.tightness and type(part) is not type(self):
                raise ConfigError(
                    f"{self.say(texts)!r} could be read in two ways; give it your own words with .worded(text)"
                )
        if not all(texts):
            raise ConfigError(f"{self.meaning} has a step without words; make that step with Goal.of")
        return self.say(texts)

    @property
    def meaning(self) -> str:
        return f"{type(self).__name__}({', '.join(part.meaning for part in self.parts)})"

    def worded(self, text: str) -> Self:
        """The same goal in other words."""
        other = copy.copy(self)
        other.text = text
        return other

    def leaves(self) -> Sequence[Goal]:
        return self._leaves

    def ignoring(self, word_class: str) -> "Join":
        """The goal as it seems to someone who is deaf to one of the `WORD_CLASSES`."""
        return type(self)(*(part.ignoring(word_class) for part in self.parts))

    def check_size(self) -> None:
        if len(self._leaves) > MAX_STEPS or self._depth > MAX_DEPTH:
            raise ConfigError(f"a goal passes the limit of {MAX_STEPS} steps, in joins {MAX_DEPTH} deep")

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and (self.text, self.parts) == (other.text, other.parts)

    def __hash__(self) -> int:
        return hash(self.text)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(repr, self.parts))})"


AnyGoal = Goal | Join
Left = AnyGoal | bool
JoinFactory = Annotated[Callable[..., Join], Kind("join")]


def advance(goal: AnyGoal, event: Event) -> Left:
    """What is left after an event. To lift an object on the way to putting it is no mistake, and no progress."""
    verbs = [step.verb for step in goal.next_steps() if step.accepts(event.thing, event.neighbour)]
    return goal if verbs and event.verb not in verbs else goal.after(event)


def _kind_of(goal: AnyGoal) -> str:
    """What goals share that are about as hard as each other, such as `find negated shape`."""
    return ", ".join(
        " ".join(
            [step.verb, *(name for name in ("negated", "color", "shape", "next_to") if getattr(step, name))]
        )
        for step in goal.leaves()
    )


def _joined(join: type[Join], parts: Sequence[Left]) -> Left:
    """A join of the parts that are not done yet."""
    left = [part for part in parts if not isinstance(part, bool)]
    return join(*left) if len(left) > 1 else left[0] if left else True


@register("join", "then")
class Then(Join):
    """The parts in order: "lift a hat, then put it on the bed"."""

    @property
    def ordered(self) -> Sequence[AnyGoal]:
        return self.parts

    @property
    def meaning(self) -> str:
        return f"Then({', '.join(part.meaning for part in self.ordered)})"

    def say(self, texts: list[str]) -> str:
        for number, (before, part) in enumerate(itertools.pairwise(self.parts), 1):
            own_words = isinstance(before, Goal) and isinstance(part, Goal) and part.text == part.say()
            if own_words and part.description == before.description:  # type: ignore[union-attr]
                texts[number] = part.say("it")  # type: ignore[arg-type]
        return ", then ".join(texts)

    def next_steps(self) -> Sequence[Goal]:
        return self.ordered[0].next_steps()

    def after(self, event: Event) -> Left:
        first, *later = self.ordered
        left = first.after(event)
        return left is not False and _joined(Then, [left, *later])

    def ignoring(self, word_class: str) -> Join:
        heard = super().ignoring(word_class)
        return And(*heard.parts) if word_class == "order" else heard


@register("join", "after")
class After(Then):
    """The parts from last to first: "lift a ball after you lift a hat"."""

    @property
    def ordered(self) -> Sequence[AnyGoal]:
        return self.parts[::-1]

    def say(self, texts: list[str]) -> str:
        return " after you ".join(texts)


class _Unordered(Join):
    tightness = 1

    @property
    def meaning(self) -> str:
        return f"{type(self).__name__}({', '.join(sorted(part.meaning for part in self.parts))})"

    def next_steps(self) -> Sequence[Goal]:
        return [step for part in self.parts for step in part.next_steps()]


@register("join", "either")
class Or(_Unordered):
    """Any one of the parts: "lift a hat or lift a ball"."""

    def say(self, texts: list[str]) -> str:
        return " or ".join(texts)

    def after(self, event: Event) -> Left:
        return _any_of([part.after(event) for part in self.parts])


@register("join", "both")
class And(_Unordered):
    """All of the parts, in any order: "lift a hat and lift a ball"."""

    def say(self, texts: list[str]) -> str:
        return " and ".join(texts)

    def after(self, event: Event) -> Left:
        """An event counts for one part. Where it could count for several, each of those ways stays open."""
        ways = []
        for number, part in enumerate(self.parts):
            if (left := part.after(event)) is not False:
                ways.append(_joined(And, [*self.parts[:number], left, *self.parts[number + 1 :]]))
        return _any_of(ways)


def _any_of(ways: Sequence[Left]) -> Left:
    if any(way is True for way in ways):
        return True
    distinct = {way.meaning: way for way in ways if not isinstance(way, bool)}
    return bool(distinct) and _joined(Or, list(distinct.values()))


def in_order(goal: AnyGoal) -> Iterator[tuple[Goal, Goal]]:
    """Each pair of steps of which the first must be done before the second."""
    if isinstance(goal, Then):
        for earlier, later in itertools.combinations(goal.ordered, 2):
            yield from itertools.product(earlier.leaves(), later.leaves())
    for part in goal.parts if isinstance(goal, Join) else ():
        yield from in_order(part)


def named_pairs(goals: Iterable[AnyGoal]) -> set[Thing]:
    """The objects that are named by both their color and their shape."""
    named = (words for goal in goals for step in goal.leaves() for words in (step, step.next_to) if words)
    return {Thing(words.shape, words.color) for words in named if words.shape and words.color}
