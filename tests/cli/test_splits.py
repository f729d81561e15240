"""The audit of splits, and gSCAN for a language model."""

import json

import pytest
from PIL import Image

from support import QUICK_AGENT, QUICK_GSCAN, flags, results
from zoo.worlds.gscan.rules import TOKENS


def audit(cli, *arguments):
    return json.loads(cli("splits", *arguments, "--json"))["splits"]


def test_color_shape_has_a_floor_of_three_quarters_and_a_sheet(cli, tmp_path):
    train, test = audit(cli, "--gin", "gin/grid_color_shape.gin", "--sheet", tmp_path / "sheet.png").values()
    assert (len(train["instructions"]), train["seen"], test["seen"], test["expert"]) == (96, 1, 0, 1)
    assert test["instructions"][0] == "find a green hat"
    assert test["floors"]["ignores instruction"] == 0.5 > test["floors"]["random"] > 0
    assert test["chance"] == max(test["floors"].values()) == pytest.approx(0.75, abs=0.03)
    assert Image.open(tmp_path / "sheet.png").height > 500


def test_tables_have_the_audits_chance_and_init_counts_as_training(cli, agent_run):
    chance = {split: scores["chance"] for split, scores in results(agent_run)["metrics"].items()}
    assert {split: found["chance"] for split, found in audit(cli, *flags(*QUICK_AGENT)).items()} == chance
    swapped = ["task.put_few.trained = ['teddy', 'vase']", "task.put_few.held_out = ['mug', 'hat']"]
    found = audit(cli, *flags(*QUICK_AGENT, *swapped), "--init", agent_run)
    assert found["test"]["seen"] == pytest.approx(0.5, abs=0.07)


def test_it_prints_untrained_words_and_keeps_a_picture_that_is_not_its_own(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = [
        "task.grammar.splits = {'words': @split.paraphrase}",
        "split.paraphrase.wording = {'find': ['seek']}",
    ]
    for _ in range(2):
        assert "words: untrained words: seek" in cli("splits", *flags("gin/grid_sequence.gin", *lines))
    Image.new("RGB", (1, 1)).save("runs/grid_sequence-splits.png")
    assert "did not write it" in cli("splits", "--gin", "gin/grid_sequence.gin", status=2)


def test_it_audits_gscan(cli, tmp_path):
    found = audit(cli, *flags(*QUICK_GSCAN), "--sheet", tmp_path / "sheet.png")
    assert (found["train"]["seen"], found["visual"]["seen"], found["adverb_1"]["training_cases"]) == (1, 0, 1)
    assert (found["test"]["seen_instructions"], found["adverb_2"]["seen_instructions"]) == (1, 0)
    assert {split["expert"] for split in found.values()} == {1}
    floors = found["situational_2"]["floors"]
    assert floors["random"] < floors["ignores instruction"] < floors["ignores size"] < 0.7
    assert found["adverb_2"]["floors"]["ignores adverb"] == 0


def test_prompts_hold_no_answer_and_answers_may_be_strings_or_null(cli, tiny, tiny_file, tmp_path):
    cli("data", "prompts", "--data", tiny_file, "--split", "A", "--out", (out := tmp_path / "prompts.jsonl"))
    prompts, split = [json.loads(line) for line in out.read_text().splitlines()], tiny.split("test")
    assert "target" not in out.read_text()
    for prompt in prompts:
        places = [
            tuple(map(int, item["position"].values()))
            for item in prompt["situation"]["placed_objects"].values()
        ]
        assert places == sorted(places)
    truth = [[TOKENS[token] for token in tiny.sequences[number]] for number in split.sequence]
    rows = [
        prompts[0] | {"prediction": ", ".join(truth[0]).capitalize() + "."},
        {"id": prompts[1]["id"], "answer": "\n".join(truth[1])},
        {"id": prompts[2]["id"], "prediction": truth[2]},
        *(prompt | {"prediction": None} for prompt in prompts[3:]),
    ]
    out.write_text("".join(json.dumps(row) + "\r\n\r\n" for row in reversed(rows)), encoding="utf-16")
    scores = json.loads(cli("score", out, "--data", tiny_file, "--json"))["metrics"]["test"]
    assert (scores["accuracy"], scores["qualifiers"]["unanswered"]) == (3 / len(split), len(split) - 3)
    out.write_text("".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows))
    assert "did not write it" in cli("data", "prompts", "--data", tiny_file, "--out", out, status=2)
    out.write_text(json.dumps(prompts[0]))
    assert "row 0: the field `prediction` is missing" in cli("score", out, "--data", tiny_file, status=2)
