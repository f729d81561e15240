"""Start-state curricula, layouts and pointing: what takes help away from an agent, or gives it another kind."""

import functools
import math
import random

import numpy as np
import pytest

import zoo
from support import QUICK_AGENT, SMALL_BATCH, config, experiment, results
from zoo.bench._learning import _Tally
from zoo.config import bundled_configs
from zoo.errors import ConfigError
from zoo.experiments.study import load_study
from zoo.worlds._solving import random_success, solved
from zoo.worlds.base import OBJECT
from zoo.worlds.grid import _kernels
from zoo.worlds.grid.world import GridWorld
from zoo.worlds.room import _eased
from zoo.worlds.room._layout import AHEAD
from zoo.worlds.room.world import RoomWorld
from zoo.worlds.starts import FullStarts, RecedingStarts, Starts
from zoo.worlds.tasks import Collect, ColorShape, Lift, Negation, Put, PutFew

AGENTS = [
    name
    for name in bundled_configs()
    if name.startswith(("gin/grid_", "gin/room_")) and "classifier" not in name
]


def begun(kind, progress, count=300, **settings):
    world = kind(count, **settings)
    if progress is not None:
        world.set_progress(progress)
    world.reset(world.rows)
    return world


def at(level):
    return type("Fixed", (Starts,), {"level": lambda *_: level})


def distances(world):
    """From the agent to the right objects, and to the wrong ones."""
    if isinstance(world, RoomWorld):
        bodies = world.scene.bodies[:, :2]
        away = np.linalg.norm((bodies["position"] - world.scene.rooms["eye"][:, None])[..., :2], axis=2)
        return away[bodies["right"]], away[~bodies["right"]]
    found = [np.argwhere(world._roles.reshape(-1, 9, 9) == role) for role in (_kernels.RIGHT, _kernels.WRONG)]
    return [abs(cells[:, 1:] - world._states[cells[:, 0], :2]).sum(1) for cells in found]


@pytest.mark.parametrize(("kind", "task"), [(RoomWorld, Lift), (GridWorld, PutFew), (GridWorld, Collect)])
def test_starts_recede_and_favour_no_object(kind, task):
    means = []
    for level in (0, 0.65, 1):
        right, wrong = distances(begun(kind, 0, task=task, starts=at(level)))
        assert right.mean() == pytest.approx(wrong.mean(), rel=0.1)
        means.append(right.mean())
    assert means[0] + 0.2 < means[1] < means[2] - 0.2


def test_an_eased_layout_that_comes_again_does_not_tell_which_object_is_meant(monkeypatch):
    monkeypatch.setattr(_eased, "_STOCK", 1)
    rng = random.Random(0)
    layouts = [_eased.eased_layout(3, 2, True, 0, rng, AHEAD) for _ in range(60)]
    assert len({layout.agent for layout in layouts}) == 1
    assert len({tuple(layout.objects) for layout in layouts}) == math.factorial(3)


def test_a_range_of_distances_may_be_a_list():
    worlds = [begun(RoomWorld, 0, 5, distance=kind((2.5, 3.0)), starts=at(0)) for kind in (list, tuple)]
    for world in worlds:
        world.seed(0)
        world.reset(world.rows)
    assert np.array_equal(*map(distances, worlds))


def test_scattered_objects_drift_apart_by_degrees_until_the_task_is_full():
    def apart(level):
        world = begun(RoomWorld, 0, task=ColorShape, layout="scattered", starts=at(level))
        right, wrong = distances(world)
        assert right.mean() == pytest.approx(wrong.mean(), rel=0.1)
        places = world.scene.bodies["position"]
        return np.linalg.norm(places[:, 0, :2] - places[:, 1, :2], axis=1).mean()

    easiest, between, nearly, full = map(apart, (0, 0.8, 0.99, 1))
    assert easiest + 0.3 < between < nearly - 0.3
    assert nearly == pytest.approx(full, rel=0.1)


@pytest.mark.parametrize("kind", [RoomWorld, GridWorld])
def test_evaluation_has_the_full_task(kind):
    eased, full = begun(kind, None, 20, starts=RecedingStarts), begun(kind, None, 20)
    assert np.array_equal(eased.images(eased.rows), full.images(full.rows))


def test_stages_follow_success_and_end_at_the_full_task():
    starts, rng = RecedingStarts(stages=4, window=10), random.Random(0)

    def play(episodes, hardest):
        levels = [starts.level(1.0, rng) for _ in range(episodes)]
        for level in levels:
            starts.observe(level, level <= hardest)
        return set(levels)

    for _ in range(20):
        levels = play(50, hardest=0.5)
    assert (starts.stage, levels) == (3, {0.25, 0.5, 0.75})
    for _ in range(20):
        levels = play(50, hardest=1)
    assert levels == {1.0}


