"""A held-out score counts only what the weights were not trained on, and says what qualifies it."""

import csv
import json
import runpy
import shutil
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import zoo
from support import QUICK_AGENT, QUICK_GSCAN, ROOT, SMALL_BATCH, experiment, flags, results
from zoo.errors import ZooError
from zoo.experiments.base import Selection
from zoo.worlds.gscan._audit import digests
from zoo.worlds.gscan.dataset import Split
from zoo.worlds.gscan.rules import Rules
from zoo.worlds.gscan.writer import write_dataset
from zoo.worlds.tasks import PutFew

SHIPPED = "pretrained:grid_put_scrolling_guided"
FORMATS = ("md", "tex", "csv", "html")
BRIEF = [*SMALL_BATCH, "run.evaluations = 0", "run.loggers = []", "world.grid.time_limit = 2"]


def train(out, *bindings, steps=20, **options):
    return zoo.train(*QUICK_AGENT, bindings=[*BRIEF, *bindings], steps=steps, out=out, **options)


def texts(split, split_seed):
    return {goal.text for goal in PutFew(split_seed=split_seed).goals(split)}


def reports(cli, folder):
    cli("report", folder)
    return [(folder / f"report.{suffix}").read_text() for suffix in FORMATS]


def test_trained_instructions_leave_the_test_split_of_a_shipped_model(cli, tmp_path):
    arguments = ["evaluate", SHIPPED, "--bind", "task.put_few.split_seed = 1", "--episodes", 60]
    metrics = json.loads(cli(*arguments, "--json", "--predictions", file := tmp_path / "p.jsonl"))["metrics"]
    rows = [json.loads(line) for line in file.read_text().splitlines()]
    played = {name: {row["instruction"] for row in rows if row["split"] == name} for name in metrics}
    assert played["test"] == texts("test", 1) - texts("train", None)
    assert played["test_seen"] == texts("test", 1) & texts("train", None)
    assert [(metrics[name]["seen"], metrics[name]["episodes"]) for name in ("test", "test_seen")] == [
        (0, 60),
        (1, 60),
    ]
    assert metrics["test"]["accuracy"] == np.mean([row["success"] for row in rows if row["split"] == "test"])
    assert metrics["test"]["qualifiers"] == {
        "holds_out": "instructions",
        "actions": "sampled",
        "help": ["an expert's actions"],
        "rebound": ["task.put_few.split_seed"],
    }


@settings(max_examples=6)
@given(
    st.lists(st.tuples(st.sampled_from(["init", "extend", "ship"]), st.integers(0, 6)), max_size=3),
    st.integers(0, 6),
)
def test_no_chain_of_runs_counts_a_trained_instruction_as_held_out(tmp_path_factory, chain, rebound):
    root, split_seed, init = tmp_path_factory.mktemp("chain"), None, None
    train(run := root / "first", steps=(steps := 20))
    trained = texts("train", None)
    for number, (move, drawn) in enumerate(chain):
        if move == "ship":
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(sys, "argv", ["ship", str(run), str(run := root / f"shipped{number}")])
                runpy.run_path(str(ROOT / "docs/ship.py"), run_name="__main__")
            continue
        if move == "init" or run.name.startswith("shipped"):
            init, run, split_seed, steps = run, root / str(number), drawn, 0
        steps += 20
        record = train(run, f"task.put_few.split_seed = {split_seed}", init=init, steps=steps)
        trained |= texts("train", split_seed)
        assert ("test" in record["metrics"]) == bool(texts("test", split_seed) - trained)
    loaded = zoo.load(run, bindings=[f"task.put_few.split_seed = {rebound}"])
    metrics = loaded.evaluate(Selection(["test"], 100), breakdown=True)
    scored = {name: set(scores["by"]["instruction"]) for name, scores in metrics.items()}
    assert scored.get("test", set()) == texts("test", rebound) - trained
    assert scored.get("test_seen", set()) == texts("test", rebound) & trained


