"""BabyAI's language, read as goals so that split rules apply to it."""

import functools
import re
from collections.abc import Collection, Mapping

from zoo.errors import DataError
from zoo.worlds.goals import After, And, AnyGoal, Description, Goal, Then, Thing
from zoo.worlds.splits import SplitRule, shows

VERBS = ("go to", "pick up", "open", "put")
# In the order of Minigrid's symbols, where the first shape is 4.
SHAPES, FIRST_SHAPE = ("door", "key", "ball", "box"), 4
COLORS = ("red", "green", "blue", "purple", "yellow", "grey")
# The half of the room that each names, as a direction from the first pose: ahead is real, and left imaginary.
PLACES = {"in front of you": 1, "behind you": -1, "on your left": 1j, "on your right": -1j}
_OTHERS = ("a", "the", "object", "next to", "then", "after you", "and")
WORDS = tuple(sorted(set(" ".join([*VERBS, *SHAPES, *COLORS, *PLACES, *_OTHERS]).split())))
MAX_WORDS = 72  # Four steps that each put one object next to another.

_OBJECT = rf"(?:a|the) (?:({'|'.join(COLORS)}) )?(?:({'|'.join(SHAPES)})|object)(?: (?:{'|'.join(PLACES)}))?"
_STEP = re.compile(rf"({'|'.join(VERBS)}) {_OBJECT}( next to {_OBJECT})?")


@functools.lru_cache(10_000)
def goal_of(mission: str) -> AnyGoal:
    """Where an object is said to be is left out of its description."""
    for words, join in ((", then ", Then), (" after you ", After), (" and ", And)):
        if words in mission:
            return join(*map(goal_of, mission.split(words))).worded(mission)
    if (step := _STEP.fullmatch(mission)) is None:
        raise DataError(f"{mission!r} is not in BabyAI's language")
    verb, color, shape, beside, other_color, other_shape = step.groups("")
    next_to = Description(other_shape, other_color) if beside else None
    return Goal(mission, verb, shape, color, next_to=next_to)  # type: ignore[arg-type]


def belongs(goal: AnyGoal, things: Collection[Thing], split: str, rules: Mapping[str, SplitRule]) -> bool:
    """Whether an episode is in a split. It must be free of all that the other splits hold out."""
    if any(rule.holds_out(goal) != (name == split) for name, rule in rules.items()):
        return False
    return not any(shows(rule, goal, things) for name, rule in rules.items() if name != split)
