"""The three gSCAN protocols: they learn, and nothing that reveals the answer reaches a model."""

import functools
import json
import random
from dataclasses import replace

import numpy as np
import pytest
import torch

import registry
import zoo
from support import QUICK_GSCAN, experiment, members, same_weights, weights
from zoo.experiments.base import Selection
from zoo.learning.protocols._moves import read_moves, settle
from zoo.learning.protocols.assisted import Assisted
from zoo.learning.samplers import Draw
from zoo.models.seq2seq import Seq2seq
from zoo.worlds.gscan.dataset import Phrase, Split
from zoo.worlds.gscan.lexicon import Lexicon
from zoo.worlds.gscan.rules import LEFT, PUSH, RIGHT, STAY, WALK, Manner
from zoo.worlds.gscan.writer import write_dataset

SMALL = [
    "gin/parts/quick_gscan.gin",
    "optimizer.adam.learning_rate = 0.01",
    "learner.supervised.batch_size = 128",
]


def trained(*lines, steps):
    built = experiment(*lines)
    built.learner(steps).train(0, steps)
    return built


@functools.cache
def assisted():
    return trained("gin/gscan_fast.gin", *SMALL, steps=500)


def test_the_papers_model_learns_in_closed_loop():
    scores = assisted().evaluate(Selection(["test", "adverb_2"], 300))
    assert min(split[name] for split in scores.values() for name in ("accuracy", "grounding")) > 0.85


def test_the_unaided_model_learns_another_language_from_a_file(tmp_path):
    data = experiment("gin/gscan_unaided.gin", "gin/parts/other_language.gin", *SMALL).dataset
    write_dataset(
        replace(data, splits={name: split[::3] for name, split in data.splits.items()}),
        path := tmp_path / "d.txt",
    )
    built = trained(
        "gin/gscan_unaided.gin",
        *SMALL[1:],
        "experiment.gscan.data = @data.file",
        f"data.file.path = '{path}'",
        steps=600,
    )
    assert "push" not in built.lexicon.words
    assert built.evaluate(Selection(["test"], 300))["test"]["accuracy"] > 0.85


@pytest.mark.parametrize("selector", members("protocol"))
def test_predictions_depend_on_neither_object_order_nor_the_benchmarks_notes(selector, small):
    protocol = (
        assisted().protocol
        if selector == "protocol.assisted"
        else registry.get(selector).target(Lexicon.of(small), small.rules)
    )
    split, rng = small.splits["test"][::40], np.random.default_rng(0)
    order = rng.permuted(np.tile(np.arange(split.objects.shape[1]), (len(split), 1)), axis=1)
    objects = np.take_along_axis(split.objects, order[..., None], 1)
    shuffled = Split(
        split.phrase, rng.permutation(split.sequence), split.agent, objects, rng.permutation(split.target)
    )
    bare = replace(small, phrases=tuple(Phrase(phrase.command) for phrase in small.phrases))
    first, second = protocol.play(small, split), protocol.play(bare, shuffled)
    assert [first.answers(row) for row in range(len(split))] == [
        second.answers(row) for row in range(len(split))
    ]
    assert np.take_along_axis(first.objects, order, 1) == pytest.approx(second.objects, abs=1e-5)


@pytest.mark.parametrize("name", ["gscan_unaided", "gscan_seq2seq"])
def test_scrambling_the_forbidden_fields_changes_no_weight(name, tiny_file, tmp_path):
    content, rng = json.loads(tiny_file.read_text()), random.Random(0)
    for example in content["examples"]["train"]:
        scene = example["situation"]
        objects = rng.sample(list(scene["placed_objects"].values()), len(scene["placed_objects"]))
        scene |= {
            "placed_objects": dict(enumerate(objects)),
            "target_object": rng.choice(objects),
            "direction_to_target": "n",
        }
        example |= {
            "manner": "cautiously",
            "verb_in_command": rng.choice(["push", "pull"]),
            "meaning": "x",
            "referred_target": "",
        }
    (scrambled := tmp_path / "scrambled.txt").write_text(json.dumps(content))
    for file in (tiny_file, scrambled):
        bindings = ["run.evaluations = 0", "learner.supervised.batch_size = 8"]
        zoo.train(
            f"gin/{name}.gin",
            "gin/parts/geca.gin",
            bindings=bindings,
            data=file,
            steps=3,
            out=tmp_path / file.stem,
        )
    assert same_weights(weights(tmp_path / "dataset"), weights(tmp_path / "scrambled"))


