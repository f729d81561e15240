"""Scores any player on a world's fixed, seeded episodes, against what it was trained on."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from registry import suggest
from zoo._vocabulary import SEEN, tokenize
from zoo.errors import ZooError
from zoo.experiments._episodes import Episode
from zoo.experiments._instructions import is_seen
from zoo.experiments._scores import score, score_groups
from zoo.experiments.base import Metrics, Selection
from zoo.experiments.history import History
from zoo.worlds._solving import random_success
from zoo.worlds.base import World, WorldFactory
from zoo.worlds.goals import AnyGoal, named_pairs

Player = Callable[[World, int, str], Iterable[Episode]]  # Plays so many episodes of the split of that name.
_RANDOM_EPISODES = 200


class Played(NamedTuple):
    split: str
    episodes: list[Episode]
    measures: dict[str, float]
    replayed: float = 0.0


def is_held_out(split: str) -> bool:
    return split.rpartition("/")[2] != "train"


class Evaluator:
    """Each member of a mixture has splits of its own, such as `lift/test`.

    Where a split holds out instructions, any that are in the `history` leave it, and are scored as `NAME_seen`.
    """

    def __init__(
        self, world: WorldFactory, sample: World, history: Callable[[], History], episodes: int
    ) -> None:
        """`sample` is a training world of that factory."""
        self._world, self._history, self.episodes = world, history, episodes
        self.at_once, self.holds_out, self.spaces = sample.episodes_at_once, sample.holds_out, sample.spaces
        self.main_splits = list(sample.splits)
        self.splits = [*sample.splits, *(f"{name}/{s}" for name, own in sample.members.items() for s in own)]
        self.names = [*self.splits, *(split + SEEN for split in self.splits if is_held_out(split))]
        self._named_in_training = named_pairs(sample.goals())
        self._lists_goals = bool(sample.goals())
        self._replayed: dict[str, float] = {}

    def checked(self, splits: Sequence[str]) -> Sequence[str]:
        if unknown := [split for split in splits if split not in self.names]:
            raise ZooError(f"unknown split {unknown[0]!r}{suggest(unknown[0], self.splits)}")
        return splits

    def selected(self, selection: Selection) -> list[str]:
        """A held-out split stands for its unseen part and its seen part, where it has them."""
        if selection.data is not None:
            raise ZooError("--data is for runs on a data set; this run has a world")
        names = []
        for split in self.checked(selection.splits) or self.splits:
            goals: Sequence[AnyGoal] = ()
            if split in self.splits and is_held_out(split) and self.holds_out == "instructions":
                with contextlib.closing(self.whole(1, split)) as world:
                    goals = world.goals()
            names += sorted({self._place(split, goal.text, goal) for goal in goals}) or [split]
        return list(dict.fromkeys(names))

    def _place(self, split: str, text: str, goal: AnyGoal | None) -> str:
        """The name under which an instruction of this split is scored."""
        split = split.removesuffix(SEEN)
        leaves = (
            self.holds_out == "instructions" and is_held_out(split) and is_seen(self._history(), text, goal)
        )
        return split + SEEN * leaves

    def whole(self, count: int, split: str) -> World:
        member, _, split = split.removesuffix(SEEN).rpartition("/")
        world = self._world(count, split)
        if member:
            world.focus(member)
        return world

    def open(
        self, count: int, split: str, command: str | None = None, known_words_only: bool = False
    ) -> World:
        """A world that draws only the instructions which are scored under this name, or only the command."""
        world = self.whole(count, split)
        if command is not None:
            world.spaces.encode(command)  # Names any word that the agent does not know.
            world.ask(command)
        elif goals := world.goals():
            if not (kept := [goal for goal in goals if self._place(split, goal.text, goal) == split]):
                which = "none" if split.endswith(SEEN) else "all"
                raise ZooError(
                    f"{split} is empty: these weights were trained on {which} of the test instructions"
                )
            if known_words_only and not world.spaces.as_text:
                words = set(world.spaces.words)
                kept = [goal for goal in kept if words.issuperset(tokenize(goal.text, words))] or kept
            for goal in kept:
                world.spaces.encode(goal.text)
            world.restrict(kept)
        return world

    def play(self, selection: Selection, player: Player, *, qualified: bool = True) -> Iterator[Played]:
        """Unless `qualified`, what only a table needs is left out: the level of chance, and replayed episodes."""
        count = selection.episodes or self.episodes
        for split in self.selected(selection):
            with contextlib.closing(self.open(min(count, self.at_once), split)) as world:
                groups: dict[str, list[Episode]] = {}
                for episode in player(world, count, split):
                    groups.setdefault(self._place(split, episode.text, episode.goal), []).append(episode)
                for name, episodes in sorted(groups.items()):
                    measures = world.measures(np.array([episode.total for episode in episodes]))
                    if qualified and "chance" not in measures:
                        floors = world.floors().values() or [self.random_floor(split, count)]
                        measures["chance"] = max(floors)
                    yield Played(name, episodes, measures, self.replayed(split, world) if qualified else 0.0)

    def random_floor(self, split: str, episodes: int) -> float:
        with contextlib.closing(self.whole(min(episodes, _RANDOM_EPISODES), split)) as world:
            return random_success(world)

    def metrics(self, played: Iterable[Played], *, breakdown: bool = False, **qualifiers: Any) -> Metrics:
        history, metrics = self._history(), {}
        for split, episodes, measures, replayed in played:
            held_out, success = is_held_out(split), np.array([episode.success for episode in episodes])
            metrics[split] = score(
                success,
                np.array([is_seen(history, episode.text, episode.goal) for episode in episodes]),
                (word for episode in episodes for word in tokenize(episode.text, self.spaces.words)),
                history,
                holds_out=held_out and self.holds_out,
                shown_in_training=held_out and self.shown((e.goal for e in episodes if e.goal), history),
                replayed=replayed,
                **qualifiers,
            )
            metrics[split] |= measures | {"timed_out": float(np.mean([e.timed_out for e in episodes]))}
            if breakdown:
                texts = [episode.text.strip() or "none" for episode in episodes]
                groupings = {"first word": [text.split()[0] for text in texts], "instruction": texts}
                metrics[split]["by"] = {
                    name: score_groups(success, found) for name, found in groupings.items()
                }
        return metrics

    def shown(self, goals: Iterable[AnyGoal], history: History) -> list[str]:
        """The objects that training showed and never named in full, as these goals do."""
        names = {pair.name for pair in named_pairs(goals) - self._named_in_training} & history.objects
        if self._lists_goals:
            return sorted(names)
        return sorted(name for name in names if not any(name in text for text in history.instructions))

    def replayed(self, split: str, world: World) -> float:
        if split not in self._replayed:
            self._replayed[split] = world.replayed() if is_held_out(split) else 0.0
        return self._replayed[split]

    def rows(self, played: Iterable[Played]) -> list[dict[str, Any]]:
        """One for each episode."""
        return [
            {
                "split": split,
                "episode": number,
                "instruction": episode.text,
                "seen": is_seen(self._history(), episode.text, episode.goal),
                "success": episode.success,
                "return": episode.total,
                "timed_out": episode.timed_out,
                "actions": episode.actions,
            }
            for split, episodes, *_ in played
            for number, episode in enumerate(episodes)
        ]