def test_a_split_with_nothing_unseen_has_no_score_and_every_table_says_so(cli, tmp_path):
    swapped = ["task.put_few.trained = ['teddy', 'plate']", "task.put_few.held_out = ['mug', 'basketball']"]
    record = train(run := tmp_path / "run", *swapped, init=SHIPPED)
    assert list(record["metrics"]) == ["train", "test_seen"]
    assert record["history"]["earlier_runs"][0]["step"] == record["init"]["step"] == record["init"]["steps"]
    assert all("_seen" in text and "seen in training" in text for text in reports(cli, run))
    with pytest.raises(ZooError, match="trained on all of the test instructions"):
        zoo.load(run).make_env("test")


def test_a_run_of_the_last_release_gets_its_history_from_its_config(tmp_path):
    run = shutil.copytree(ROOT / "tests/released/6b76714/transfer", tmp_path / "run")
    metrics = zoo.load(run).evaluate(Selection(["test"], 60), breakdown=True)
    assert set(metrics["test_seen"]["by"]["instruction"]) == texts("test", 1) & texts("train", None)
    (run / "origin.json").unlink()
    assert (
        "first weights"
        in zoo.load(run).evaluate(Selection(["test"], 2))["test"]["qualifiers"]["unchecked"][0]
    )


def test_an_unfinished_source_is_recorded(tmp_path):
    source = shutil.copytree(ROOT / "tests/released/v1/interrupted/grid", tmp_path / "source")
    record = train(tmp_path / "run", init=source)
    assert 0 < record["init"]["step"] < record["init"]["steps"]
    assert record["metrics"]["test"]["qualifiers"]["unfinished_init"][0] == record["init"]["step"]
    assert zoo.load(source).evaluate(Selection(["test"], 2))["test"]["qualifiers"]["unfinished"]


def test_a_word_that_only_the_test_has_is_shown_and_one_that_the_agent_lacks_is_refused(
    cli, tmp_path, own_registry
):
    (tmp_path / "grabbing.py").write_text(
        "from registry import register\n"
        "from zoo.worlds.tasks import Goal, Task\n"
        "register('task', 'grab')(lambda: Task(['mug', 'hat'], ['red'],\n"
        "    [[Goal('Lift a mug.', 'lift', 'mug'), Goal('lift a hat', 'lift', 'hat')]],"
        " [Goal('grab a hat', 'lift', 'hat')]))"
    )
    (gin := tmp_path / "grab.gin").write_text("import grabbing\nworld.grid.task = @task.grab\n")
    printed = cli(
        "run", *flags(*QUICK_AGENT, str(gin), *BRIEF), "--steps", 20, "--out", run := tmp_path / "run"
    )
    assert results(run)["metrics"]["test"]["qualifiers"]["untrained_words"] == ["grab"]
    assert all("untrained words: grab" in text for text in [printed, *reports(cli, run)])
    assert "does not know the word" in cli(
        "evaluate", SHIPPED, "--bind", "world.grid.task = @task.negation", status=2
    )


def test_greedy_actions_are_the_most_likely_and_are_recorded(cli):
    arguments = ["evaluate", SHIPPED, "--split", "train", "--episodes", 3, "--greedy"]
    assert json.loads(cli(*arguments, "--json"))["metrics"]["train"]["qualifiers"]["actions"] == "greedy"
    assert "greedy actions" in cli(*arguments)
    run = experiment(*QUICK_AGENT)
    image = run.make_env().reset(seed=0)[0]["image"]
    assert [
        len({run.act(image, "lift a mug", greedy=greedy)[0] for _ in range(20)}) > 1
        for greedy in (True, False)
    ] == [False, True]


