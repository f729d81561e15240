"""Tasks that are made of other tasks."""

import random
from collections.abc import Sequence

import numpy as np

from registry import ConfigError, Fraction, Positive, register
from registry._entries import entry_of
from zoo._vocabulary import plain
from zoo.worlds.episodes import EpisodeSpec
from zoo.worlds.goals import AnyGoal, Thing, named_pairs
from zoo.worlds.tasks import MAX_DRAWS, Task, TaskFactory


class _MemberEpisode(EpisodeSpec):
    member: Task


@register("task", "mixture")
class Mixture(Task):
    """Draws each episode from one of several tasks, and is scored on each of them too.

    An instruction that one member holds out is withheld from the training of all the others, and so is an object.

    Args:
        tasks: The members. Give two of one name different scopes.
        weights: How often each is drawn, in proportion. None draws them equally.
    """

    def __init__(self, *, tasks: Sequence[TaskFactory], weights: Sequence[Positive] | None = None) -> None:
        built = [task() for task in tasks]
        if not built or len(weights or built) != len(built):
            raise ConfigError("a mixture needs at least one task, and as many weights as tasks")
        names = [entry.name if (entry := entry_of(type(task))) else type(task).__name__ for task in built]
        names = [f"{name}_{i + 1}" if names.count(name) > 1 else name for i, name in enumerate(names)]
        self.members = dict(zip(names, built, strict=True))
        self._weights = list(weights or [1.0] * len(built))
        self.shapes, self.colors, self.receptacles = (
            tuple(dict.fromkeys(name for task in built for name in getattr(task, field)))
            for field in ("shapes", "colors", "receptacles")
        )
        self.objects = max(task.objects for task in built)
        self.splits = tuple(dict.fromkeys(split for task in built for split in task.splits))
        meanings, texts = set(), set()
        for task in built:
            tests = [goal for split in task.splits[1:] for goal in task.goals(split)]
            texts |= {plain(goal.text) for goal in tests} - {""}
            # A task that holds out only a wording trains on its meaning.
            meanings |= {goal.meaning for goal in tests} - {goal.meaning for goal in task.goals("train")}
        trained = [goal for task in built for goal in task.goals("train")]
        self.withheld = {goal for goal in trained if plain(goal.text) in texts or goal.meaning in meanings}
        self.hidden = frozenset().union(*(task.hidden for task in built)) - named_pairs(self.goals("train"))
        for name, task in self.members.items():
            if set(task.goals("train")) <= self.withheld:
                raise ConfigError(f"the mixture's other tasks hold out every training instruction of {name}")

    def goals(self, split: str) -> list[AnyGoal]:
        goals = dict.fromkeys(goal for task in self.members.values() for goal in task.goals(split))
        return [goal for goal in goals if split != "train" or goal not in self.withheld]

    def weights(self) -> list[float]:
        """How often each member is drawn now."""
        return self._weights

    def draw(self, split: str, rng: random.Random) -> EpisodeSpec:
        members = list(self.members.values())
        weights = [
            weight * (split in task.splits) for task, weight in zip(members, self.weights(), strict=True)
        ]
        member = self.members[self.focus] if self.focus else rng.choices(members, weights)[0]
        member.progress = self.progress
        for _ in range(MAX_DRAWS):
            episode = member.draw(split, rng)
            if split != "train" or self._may_train_on(episode):
                break
        else:
            raise ConfigError("a task of the mixture draws no training episode that its other tasks allow")
        if not isinstance(episode, _MemberEpisode):
            episode = _MemberEpisode(*episode)
            episode.member = member
        return episode

    def holds_out(self, episode: EpisodeSpec) -> bool:
        return any(task.holds_out(episode) for task in self.members.values())

    def _may_train_on(self, episode: EpisodeSpec) -> bool:
        shows_hidden = not self.hidden.isdisjoint(episode.things)
        return not (episode.goal in self.withheld or shows_hidden or self.holds_out(episode))

    def things(self, goal: AnyGoal, split: str, rng: random.Random) -> list[Thing]:
        return self._owner(goal).things(goal, split, rng)

    def receptacles_in(self, episode: EpisodeSpec) -> Sequence[str]:
        member = episode.member if isinstance(episode, _MemberEpisode) else self._owner(episode.goal)
        return member.receptacles_in(episode)

    def measures(self, returns: np.ndarray) -> dict[str, float]:
        return self.members[self.focus].measures(returns) if self.focus else {}

    def _owner(self, goal: AnyGoal) -> Task:
        return next(task for task in self.members.values() if any(goal in task.goals(s) for s in task.splits))


@register("task", "curriculum")
class Curriculum(Mixture):
    """A mixture whose members join and leave as training goes on. Evaluation draws from all of them.

    Args:
        starts: The fraction of the run at which each member joins. None spaces them evenly, from 0.
        ends: The fraction at which each leaves. None keeps them all.
    """

    def __init__(
        self,
        *,
        tasks: Sequence[TaskFactory],
        weights: Sequence[Positive] | None = None,
        starts: Sequence[Fraction] | None = None,
        ends: Sequence[Fraction] | None = None,
    ) -> None:
        super().__init__(tasks=tasks, weights=weights)
        starts = starts or [number / len(tasks) for number in range(len(tasks))]
        ends = ends or [1.0] * len(tasks)
        if not len(starts) == len(ends) == len(tasks):
            raise ConfigError("a curriculum needs as many starts and ends as tasks")
        self._spans = list(zip(starts, ends, strict=True))
        if never := [
            name for name, (start, end) in zip(self.members, self._spans, strict=True) if start >= end
        ]:
            raise ConfigError(f"in the curriculum, {never[0]} ends before it starts")
        if gaps := [moment for moment in (0.0, *ends) if moment < 1 and not any(self._at(moment))]:
            raise ConfigError(f"the curriculum has no task at {gaps[0]:g} of the run")

    def weights(self) -> list[float]:
        return self._weights if self.progress is None else self._at(min(self.progress, 1 - 1e-9))

    def _at(self, progress: float) -> list[float]:
        spans = zip(self._weights, self._spans, strict=True)
        return [weight if start <= progress < end else 0.0 for weight, (start, end) in spans]