@pytest.mark.parametrize(
    ("retreat", "hardest", "stages"), [(0, 0.25, {6}), (0.2, 1, {6}), (0.2, 0.25, {1, 2}), (0.2, -1, {0})]
)
def test_a_curriculum_that_may_retreat_goes_back_to_what_the_agent_can_still_do(retreat, hardest, stages):
    starts, rng, visited = RecedingStarts(stages=4, window=10, retreat=retreat), random.Random(0), []
    starts.stage = 6
    for _ in range(1000):
        level = starts.level(1.0, rng)
        starts.observe(level, level <= hardest)
        visited.append(starts.stage)
    assert set(visited[500:]) == stages


def test_a_curriculum_cannot_retreat_from_a_stage_that_it_passes():
    with pytest.raises(ConfigError, match="over its threshold"):
        RecedingStarts(threshold=0.5, retreat=0.6)


def test_each_kind_of_goal_has_its_own_stage():
    world = begun(GridWorld, 0, 20, starts=functools.partial(RecedingStarts, window=5))
    for _ in range(150):
        putting = np.array([text.startswith("put") for text in world.texts])
        outcome = world.step(world.rows, np.where(putting, 0, world.expert_actions(world.rows)))
        world.reset(np.flatnonzero(outcome.terminated | outcome.truncated))
    assert world.stages["lift shape"] > 5 > world.stages["put shape"]


@pytest.mark.parametrize(
    ("progress", "put_stage", "lifts"),
    [(0, 0, 1 / 6), (0, 3, 1 / 2), (0, 4, 5 / 6), (1, 0, 1 / 2), (None, 0, 1 / 2)],
)
def test_a_patient_kind_of_goal_leaves_time_to_one_that_is_behind(progress, put_stage, lifts):
    world = GridWorld(2000, starts=functools.partial(RecedingStarts, patience=0.8))
    world.stages.update({"lift shape": 3, "put shape": put_stage})
    if progress is not None:
        world.set_progress(progress)
    world.reset(world.rows)
    assert np.mean([text.startswith("lift") for text in world.texts]) == pytest.approx(lifts, abs=0.04)


def test_a_resumed_run_keeps_its_stages_and_a_new_run_begins_again(tmp_path):
    def stages(out, steps, **options):
        files, rising = [*QUICK_AGENT, "gin/parts/receding.gin"], "starts.receding.window = 1"
        bindings = [*SMALL_BATCH, rising, "starts.receding.threshold = 0", "world.grid.time_limit = 5"]
        zoo.train(*files, bindings=bindings, steps=steps, out=tmp_path / out, **options)
        return sum(results(tmp_path / out)["history"]["stages"].values())

    first = stages("run", 200)
    assert stages("run", 220) > first > 2 * stages("new", 20, init=tmp_path / "run")


@pytest.mark.parametrize(("level", "held", "in_reach"), [(0, 1, 0), (0.25, 1, 0), (0.3, 0, 1)])
def test_putting_starts_from_its_end(level, held, in_reach):
    world = begun(RoomWorld, 0, 60, task=Put, starts=at(level))
    putting = np.flatnonzero([text.startswith("put") for text in world.texts])
    for name, share in (("held", held), ("in_reach", in_reach)):
        slots = world.scene.rooms[name][putting]
        assert ((slots >= 0) & world.scene.bodies["right"][putting, slots]).mean() == pytest.approx(
            share, abs=0.05
        )
    assert solved(world, world.expert_actions) > 0.9


def test_a_classifier_refuses_a_curriculum():
    with pytest.raises(ConfigError, match="plays no episodes"):
        experiment("gin/room_classifier.gin", "gin/parts/receding.gin").learner(1)


def test_a_classifier_cools_down_over_the_end_of_its_run():
    settings = ("learner.classifier.batch_size = 4", "learner.classifier.cooldown = 0.5")
    learner, rates = experiment("gin/room_classifier.gin", *settings).learner(16), []
    for step in range(0, 16, 4):
        learner.train(step, step + 4)
        rates.append(learner.state_dict()["inner"]["param_groups"][0]["lr"])
    assert rates == pytest.approx([0.02, 0.02, 0.02, 0.01])


