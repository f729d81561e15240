"""What the grid and the room share: they draw a task's episodes, and follow each goal to its end."""

import random
from collections.abc import Collection, Sequence
from typing import Literal

import numpy as np

from registry import ConfigError, suggest
from zoo._vocabulary import plain
from zoo.errors import ZooError
from zoo.worlds._solving import solved
from zoo.worlds.base import Endings, Outcome, Spaces, World, vocabulary_of
from zoo.worlds.episodes import EpisodeSpec, require_solvable
from zoo.worlds.floors import floors
from zoo.worlds.goals import AnyGoal, Goal, Join, Left, Thing, _kind_of
from zoo.worlds.starts import FullStarts, Starts, StartsFactory
from zoo.worlds.tasks import MAX_DRAWS, Task

_SAMPLED = 500  # The episodes that are drawn to check a task, or to measure its floors.
_Pointing = Literal["wanted", "named"]


class TaskWorld(World):
    """A world that stages a `Task`'s episodes."""

    has_expert = True
    holds_out = "instructions"

    def __init__(
        self,
        count: int,
        split: str,
        task: Task,
        size: tuple[int, int],
        actions: Sequence[str],
        atlas: np.ndarray | None = None,
        starts: StartsFactory = FullStarts,
    ) -> None:
        if split not in task.splits:
            raise ConfigError(f"unknown split {split!r}{suggest(split, task.splits)}")
        super().__init__(count, split)
        self.task, self.headline, self.splits = task, task.headline, task.splits
        self.members = {name: member.splits for name, member in task.members.items()}
        self._listed = {(goal, name) for name in task.splits for goal in task.goals(name)}
        self._goals = {goal: name for name in task.splits for goal in task.goals(name)}
        self.spaces = Spaces(*size, *vocabulary_of(goal.text for goal in self._goals), tuple(actions), atlas)
        self._encoded: dict[str, np.ndarray] = {}
        self._instructions = np.zeros((count, self.spaces.instruction_length), dtype=np.int64)
        self._things = {Thing(shape, color) for shape in task.shapes for color in task.colors}
        self._asked: AnyGoal | None = None
        self._only: set[AnyGoal] | None = None
        self._left: list[Left] = [False] * count  # Of each episode's goal.
        self._endings, self.eases_starts = Endings(count), not isinstance(starts(), FullStarts)
        self._starts, self._curricula = starts, dict[str, Starts]()
        self._eased: dict[int, tuple[str, float]] = {}  # The kind and level of each row's training episode.

    def stage(self, row: int, episode: EpisodeSpec, level: float) -> None:
        """Lay out one episode. Under level 1 it starts nearer to its end."""
        raise NotImplementedError

    def _level(self, row: int, goal: AnyGoal) -> float:
        """How hard an episode starts. Only a learner sets the progress, so evaluation has the full task."""
        if self.task.progress is None or not self.eases_starts:
            return 1.0
        if (kind := _kind_of(goal)) not in self._curricula:
            self._curricula[kind] = self._starts()
            self._curricula[kind].stage = self.stages.get(kind, 0)
        level = self._curricula[kind].level(self.task.progress, self.rng)
        self._eased[row] = kind, level
        return level

    def _waits(self, goal: AnyGoal) -> bool:
        """Whether a curriculum skips this episode, to leave time to the kinds of goal that are behind."""
        if (
            self.task.progress is None
            or not self._curricula
            or not (own := self._curricula.get(_kind_of(goal)))
        ):
            return False
        leads = any(other.stage < own.stage for other in self._curricula.values())
        return leads and own.waits(self.task.progress, self.rng)

    def _ended(self, rows: np.ndarray, outcome: Outcome) -> Outcome:
        """Every step's outcome passes through here, so that a curriculum learns how episodes end."""
        for index in np.flatnonzero(outcome.terminated | outcome.truncated) if self._eased else ():
            if eased := self._eased.pop(int(rows[index]), None):
                kind, level = eased
                self._curricula[kind].observe(level, bool(outcome.success[index]))
                self.stages[kind] = self._curricula[kind].stage
        return self._endings.hold(rows, outcome)

    def _next_steps(self, row: int) -> Sequence[Goal]:
        return () if isinstance(left := self._left[row], bool) else left.next_steps()

    def _negated(self, rows: np.ndarray) -> np.ndarray:
        return np.array([any(step.negated for step in self._next_steps(row)) for row in rows.tolist()], bool)

    def reset(self, rows: np.ndarray) -> None:
        self._endings.clear(rows)
        for row in rows.tolist():
            episode = self._draw(self.rng)
            while self._waits(episode.goal):
                episode = self._draw(self.rng)
            self._begin(row, episode)

    def _begin(self, row: int, episode: EpisodeSpec) -> None:
        if (text := episode.goal.text) not in self._encoded:
            self._encoded[text] = self.spaces.encode(text)
        self.texts[row], self.episode_specs[row], self._left[row] = text, episode, episode.goal
        self._instructions[row] = self._encoded[text]
        self.stage(row, episode, self._level(row, episode.goal))

    def _draw(self, rng: random.Random) -> EpisodeSpec:
        if (goal := self._asked) is not None:
            return EpisodeSpec(goal, self.task.things(goal, self._goals[goal], rng))
        for _ in range(MAX_DRAWS):
            self._require_fair(episode := self.task.draw(self.split, rng), self.split)
            if self._only is None or episode.goal in self._only:
                return episode
        never = min(goal.text for goal in self._only or ())
        raise ConfigError(f"the task lists {never!r} in {self.split}, and never draws it")

    def _require_fair(self, episode: EpisodeSpec, split: str) -> None:
        """A task may draw its own episodes, so each is checked against what the task declares."""
        if (episode.goal, split) not in self._listed:
            raise ConfigError(f"the task draws {episode.goal.text!r} in {split}, which does not list it")
        if split == "train" and (shown := self.task.hidden.intersection(episode.things)):
            raise ConfigError(
                f"the task holds out the {min(shown).name}, and shows it in training; if that is meant, give "
                "the task seen_as_distractors=True"
            )
        if strange := [thing for thing in episode.things if thing not in self._things]:
            raise ConfigError(f"the task draws a {strange[0].name}, which is not of its shapes and colors")

    def instructions(self, rows: np.ndarray) -> np.ndarray:
        return self._instructions[rows]

    def _checked(self, rows: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Compiled code trusts its indices, so they are checked first."""
        rows, actions, count = self.rows[rows], np.asarray(actions, dtype=np.int64), len(self.spaces.actions)
        if actions.shape != rows.shape or ((actions < 0) | (actions >= count)).any():
            raise ValueError(f"expected one action from 0 to {count - 1} for each row, got {actions}")
        return rows, actions

    def ask(self, text: str) -> None:
        self.spaces.encode(text)
        goals, text = {plain(goal.text): goal for goal in self._goals}, plain(text)
        if text not in goals:
            raise ZooError(f"the task has no instruction {text!r}{suggest(text, goals)}")
        self._asked = goals[text]

    def measures(self, returns: np.ndarray) -> dict[str, float]:
        return self.task.measures(returns)

    def floors(self) -> dict[str, float]:
        rng = random.Random(0)
        episodes = [self._draw(rng) for _ in range(_SAMPLED)]
        return floors(episodes, list(map(self.task.receptacles_in, episodes)))

    def focus(self, member: str | None) -> None:
        self.task.focus = member

    def set_progress(self, progress: float) -> None:
        self.task.progress = progress

    def goals(self) -> Sequence[AnyGoal]:
        task = self.task.members[self.task.focus] if self.task.focus else self.task
        return [goal for goal in task.goals(self.split) if (goal, self.split) in self._listed]

    def restrict(self, goals: Collection[AnyGoal]) -> None:
        self._only = set(goals)

    def check(self) -> None:
        rng, by_size = random.Random(0), {}
        for split in self.splits:
            for _ in range(_SAMPLED):
                self._require_fair(episode := self.task.draw(split, rng), split)
                require_solvable(episode)
                by_size[len(episode.things), len(episode.pairs)] = episode
        for episode in by_size.values():
            self._begin(0, episode)
        kinds: dict[tuple[type, int, bool], AnyGoal] = {}
        for goal in self._goals:
            if isinstance(goal, Join) or goal.next_to:
                kinds[type(goal), len(goal.leaves()), any(step.next_to for step in goal.leaves())] = goal
        for goal in kinds.values():
            self._require_playable(goal)

    def _require_playable(self, goal: AnyGoal) -> None:
        """Whether a goal fits in the space and the time is known only by playing it."""
        self._asked = goal
        try:
            if not any(solved(self, self.expert_actions, seed) for seed in range(20)):
                raise ConfigError(f"the expert never solves {goal.text!r} here; raise the world's time_limit")
        finally:
            self._asked = None
