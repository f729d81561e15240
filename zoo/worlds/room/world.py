"""Many episodes in the room."""

import itertools
import math
from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np

from registry import ConfigError, Count, InputFile, NonNegative, Range, Sense, register, suggest
from zoo.worlds._hindsight import Relabeller
from zoo.worlds.base import OBJECT, PLACE, Outcome
from zoo.worlds.episodes import EpisodeSpec
from zoo.worlds.goals import Goal, Left, advance
from zoo.worlds.room import _expert, _raycast, _rules
from zoo.worlds.room._eased import eased_layout, eased_putting
from zoo.worlds.room._layout import AHEAD, Layout, Lineup, paired_layout
from zoo.worlds.room._physics import Physics, bullet
from zoo.worlds.room._rules import ACTIONS
from zoo.worlds.room._text import describe
from zoo.worlds.room.renderers import Frames, RayCaster, RendererFactory
from zoo.worlds.room.scene import FURNITURE, MAX_BODIES, Scene
from zoo.worlds.room.shapes import _digest, load_shapes
from zoo.worlds.starts import FullStarts, StartsFactory
from zoo.worlds.task_world import TaskWorld, _Pointing
from zoo.worlds.tasks import Lift, TaskFactory
from zoo.worlds.things import RGB

__all__ = ["ACTIONS", "RoomWorld"]

_SHORTEST = 12  # The time limit of the easiest start.
_Pixels = Annotated[int, Range(8, 2048)]
_Metres = Annotated[float, Range(1.2, 4.5)]