def test_the_unaided_labels_know_no_adverb(small):
    batch, losses = Draw(np.arange(0, 20_000, 50), np.ones((400, 4), dtype=bool)), []
    for rules in (small.rules, replace(small.rules, manners={})):
        torch.manual_seed(0)
        protocol = registry.get("protocol.unaided").target(Lexicon.of(small), rules)
        losses.append(protocol.training_set(replace(small, rules=rules), small.splits["train"]).loss(batch))
    assert torch.equal(*losses)


def test_moves_are_read_from_tokens_alone():
    assert read_moves((STAY, RIGHT, WALK, STAY, PUSH)) == ([(1, WALK), (0, PUSH)], [Manner(before=(STAY,))])
    assert len(read_moves((LEFT, RIGHT, WALK)).manners) == 3, "one straight move leaves its manner open"
    assert read_moves((WALK, STAY, WALK, WALK)).manners == []


def test_an_open_manner_is_settled_by_another_example_or_else_put_after_the_turn():
    straight, turning = read_moves((STAY, WALK)), read_moves((STAY, RIGHT, WALK))
    assert settle([straight]) == [Manner(between=(STAY,))]
    assert settle([straight, turning]) == [Manner(before=(STAY,))] * 2


def test_the_assisted_labels_spell_the_answer(small, monkeypatch):
    """A model that outputs each training label in turn is exactly right."""
    protocol, split = Assisted(Lexicon.of(small), small.rules), small.splits["train"][::701]
    for row in range(len(split)):
        labels = iter(torch.from_numpy(protocol.training_set(small, split[row : row + 1]).labels % 4).long())
        monkeypatch.setattr(
            protocol.model.prediction, "decide", lambda *_, labels=labels: torch.eye(4)[next(labels)][:, None]
        )
        assert protocol.play(small, split[row : row + 1]).answers(0) == small.sequences[split.sequence[row]]


def test_seq2seq_has_the_benchmarks_size():
    assert sum(parameter.numel() for parameter in Seq2seq(19, 11).parameters()) == 440_275


def test_seq2seq_memorises_a_few_examples(tiny_file):
    lines = [
        "experiment.gscan.data = @data.file",
        f"data.file.path = '{tiny_file}'",
        "learner.supervised.batch_size = 8",
    ]
    lines += ["model.seq2seq.dropout = 0.0", "model.seq2seq.size = 32", "optimizer.adam.learning_rate = 0.01"]
    assert (
        trained("gin/gscan_seq2seq.gin", *lines, steps=80).evaluate(Selection(["train"]))["train"]["accuracy"]
        >= 0.8
    )


@pytest.mark.parametrize(
    "line",
    [f"model.assisted.{kind} = @{name}" for kind in ("grounding", "prediction") for name in members(kind)]
    + [f"{slot}_REGULARIZER = @{name}" for slot in ("WORD", "INPUT") for name in members("regularizer")]
    + [f"learner.supervised.{kind} = @{name}" for kind in ("sampler", "optimizer") for name in members(kind)]
    + [
        f"{part}.command = @{name}"
        for part in ("grounding.attention", "per_node")
        for name in members("command")
    ],
)
def test_one_line_swaps_a_part_of_the_papers_model(line):
    learner = experiment(*QUICK_GSCAN, line).learner(20)
    assert learner.train(0, 10)["loss"] > learner.train(10, 20)["loss"]


@pytest.mark.parametrize(("name", "head"), [("gscan", "prediction.networks"), ("gscan_unaided", "direction")])
def test_an_output_that_is_not_counted_gets_no_gradient(name, head):
    built = experiment(f"gin/{name}.gin", QUICK_GSCAN[1])
    training_set = built.protocol.training_set(built.dataset, built.dataset.splits["train"])
    counted = np.ones_like(training_set.labels[:50], dtype=bool)
    counted[1:, 0] = False
    gradients = []
    for others in (np.arange(1, 50), np.arange(500, 549)):
        built.model.eval().zero_grad()
        training_set.loss(Draw(np.append(0, others), counted)).backward()
        gradients.append(list(built.model.get_submodule(head).parameters())[-1].grad[:4].clone())
    assert gradients[0].any()
    torch.testing.assert_close(*gradients)
