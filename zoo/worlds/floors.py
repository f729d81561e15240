"""What an expert scores who moves perfectly and knows the verbs, but is deaf to other words."""

import functools
import random
from collections.abc import Sequence
from statistics import fmean

from zoo.worlds.episodes import EpisodeSpec
from zoo.worlds.goals import WORD_CLASSES, AnyGoal, advance

EVERYTHING = "instruction"
_EXACT_STEPS = 3  # With more to go, there are too many ways to try them all, so one is drawn.


def floors(episodes: Sequence[EpisodeSpec], receptacles: Sequence[Sequence[str]]) -> dict[str, float]:
    """By what is ignored: the whole instruction, or one class of words. `receptacles` are each episode's.

    A class has a floor only if these instructions use it, and it has more than one value to choose from.
    """
    goals = {episode.goal for episode in episodes}
    things = {thing for episode in episodes for thing in episode.things}
    values = {
        "shape": len({thing.shape for thing in things}),
        "color": len({thing.color for thing in things}),
        "receptacle": max(map(len, receptacles)),
    }
    used = [
        name
        for name in WORD_CLASSES
        if values.get(name, 2) > 1 and any(goal.ignoring(name).meaning != goal.meaning for goal in goals)
    ]
    found, rng = {}, random.Random(0)
    for name, classes in {EVERYTHING: WORD_CLASSES, **{name: [name] for name in used}}.items():
        heard = {goal: functools.reduce(lambda g, words: g.ignoring(words), classes, goal) for goal in goals}
        found[name] = fmean(
            _success(episode.goal, heard[episode.goal], episode, places, frozenset(), rng)
            for episode, places in zip(episodes, receptacles, strict=True)
        )
    return found


def _success(
    goal: AnyGoal,
    heard: AnyGoal,
    episode: EpisodeSpec,
    places: Sequence[str],
    used: frozenset[int],
    rng: random.Random,
) -> float:
    """The chance of meeting `goal` by random choices among those that `heard` allows.

    The expert can tell "it" from a new object, so it goes back to a `used` one only where the goal does.
    """
    numbers = range(len(episode.things))
    again = any(episode.fits(step, number) for step in goal.next_steps() for number in used)
    moves = {}
    for step in heard.next_steps():
        fitting = [number for number in numbers if episode.fits(step, number)]
        for number in [n for n in fitting if (n in used) == again] or fitting:
            for place in [step.receptacle] if step.receptacle or step.verb != "put" else places:
                moves[step.verb, number, place] = episode.event(step.verb, number, place)
    chances, choices = [], list(moves.items())
    if choices and len(goal.leaves()) > _EXACT_STEPS:
        choices = [rng.choice(choices)]
    for (_, number, _), event in choices:
        left, believed = advance(goal, event), heard.after(event)
        if isinstance(left, bool) or isinstance(believed, bool):
            chances.append(float(left is True))
        else:
            chances.append(_success(left, believed, episode, places, used | {number}, rng))
    return fmean(chances or [0.0])