def test_an_easy_start_lets_chance_succeed():
    rng, shares = np.random.default_rng(0), []
    for level in (0, 1):
        world = begun(RoomWorld, 0, 100, starts=at(level), time_limit=20)
        shares.append(solved(world, lambda rows: rng.integers(26, size=len(rows))))
    assert shares[0] > 0.1 > 0.03 > shares[1]


def test_an_easy_start_has_furniture_ahead_which_is_as_often_wrong_as_right():
    world = begun(RoomWorld, 0, task=Put, starts=at(0.45))
    pieces, rooms = world.scene.bodies[:, 3:5], world.scene.rooms
    x, y, _ = (pieces["position"] - rooms["eye"][:, None]).T
    ahead = np.cos(np.arctan2(y, x) - rooms["yaw"]) > math.cos(0.35)  # [pieces, rooms]
    putting = pieces["right"].any(1)
    assert ahead.any(0)[putting].mean() > 0.85
    assert pieces["right"].T[ahead & putting].mean() == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize(("layout", "in_view"), [("anywhere", True), ("scattered", False)])
def test_scattering_hides_color_shapes_objects_too(layout, in_view):
    world = begun(RoomWorld, None, 40, task=ColorShape, layout=layout)
    assert (world.pointed(world.rows) == OBJECT).any((1, 2)).all() == in_view
    if not in_view:
        with pytest.raises(ConfigError, match="side by side"):
            world.sides(world.rows)


def test_far_and_turned_objects_stay_in_view_and_in_reach_of_the_expert():
    world = begun(RoomWorld, None, 100, task=ColorShape, distance=(2.1, 4.2), turn=math.pi, time_limit=40)
    assert distances(world)[0].max() > 3.8
    assert (world.pointed(world.rows) == OBJECT).any((1, 2)).all()
    assert solved(world, lambda rows: world.advice(rows).argmax(1)) > 0.97
    with pytest.raises(ConfigError, match="smaller number"):
        RoomWorld(distance=(3, 2))


@pytest.mark.parametrize("kind", [functools.partial(RoomWorld, layout="ahead"), GridWorld])
def test_pointing_at_the_named_object_differs_only_under_not(kind):
    worlds = [begun(kind, None, 40, task=Negation, pointing=how) for how in ("wanted", "named")]
    wanted, named = (world.pointed(world.rows) == OBJECT for world in worlds)
    assert named.any((1, 2)).all()
    assert (wanted & named).any((1, 2)).tolist() == [" not " not in text for text in worlds[0].texts]


@pytest.mark.parametrize("name", AGENTS)
def test_each_overlay_goes_on_any_room_or_grid_config(name):
    overlays = [f"gin/parts/{part}.gin" for part in ("reward_alone", "anywhere", "generic", "receding")]
    for overlay in overlays:
        config(name, overlay)
    forward, backward = config(name, *overlays).bindings(), config(name, *reversed(overlays)).bindings()
    assert forward == backward
    assert {"@guidance.none", "@fusion.concatenation", "@starts.receding"} <= set(forward.values())
    paper = config(name, "gin/parts/paper_conditions.gin").bindings()
    assert {"@guidance.none", "@fusion.concatenation", "@learner.vtrace"} <= set(paper.values())
    assert paper.get("world.room.layout", "'anywhere'") == "'anywhere'"
    assert not {"@vision.tiles", "@starts.full"} & set(paper.values()) or "collect" in name


def test_the_conditions_that_the_papers_claims_compare_differ_in_nothing_else():
    study = load_study(["gin/studies/paper_conditions.gin"])
    differences = []
    for *pair, _, _ in study.tests:
        first, second = (study.config(name).bindings() for name in pair)
        names = {name for name in first | second if first.get(name) != second.get(name)}
        if "room_classifier" in pair:  # Each learner, and the curriculum, has settings of its own.
            assert first["learner.vtrace.cooldown"] == second["learner.classifier.cooldown"]
            names = {name for name in names if not name.startswith(("learner.", "starts.receding."))}
        differences.append(names)
    assert [names - {"run.quoted"} for names in differences] == [
        {"world.grid.view"},
        {"world.grid.window", "world.grid.tile"},
        {"world.grid.visible_agent"},
        {"task.collect.language"},
        {"experiment.situated.learner", "agent.situated.head", "world.room.starts"},
        {"task.negation.words"},
        {"task.negation.words"},
    ]


def test_the_bench_counts_only_episodes_of_the_full_task():
    for starts, counted in ((RecedingStarts, False), (FullStarts, True)):
        tally = _Tally()
        random_success(tally.world(functools.partial(GridWorld, starts=starts), 20, "train"))
        assert (len(tally.latest), len(tally.full)) == (20, 20 * counted)
