from dataclasses import replace

import numpy as np
import pytest

from support import shared
from zoo.errors import ConfigError
from zoo.worlds.gscan.dataset import ROW, Dataset, Phrase, Split
from zoo.worlds.gscan.reader import load_dataset
from zoo.worlds.gscan.rules import Rules
from zoo.worlds.gscan.simulator import Simulator, egocentric, mismatches, solve


def answer(verb, adverb, target, size=1, others=()):
    """The agent is at row 2, column 2 of a 5x5 grid, facing east."""
    objects = [[0, 0, size, *target], *([shape, 0, 1, *cell] for shape, cell in others)]
    zero = np.zeros(1, dtype=int)
    split = Split(zero, zero, np.array([[2, 2, 0]], np.uint8), np.array([objects], np.uint8), zero)
    dataset = Dataset(5, ("circle", "box"), ("red",), (Phrase(("x",), verb=verb, adverb=adverb),), (), {})
    return "".join("wpu.LR"[token] for token in solve(dataset, split)(0))


@pytest.mark.parametrize(
    ("case", "tokens"),
    [
        (("walk", "", (4, 3)), "wRww"),
        (("walk", "", (1, 0)), "LLwwRw"),
        (("walk", "while zigzagging", (0, 4)), "wLwRwLw"),
        (("walk", "while spinning", (3, 2)), "LLLLRw"),
        (("walk", "cautiously", (3, 2)), "RLRRLw"),
        (("push", "hesitantly", (2, 3)), "w.p."),
        (("push", "", (2, 3), 3), "wpp"),
        (("push", "", (2, 4)), "ww"),
        (("pull", "", (2, 3)), "wuuu"),
        (("pull", "", (2, 3), 4, [(0, (2, 1))]), "wuu"),
        (("pull", "", (2, 3), 1, [(1, (2, 1))]), "wuuu"),
        (("walk", "quickly", (2, 3)), "w"),
    ],
)
def test_answers_worked_out_by_the_rules(case, tokens):
    assert answer(*case) == tokens


def test_positions_are_ahead_and_right():
    agents = np.array([[2, 2, heading] for heading in range(4)])
    assert egocentric(agents, np.full((4, 1, 2), (3, 4)))[:, 0].tolist() == [
        [2, 1],
        [1, -2],
        [-2, -1],
        [-1, 2],
    ]


def test_executing_an_answer_ends_on_the_target_with_nothing_left_to_push(small):
    split = small.splits["train"][::97]
    world, rows = Simulator(small, split), np.arange(len(split))
    for row in rows:
        for token in small.sequences[split.sequence[row]]:
            world.step(rows[row : row + 1], np.array([token]))
    verbs = np.array([("walk", "push", "pull").index(small.phrases[p].verb) for p in split.phrase])
    assert (world.cells[rows, split.target] == world.agent[:, :2]).all()
    assert not world.clearance(rows, verbs)[verbs > 0].any()
    assert (world.agent[:, :2] != split.targets()[:, ROW:]).any()


def test_a_changed_answer_is_a_mismatch(tiny):
    split = tiny.splits["train"]
    wrong = replace(split, sequence=np.where(np.arange(len(split)) == 2, split.sequence + 1, split.sequence))
    assert mismatches(replace(tiny, splits={"train": wrong}), "train").tolist() == [2]


def test_an_adverb_may_not_turn_the_agent():
    with pytest.raises(ConfigError, match="heading"):
        Rules.from_json({"manners": {"hesitantly": {"after": ["turn left"]}}})


@pytest.mark.parametrize(
    "name",
    [
        "compositional_tiny.txt",
        "compositional_sample.txt.xz",
        "grid12_lengths.txt.xz",
        "grid4_walk_only.txt.xz",
        "public/reascan_demo.zip",
        "public/google_bare_header.txt",
    ],
)
def test_the_benchmarks_files_follow_our_rules(name):
    dataset = load_dataset(shared(name))
    assert sum(map(len, dataset.splits.values())) > 0
    assert [split for split in dataset.splits if len(mismatches(dataset, split))] == []
