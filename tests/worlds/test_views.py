"""Worlds in words, and meshes in the room."""

import functools

import gymnasium
import numpy as np
import pytest

from zoo.errors import ConfigError
from zoo.worlds._solving import solved
from zoo.worlds.grid.world import GridWorld
from zoo.worlds.room.renderers import RayCaster, TinyRenderer
from zoo.worlds.room.shapes import _digest, load_shapes
from zoo.worlds.room.sheet import portraits
from zoo.worlds.room.world import RoomWorld
from zoo.worlds.tasks import Lift, Put

CORNERS = "".join(f"v {x} {y} {z}\n" for x in (0, 2) for y in (0, 3) for z in (0, 2))
SIDES = [(1, 2, 4, 3), (5, 7, 8, 6), (1, 5, 6, 2), (3, 4, 8, 7), (1, 3, 7, 5), (2, 6, 8, 4)]
CRATE = "mtllib gone.mtl\n" + CORNERS + "".join(f"f {' '.join(f'{n}/1/1' for n in side)}\n" for side in SIDES)


@pytest.mark.parametrize("id", ["zoo/GridPutFew-v0", "zoo/RoomPut-v0"])
def test_an_env_gives_its_view_in_words_and_is_success(id):
    env, over = gymnasium.make(id, render_mode="ansi"), False
    assert (info := env.reset(seed=0)[1])["is_success"] is False
    while not over:
        assert env.render().startswith(f"Instruction: {info['text']}\n")
        _, _, over, _, info = env.step(env.unwrapped.expert_action())
    assert info["is_success"] is True
    envs = gymnasium.make_vec(id, 2, render_mode="ansi")
    assert envs.reset(seed=0)[1]["is_success"].tolist() == [False, False]
    env.reset(seed=1)
    assert envs.render()[1] == env.render()


def test_the_grids_words_name_just_what_its_window_shows():
    (world := GridWorld(40, view="scrolling")).reset(world.rows)
    for row, board in enumerate(world._boards):
        y, x = world._states[row, :2]
        places = {number: (cell // 9 - y + 2, cell % 9 - x + 2) for cell, number in board.objects.items()}
        wanted = [
            f"{board.episode.things[n].name}, row {a}, column {b}"
            for n, (a, b) in places.items()
            if 0 <= a < 5 and 0 <= b < 5
        ]
        lines = [
            line[3:]
            for line in world.describe(row).splitlines()[5:]
            if not line[3:].startswith(("you", "bed"))
        ]
        assert sorted(lines) == sorted(wanted)


def test_the_rooms_words_name_just_what_has_pixels_from_left_to_right():
    (world := RoomWorld(30, task=Put)).reset(world.rows)
    labels = world.renderer.render(world.rows).labels
    for row, episode in enumerate(world.episode_specs):
        names = ["", *(thing.name for thing in episode.things), "bed", "tray"]
        shown = [names[label] for label in np.unique(labels[row]) if label]
        lines = [line.split(": ") for line in world.describe(row).splitlines() if ": " in line]
        assert sorted(name for name, _ in lines) == sorted(shown)
        bearings = [int(place.split()[0]) * (1 if "right" in place else -1) for _, place in lines]
        assert bearings == sorted(bearings)


def test_a_mesh_looks_like_the_same_solid_and_can_be_lifted(tmp_path):
    (mesh := tmp_path / "crate.obj").write_text(CRATE)
    (box := tmp_path / "box.json").write_text(
        '{"box": {"parts": [{"solid": "box", "at": [0,0,0], "size": [2,2,3]}]}}'
    )
    ours, theirs = portraits(["crate", "box"], ["red"], (48, 64), 2.0, [mesh, box]).astype(int)
    assert (abs(ours - theirs) > 2).mean() < 0.003
    task = functools.partial(Lift, held_out=["crate"])
    world = RoomWorld(8, "test", task=task, shapes=[str(mesh)], layout="ahead")
    world.reset(world.rows)
    cast, rastered = (
        kind(world.scene, 36, 48).render(world.rows[:2]).labels for kind in (RayCaster, TinyRenderer)
    )
    assert (cast == rastered).mean() > 0.98
    assert solved(world, world.expert_actions) == 1


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_mesh_reads_alike_however_it_was_saved(tmp_path, encoding):
    (mesh := tmp_path / "crate.obj").write_text(CRATE)
    clean = _digest(str(mesh))
    mesh.write_bytes(
        (CRATE.partition("\n")[2] + "# café\n")
        .replace("\n", " \r\n")
        .replace("f 1/", "f -8/")
        .encode(encoding)
    )
    assert _digest(str(mesh)) == clean


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no face"),
        (CORNERS + "f 1 2 2\n", "no face"),
        (CORNERS + "f 1 2 9\n", "crate.obj:9: .*of the 8 vertices"),
        ("v 0 nan 0\n", "crate.obj:1: .*not a number"),
        ("v 0 0\n", "crate.obj:1"),
        (CORNERS + "f 1 2 3\n" * 5001, "limit of 5,000 triangles"),
        (" " * 2**23, "at most 4 MiB"),
    ],
    ids=range(7),
)
def test_a_bad_mesh_is_refused_by_name(tmp_path, text, message):
    (mesh := tmp_path / "crate.obj").write_text(text)
    with pytest.raises(ConfigError, match=message):
        load_shapes(["crate"], [mesh])
