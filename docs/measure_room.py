"""Writes the room's contact sheet, and what the expert and a random policy score in it."""

from functools import partial
from pathlib import Path

import numpy as np

from zoo._storage import write_document
from zoo.worlds import tasks
from zoo.worlds._solving import solved
from zoo.worlds.room.shapes import bundled_designs
from zoo.worlds.room.sheet import contact_sheet
from zoo.worlds.room.world import ACTIONS, RoomWorld

ROOT = Path(__file__).resolve().parents[1]
TASKS = {
    "color-shape": tasks.ColorShape,
    "lifting": tasks.Lift,
    "lifting by color": partial(tasks.Lift, by="color"),
    "putting": tasks.Put,
    "putting 3 of 10": tasks.PutFew,
    **{f"negation, {words} words": partial(tasks.Negation, words=words) for words in (6, 40, 100)},
}


def score(task: tasks.TaskFactory, split: str, expert: bool) -> float:
    world, rng = RoomWorld(500, split, task=task), np.random.default_rng(0)
    if expert:
        return solved(world, lambda rows: world.advice(rows).argmax(1), seed=1)
    return solved(world, lambda rows: rng.integers(len(ACTIONS), size=len(rows)), seed=1)


if __name__ == "__main__":
    contact_sheet(list(bundled_designs())).quantize(255).save(ROOT / "docs/images/objects.png", optimize=True)
    scores = {
        name: {
            f"{policy}, {split}": score(task, split, policy == "Expert")
            for policy in ("Expert", "Random")
            for split in tasks.SPLITS
        }
        for name, task in TASKS.items()
    }
    write_document(ROOT / "results/room_policies.json", 1, {"solved": scores})
