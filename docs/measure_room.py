"""Writes the room's contact sheet, and what the expert and a random policy score in it."""

from functools import partial
from pathlib import Path

import numpy as np

from zoo._storage import write_document
from zoo.worlds import tasks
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


def solved(task: tasks.TaskFactory, split: str, expert: bool) -> float:
    world, rng = RoomWorld(500, split, task=task), np.random.default_rng(0)
    world.seed(1)
    world.reset(rows := world.rows)
    successes = 0
    while rows.size:
        actions = world.advice(rows).argmax(1) if expert else rng.integers(len(ACTIONS), size=len(rows))
        outcome = world.step(rows, actions)
        successes += int(outcome.success.sum())
        rows = rows[~(outcome.terminated | outcome.truncated)]
    return successes / world.count


if __name__ == "__main__":
    contact_sheet(list(bundled_designs())).quantize(255).save(ROOT / "docs/images/objects.png", optimize=True)
    scores = {
        name: {
            f"{policy}, {split}": solved(task, split, policy == "Expert")
            for policy in ("Expert", "Random")
            for split in tasks.SPLITS
        }
        for name, task in TASKS.items()
    }
    write_document(ROOT / "results/room_policies.json", 1, {"solved": scores})