@register("world", "room")
class RoomWorld(TaskWorld):
    """A first-person room with physics, in which objects can be carried, knocked, dropped and stacked.

    Args:
        task: The instructions, and the objects that go with each.
        renderer: What draws the frames.
        width: A frame's width in pixels.
        height: A frame's height in pixels.
        layout: With `'ahead'`, every object is in the first view. Color-shape starts so under
            `'anywhere'` too, as in the paper, but not under `'scattered'`.
        actions: The actions of the paper's Table 4 to keep, by name. None keeps all 26.
        shapes: Files of further objects: JSON, or an OBJ mesh that is named after its object.
        time_limit: The steps after which an episode is cut off.
        distance: The range of metres from the agent to an object that starts ahead of it.
        turn: How many radians such an object may be turned from facing the agent.
        starts: A curriculum over the starts of training episodes.
        pointing: Which object is pointed at under "not": the one to go to, or the one that is named.
    """

    def __init__(
        self,
        count: int = 1,
        split: str = "train",
        *,
        task: TaskFactory = Lift,
        renderer: RendererFactory = RayCaster,
        width: _Pixels = 96,
        height: _Pixels = 72,
        layout: Literal["anywhere", "ahead", "scattered"] = "anywhere",
        actions: Annotated[Sequence[str] | None, Sense("names")] = None,
        shapes: Sequence[Annotated[str, InputFile(_digest)]] = (),
        time_limit: Count = 150,
        distance: tuple[_Metres, _Metres] = AHEAD.distance,
        turn: NonNegative = AHEAD.turn,
        starts: StartsFactory = FullStarts,
        pointing: _Pointing = "wanted",
    ) -> None:
        bullet()
        names, chosen = ACTIONS if actions is None else [name.replace(" ", "") for name in actions], task()
        if unknown := [name for name in names if name not in ACTIONS]:
            raise ConfigError(f"world.room has no action {unknown[0]!r}{suggest(unknown[0], ACTIONS)}")
        if not names or len(set(names)) < len(names):
            raise ConfigError("world.room.actions must name at least one action, and each only once")
        if layout not in ("anywhere", "ahead", "scattered"):
            raise ConfigError(f"world.room.layout must be 'anywhere', 'ahead' or 'scattered', not {layout!r}")
        if distance[0] > distance[1]:
            raise ConfigError(f"world.room.distance must start with the smaller number, not {distance}")
        steps = (step for name in chosen.splits for goal in chosen.goals(name) for step in goal.leaves())
        if verbs := {step.verb for step in steps} - set(_rules.VERBS):
            raise ConfigError(f"the room has no rule for {min(verbs)!r}; that task needs @world.grid")
        super().__init__(count, split, chosen, (height, width), names, starts=starts)
        self._actions = np.array([ACTIONS.index(name) for name in names])
        self._layout, self._time_limit = layout, time_limit
        # The lineup keys a cache, and a config may give the distance as a list.
        self._lineup = Lineup((distance[0], distance[1]), turn)
        self._time_limits = np.full(count, time_limit)
        self._points_at_named = pointing == "named"
        self._used: list[set[int]] = [set() for _ in range(count)]  # The objects of the steps that are done.
        self._hindsight = Relabeller(chosen.goals("train"))
        furniture = [FURNITURE[name].shape for name in chosen.receptacles]
        self.scene = Scene(count, [*load_shapes(chosen.shapes, shapes), *furniture])
        self.renderer, self._physics = renderer(self.scene, height, width), Physics(self.scene)
        self._frames = Frames(
            np.empty((count, height, width, 3), np.uint8), np.empty((count, height, width), np.uint8)
        )
        self._state_drawn = np.zeros(
            (count, self.scene.rooms.itemsize + self.scene.bodies[0].nbytes), np.uint8
        )

    def seed(self, seed: int) -> None:
        super().seed(seed)
        self._physics.forget()

    def set_progress(self, progress: float) -> None:
        super().set_progress(progress)
        self._physics.quick = True

    def stage(self, row: int, episode: EpisodeSpec, level: float) -> None:
        things, scene, places = episode.things, self.scene, self.task.receptacles_in(episode)
        if len(things) + len(places) > MAX_BODIES:
            raise ConfigError(
                f"{episode.goal.text!r} has {len(things) + len(places)} objects and receptacles, and the room "
                f"holds {MAX_BODIES}"
            )
        layout, tilts = self._lay_out(episode, places, level)
        for slot, (thing, pose) in enumerate(zip(things, layout.objects, strict=True)):
            scene.place(row, slot, self.task.shapes.index(thing.shape), RGB[thing.color], *pose)
        for slot, (name, pose) in enumerate(zip(places, layout.furniture, strict=True), len(things)):
            shape = len(self.task.shapes) + self.task.receptacles.index(name)
            scene.place(row, slot, shape, FURNITURE[name].color, *pose)["surface"] = FURNITURE[name].surface
        room = scene.rooms[row]
        room["eye"][:2], room["yaw"], room["pitch"] = layout.agent[:2], layout.agent.facing, _rules.REST_PITCH
        room["objects"], room["bodies"] = len(things), len(things) + len(places)
        room["held"], room["time"], room["haste"] = -1, 0, 1 - level
        self._used[row].clear()
        self._aim(row)
        self._time_limits[row] = min(
            self._time_limit, round(np.interp(level, (0, 1), (_SHORTEST, self._time_limit)))
        )
        _rules.begin(scene.rooms, scene.bodies, row, tilts)

    def _lay_out(self, episode: EpisodeSpec, places: Sequence[str], level: float) -> tuple[Layout, int]:
        """Also returns how many tilts the gaze is raised by with an object in hand, or -1 for an empty hand."""
        goal, objects, ahead = episode.goal, len(episode.things), self._starts_ahead(episode)
        if episode.pairs:
            return paired_layout(objects, episode.pairs, len(places), ahead, self.rng, self._lineup), -1
        if level < 1 and isinstance(goal, Goal) and goal.verb == "put":
            target = next(slot for slot in range(objects) if episode.fits(goal, slot))
            place = places.index(goal.receptacle)
            return eased_putting(objects, len(places), target, place, ahead, level, self.rng, self._lineup)
        return eased_layout(objects, len(places), ahead, level, self.rng, self._lineup), -1

    def _starts_ahead(self, episode: EpisodeSpec) -> bool:
        touching = all(step.verb == "touch" for step in episode.goal.leaves())
        return self._layout == "ahead" or (self._layout == "anywhere" and touching)

    def _aim(self, row: int) -> None:
        """Mark what the goal's next steps ask for, for the expert, and choose the verbs to watch.

        A gaze or a bump happens by the way, so it counts only when it is asked for. Lifting or putting is
        deliberate, so it is also a mistake when it comes too early.
        """
        episode, left, bodies = self.episode_specs[row], self._left[row], self.scene.bodies[row]
        assert episode is not None and not isinstance(left, bool)
        steps, objects, places = left.next_steps(), len(episode.things), self.task.receptacles_in(episode)
        watched = {step.verb for step in steps} | {step.verb for step in left.leaves()} & {"lift", "put"}
        self.scene.rooms[row]["watched"] = sum(1 << _rules.VERBS.index(verb) for verb in watched)
        bodies["right"] = False
        for step in reversed(steps):
            verb, place = _rules.VERBS.index(step.verb), 0
            if step.receptacle:
                bodies["right"][place := objects + places.index(step.receptacle)] = True
            for body in (bodies[slot] for slot in range(objects) if episode.fits(step, slot)):
                body["right"], body["verb"], body["place"] = True, verb, place
                body["gazed"] = body["raised"] = 0  # What was done before its turn does not count.
                body["facts"] &= 1 << _rules.PUT

    def step(self, rows: np.ndarray, actions: np.ndarray) -> Outcome:
        rows, actions = self._checked(rows, actions)
        outcome, scene = Outcome.blank(len(rows)), self.scene
        for row in rows[_rules.act(scene.rooms, scene.bodies, rows, self._actions[actions])].tolist():
            self._physics.step(row)
        events = _rules.watch(scene.rooms, scene.bodies, rows).tolist()
        outcome.truncated[:] = scene.rooms["time"][rows] >= self._time_limits[rows]
        for i, own in itertools.groupby(events, key=lambda event: event[0]):
            self._follow(row := int(rows[i]), [event[1:] for event in own])
            if isinstance(left := self._left[row], bool):
                outcome.reward[i] = outcome.success[i] = left
                outcome.terminated[i], outcome.truncated[i] = True, False
        return self._ended(rows, outcome)

    def _follow(self, row: int, done: Sequence[Sequence[int]]) -> None:
        """Take one step's events. One mistake among them is a failure, but a used object can cause none."""
        episode, before = self.episode_specs[row], self._left[row]
        if episode is None or isinstance(before, bool):
            return
        places = dict(enumerate(self.task.receptacles_in(episode), len(episode.things)))
        ways: dict[int, Left] = {}
        for slot, verb, place in done:
            if self.scene.bodies[row, slot]["right"] or slot not in self._used[row]:
                event = episode.event(_rules.VERBS[verb], slot, places.get(place, ""))
                left = advance(before, event)
                ways |= {} if left is before else {slot: left}
                if isinstance(left, bool):
                    self._hindsight.note(row, episode.goal, event)
        if any(left is False for left in ways.values()):
            self._left[row] = False
        elif ways:
            slot, self._left[row] = ways.popitem()
            self._used[row].add(slot)
            if self._left[row] is not True:
                self._aim(row)

    def describe(self, row: int) -> str:
        episode = self.episode_specs[row]
        names = (
            [*(thing.name for thing in episode.things), *self.task.receptacles_in(episode)] if episode else []
        )
        return describe(self.scene, row, self._drawn(np.array([row])).labels[row], names)

    def images(self, rows: np.ndarray) -> np.ndarray:
        return self._drawn(rows := self.rows[rows]).images[rows]

    def _drawn(self, rows: np.ndarray) -> Frames:
        """Every room's latest frame, with those of `rows` drawn again if anything in them has changed."""
        scene = self.scene
        state = np.hstack(
            [array.reshape(self.count, -1).view(np.uint8) for array in (scene.rooms, scene.bodies)]
        )
        if (stale := rows[(state[rows] != self._state_drawn[rows]).any(1)]).size:
            frames = self.renderer.render(stale)
            _raycast.draw_aids(scene.rooms, scene.bodies, stale, *frames)
            self._frames.images[stale], self._frames.labels[stale] = frames
            self._state_drawn[stale] = state[stale]
        return self._frames

    def advice(self, rows: np.ndarray) -> np.ndarray:
        advice = _expert.advise(self.scene.rooms, self.scene.bodies, self.rows[rows])[:, self._actions]
        return advice | ~advice.any(1, keepdims=True)

    def pointed(self, rows: np.ndarray) -> np.ndarray:
        labels = self._drawn(rows := self.rows[rows]).labels
        right = self.scene.bodies["right"][rows]
        objects = np.arange(right.shape[1]) < self.scene.rooms["objects"][rows, None]
        if self._points_at_named:
            right ^= objects & self._negated(rows)[:, None]
        kinds = np.where(objects, OBJECT, PLACE)
        marks = np.pad(right * kinds, ((0, 0), (1, 0))).astype(np.uint8)  # By label: the room itself is 0.
        return _raycast.relabel(labels, rows, marks)

    def relabelled(self, rows: np.ndarray) -> list[str | None]:
        return [self._hindsight.relabel(row, self.rng) for row in rows.tolist()]

    def sides(self, rows: np.ndarray) -> np.ndarray:
        rooms, bodies = self.scene.rooms[rows], self.scene.bodies[rows, :2]
        episodes = [self.episode_specs[row] for row in rows.tolist()]
        if not all(
            episode and len(episode.things) == 2 and self._starts_ahead(episode) for episode in episodes
        ):
            return super().sides(rows)
        x, y, _ = (bodies["position"][:, 0] - bodies["position"][:, 1]).T
        first_is_right = x * np.cos(rooms["yaw"] - math.pi / 2) + y * np.sin(rooms["yaw"] - math.pi / 2) > 0
        return (first_is_right == bodies["right"][:, 0]).astype(np.int64)

    def close(self) -> None:
        self.renderer.close()
        self._physics.close()
