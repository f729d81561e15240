"""What a world's episodes add to a history, and whether a history has them."""

import random
from collections.abc import Iterable

import numpy as np

from zoo._vocabulary import plain, tokenize
from zoo.experiments.history import ADVICE, AUGMENTATION, EASY_STARTS, POINTING, RELABELLING, History
from zoo.worlds._wrappers import Wrapper
from zoo.worlds.base import Demonstration, Spaces, World
from zoo.worlds.goals import AnyGoal


def is_seen(history: History, text: str, goal: AnyGoal | None) -> bool:
    if goal is not None and not text:
        return goal.meaning in history.meanings
    return plain(text) in history.instructions


def history_of(world: World) -> History:
    """As far as a training world can tell before it is played."""
    history, goals = History(help={EASY_STARTS} if world.eases_starts else set()), world.goals()
    history.meanings.update(goal.meaning for goal in goals)
    _add_texts(history, [*(goal.text for goal in goals), *world.training_texts()], world.spaces)
    return history


def _add_texts(history: History, texts: Iterable[str], spaces: Spaces) -> None:
    for text in texts:
        history.instructions.add(plain(text))
        words = tokenize(text, spaces.words)
        history.words.update(word for word in words if spaces.as_text or word in spaces.words)


class Recorded(Wrapper):
    """A training world. It adds what it shows the agent, and the help that it gives, to a `history`."""

    def __init__(self, world: World, history: History) -> None:
        super().__init__(world, history=history, _texts=set(), _things=set())
        world.stages = history.stages

    def reset(self, rows: np.ndarray) -> None:
        self.world.reset(rows)
        self._note_texts(map(self.world.text_of, rows.tolist()))
        episode_specs = filter(None, map(self.world.episode_specs.__getitem__, rows.tolist()))
        if things := {thing for episode in episode_specs for thing in episode.things} - self._things:
            self._things.update(things)
            self.history.objects.update(thing.name for thing in things)

    def instructions(self, rows: np.ndarray) -> np.ndarray:
        if not self._texts.issuperset(self.world.texts):  # A mission may change within an episode.
            self._note_texts(filter(None, self.world.texts))
        return self.world.instructions(rows)

    def _note_texts(self, texts: Iterable[str]) -> None:
        if new := set(texts) - self._texts:
            self._texts.update(new)
            _add_texts(self.history, new, self.world.spaces)

    def recorded(self) -> History:
        """What has been added since the last call, for a learner in another process."""
        history, vars(self)["history"] = self.history, History(stages=self.history.stages)
        return history

    def advice(self, rows: np.ndarray) -> np.ndarray:
        self.history.help.add(ADVICE)
        return self.world.advice(rows)

    def demonstrated(
        self,
        texts: Iterable[str] = (),
        objects: Iterable[str] = (),
        meanings: Iterable[str] = (),
        gap: str = "",
    ) -> None:
        self._note_texts(texts)
        self.history.add(
            History(objects=set(objects), meanings=set(meanings), help={ADVICE}, gaps={gap} - {""})
        )

    def varied(self, episode: Demonstration, rng: random.Random) -> Demonstration:
        if (other := self.world.varied(episode, rng)) is not episode:
            self._note_texts([other.text])
            self.history.objects.update(other.objects)
            self.history.help.add(AUGMENTATION)
        return other

    def pointed(self, rows: np.ndarray) -> np.ndarray:
        self.history.help.add(POINTING)
        return self.world.pointed(rows)

    def relabelled(self, rows: np.ndarray) -> list[str | None]:
        self.history.help.add(RELABELLING)
        return self.world.relabelled(rows)
