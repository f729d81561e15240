"""A model that is not ours: its data, and its scores."""

import json

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

from support import examples, shared
from zoo.learning.datasets import PADDING, GscanDataset
from zoo.worlds.gscan.rules import TOKENS


def test_a_loader_with_workers_gives_each_example_once(small):
    data = GscanDataset("G", small, grid=True)
    batches = list(DataLoader(data, batch_size=1000, num_workers=2))
    assert sum(len(batch.command) for batch in batches) == len(data) == len(small.splits["adverb_1"])
    assert all(map(torch.equal, data[1001], (field[1] for field in batches[1])))
    assert all(map(torch.equal, data[2], next(iter(DataLoader(data, batch_size=3, collate_fn=list)))[2]))
    phrase, answer, *_ = examples(small)["adverb_1"][0]
    assert tuple(data.lexicon.words[token - 1] for token in data[0].command if token) == phrase.command
    assert tuple(data[0].answer[data[0].answer != PADDING].tolist()) == answer


def test_the_grid_is_the_benchmarks():
    path = shared("compositional_tiny.txt")
    scene, wanted = json.loads(path.read_text())["examples"]["train"][0]["situation"], np.zeros((6, 6, 16))
    for placed in scene["placed_objects"].values():
        wanted[int(placed["position"]["row"]), int(placed["position"]["column"]), :11] = list(
            placed["vector"]
        )
    row, column = (int(scene["agent_position"][axis]) for axis in ("row", "column"))
    wanted[row, column, [11, 12 + scene["agent_direction"]]] = 1
    assert np.array_equal(GscanDataset("train", path, grid=True)[0].grid, wanted)


@pytest.fixture
def score(cli, tiny_file, tmp_path):
    """Scores perfect predictions of split H, in the benchmark's format, after `change` has had them."""

    def run(change, *options, status=0):
        rows = [
            {
                "input": example["command"].split(","),
                "prediction": example["target_commands"].split(","),
                "situation": [example["situation"]],
            }
            for example in json.loads(tiny_file.read_text())["examples"]["adverb_2"]
        ]
        change(rows)
        (path := tmp_path / "predict.json").write_text(json.dumps(rows), "utf-16")
        return cli("score", path, "--data", tiny_file, *options, status=status, both=True)

    return run


def test_rows_are_matched_by_content_in_any_order(score):
    def change(rows):
        rows.reverse()
        rows[0]["prediction"].append(TOKENS[0])

    ((name, found),) = json.loads(score(change, "--json").out)["metrics"].items()
    assert (name, found["accuracy"], found["episodes"], list(found["by"]["verb"])) == (
        "adverb_2",
        0.8,
        5,
        ["pull"],
    )
    assert "H: Adverb to verb" in score(change).out


def test_missing_extra_and_malformed_rows_are_named(score):
    printed = score(lambda rows: rows.pop(3), "--json", status=1)
    assert "example 3 has no prediction" in printed.err
    assert json.loads(printed.out)["metrics"]["adverb_2"]["accuracy"] == 0.8
    assert json.loads(score(list.pop, "--json", "--partial").out)["metrics"]["adverb_2"]["episodes"] == 4
    assert "row 5 has no example" in score(lambda rows: rows.append(rows[0]), status=1).err
    assert "row 1 has a token" in score(lambda rows: rows[1]["prediction"].append("<EOS>"), status=1).err
    assert "row 2: the field `prediction` is missing" in score(lambda r: r[2].pop("prediction"), status=2).err


def test_our_own_export_scores_as_evaluate_does(cli, gscan_run, tiny_file, tmp_path):
    evaluated = cli(
        "evaluate", gscan_run, "--data", tiny_file, "--json", "--predictions", tmp_path / "p.json"
    )
    scored = json.loads(cli("score", tmp_path / "p.json", "--data", tiny_file, "--json"))["metrics"]
    ours = json.loads(evaluated)["metrics"]
    for field in ("accuracy", "episodes", "by"):
        assert {name: found[field] for name, found in scored.items()} == {
            name: found[field] for name, found in ours.items()
        }