def test_overlap_in_a_file_stands_beside_the_published_score(cli, tiny, tmp_path):
    test = tiny.splits["test"]
    leaky = replace(tiny, splits={**tiny.splits, "train": Split.join([tiny.splits["train"], test[:2]])})
    write_dataset(leaky, file := tmp_path / "leaky.txt")
    printed = cli("run", *flags(*QUICK_GSCAN), "--data", file, "--steps", 2, "--out", run := tmp_path / "run")
    scores = results(run)["metrics"]["test"]
    assert (scores["episodes"], scores["seen"]) == (len(test), 2 / len(test))
    assert scores["unseen_accuracy"] == zoo.load(run).evaluate(Selection(["A"]))["test"]["unseen_accuracy"]
    assert all("seen in training" in text for text in [printed, *reports(cli, run)])
    rows = csv.DictReader((run / "report.csv").read_text().splitlines())
    assert {row["split"] for row in rows if "seen in training" in row["notes"]} == {"test"}

    cli("evaluate", run, "--split", "A", "--predictions", predictions := tmp_path / "p.json")
    predictions.write_text(predictions.read_text().replace('"split":"test"', '"split":"A"'))
    scored = json.loads(cli("score", predictions, "--data", file, "--json"))["metrics"]["test"]
    assert (scored["accuracy"], scored["seen"], scored["episodes"]) == (
        scores["accuracy"],
        scores["seen"],
        len(test),
    )


def test_examples_follow_the_weights_to_another_file(tiny, tiny_file, tmp_path):
    write_dataset(
        replace(tiny, splits={"train": tiny.splits["visual"], "test": tiny.splits["test"]}),
        other := tmp_path / "other.txt",
    )
    zoo.train(*QUICK_GSCAN, data=other, steps=1, out=tmp_path / "first")
    other.unlink()
    metrics = zoo.train(
        *QUICK_GSCAN, data=tiny_file, steps=1, init=tmp_path / "first", out=tmp_path / "second"
    )["metrics"]
    assert (metrics["visual"]["seen"], metrics["test"]["seen"]) == (1, 0)
    assert metrics["visual"]["qualifiers"]["training_cases"] == len(tiny.splits["visual"])


def test_a_digest_is_of_the_command_and_scene_alone(small):
    train = small.splits["train"]
    keys = {
        (small.phrases[p].command, a.tobytes(), o.tobytes())
        for p, a, o in zip(train.phrase, train.agent, train.objects, strict=True)
    }
    assert len(np.unique(digests(small, train))) == len(keys)
    objects = np.pad(train.objects[:, ::-1], ((0, 0), (0, 2), (0, 0)))
    objects[..., 1] = len(small.colors) - 1 - objects[..., 1]
    respelt = replace(small, colors=small.colors[::-1])
    assert (digests(respelt, replace(train, objects=objects)) == digests(small, train)).all()


def test_augmentation_is_shown_for_a_new_run_and_an_old_record(cli, tmp_path):
    record = zoo.train(*QUICK_GSCAN, "gin/parts/geca.gin", steps=1, out=tmp_path / "new")
    added = {name: scores["qualifiers"].get("augmented") for name, scores in record["metrics"].items()}
    assert added["visual"] > 0
    assert added["adverb_2"] is None
    shutil.copytree(ROOT / "tests/released/6b76714/geca", tmp_path / "old")
    assert all(
        "augmentation added" in text for name in ("new", "old") for text in reports(cli, tmp_path / name)
    )


def test_published_figures_stand_only_beside_gscans_commands_and_rules(tiny):
    assert tiny.is_standard()
    assert not replace(tiny, rules=Rules(heavy_sizes=(1,))).is_standard()
    odd = [phrase._replace(command=(*phrase.command, "twice")) for phrase in tiny.phrases]
    assert not replace(tiny, phrases=tuple(odd)).is_standard()


@pytest.mark.parametrize("model", ["seq2seq", "semantic"])
def test_the_limit_on_tokens_follows_the_data(model):
    protocol = "sequence" if model == "seq2seq" else "stepwise"
    run = experiment(f"gin/gscan_{model}.gin", QUICK_GSCAN[1], f"protocol.{protocol}.max_tokens = 2")
    lengths = map(len, run.predict(run.dataset.split("test")[:40]))
    assert 2 < max(lengths) <= run.dataset.longest_answer() + 1
