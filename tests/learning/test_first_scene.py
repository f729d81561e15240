"""The model that writes its whole answer from the first scene."""

import inspect
from dataclasses import replace

import numpy as np
import pytest
import torch

from support import experiment
from zoo.errors import DataError
from zoo.learning.protocols._patterns import read_answers
from zoo.models._reckoning import DeadReckoning
from zoo.worlds.gscan import rules, simulator
from zoo.worlds.gscan.rules import LEFT, PULL, PUSH, RIGHT, STAY, WALK, Manner

SMALL = ["gin/gscan_first_scene.gin", "gin/parts/quick_gscan.gin", "learner.supervised.batch_size = 48"]


def forbid_rules(patch):
    def refuse(*arguments, **options):
        raise AssertionError("a rule of the world ran")

    for module in (rules, simulator):
        for value in vars(module).values():
            if inspect.isfunction(value) and value.__module__ == module.__name__:
                patch.setattr(value, "__code__", refuse.__code__)
    for owner, name in ((simulator.Simulator, "__init__"), (Manner, "move"), (rules.Rules, "manner")):
        patch.setattr(owner, name, refuse)


@pytest.fixture(scope="module")
def trained():
    """On other words and rules, with left and right swapped in every answer, and no note of the target."""
    built = experiment(*SMALL, "gin/parts/other_language.gin")
    data, swap = built.dataset, {LEFT: RIGHT, RIGHT: LEFT}
    data = replace(
        data,
        sequences=tuple(tuple(swap.get(token, token) for token in tokens) for tokens in data.sequences),
        phrases=tuple(type(phrase)(phrase.command) for phrase in data.phrases),
        rules=rules.Rules(),
    )
    train = data.split("train")
    with pytest.MonkeyPatch.context() as patch:
        forbid_rules(patch)
        examples = built.protocol.training_set(data, replace(train, target=train.target * 0 - 1))
        built._learner(built.model, examples).train(0, 160)
    return built, data


def test_it_learns_and_answers_with_no_rule_of_the_world(trained, monkeypatch):
    built, data = trained
    forbid_rules(monkeypatch)
    with pytest.raises(AssertionError, match="a rule of the world"):
        simulator.solve(data, data.split("test"))
    for name in ("test", "adverb_2"):
        split = data.split(name)[:300]
        assert built.protocol.play(data, split).answers.match(data, split).mean() > 0.95


def test_what_a_token_does_is_learned(trained):
    tokens = torch.tensor([[WALK, LEFT, WALK, STAY, RIGHT, RIGHT, WALK, WALK, -1]])
    assert DeadReckoning(6)(tokens)[0][0, -1] == 0
    places, headings = trained[0].model.reckoning(tokens)
    assert (places[0, -1], headings[0, -1]) == (1 - 1j, -1j)  # In this data, `turn left` turns right.


def test_an_answer_ignores_the_order_of_the_objects_and_the_rest_of_its_batch(trained):
    built, data = trained
    split = data.split("test")[:40]
    reversed_objects = replace(split, objects=split.objects[:, ::-1].copy())
    together = built.predict(split, data)
    assert built.predict(reversed_objects, data) == together
    assert built.predict(split[7:8], data) == together[7:8]


def test_a_scene_turned_with_its_agent_gets_the_same_answer(trained):
    built, data = trained
    split, last = data.split("test")[:60], data.grid_size - 1
    objects, agent = split.objects.copy(), split.agent.copy()
    objects[..., 3], objects[..., 4] = split.objects[..., 4], last - split.objects[..., 3]
    agent[:, 0], agent[:, 1], agent[:, 2] = split.agent[:, 1], last - split.agent[:, 0], 1
    assert built.predict(replace(split, objects=objects, agent=agent), data) == built.predict(split, data)


def with_answer(small, tokens):
    """The training split, and one more example whose command is new."""
    train = small.split("train")
    new = replace(train[:1], phrase=np.array([len(small.phrases)]), sequence=np.array([len(small.sequences)]))
    phrases = (*small.phrases, small.phrases[0]._replace(command=("new",)))
    return replace(small, phrases=phrases, sequences=(*small.sequences, tokens)), train.join([train, new])


@pytest.mark.parametrize(
    ("tokens", "strings"),
    [
        ((LEFT, RIGHT, RIGHT, LEFT, WALK), [(), (LEFT, RIGHT, RIGHT, LEFT), ()]),
        ((STAY, WALK, STAY, PUSH), [(), (STAY,), ()]),
        ((STAY, RIGHT, WALK, STAY, WALK), [(STAY,), (), ()]),
        ((LEFT, WALK), [(), (), ()]),
        ((*[LEFT] * 5, WALK), [(LEFT,) * 4, (), ()]),
        ((), [(), (), ()]),
    ],
)
def test_one_example_is_read_as_the_plainest_manner(small, tokens, strings):
    answers = read_answers(*with_answer(small, tokens), slots=9, most_times=9)
    symbols = answers.table[-1][answers.case[-1]]
    assert [tuple((STAY, LEFT, RIGHT)[s - 1] for s in part if s > 0) for part in symbols] == strings


@pytest.mark.parametrize(
    ("tokens", "cause"),
    [
        ((PUSH, WALK), "some walks and then one verb"),
        ((WALK, PUSH, PULL), "some walks and then one verb"),
        ((STAY,), "some walks and then one verb"),
        ((*[STAY] * 9, WALK), "slots"),
        ((WALK, *[PUSH] * 10), "max_repeats"),
    ],
)
def test_an_answer_that_it_could_not_write_is_refused(small, tokens, cause):
    with pytest.raises(DataError, match=f"example {len(small.split('train'))}: .*{cause}"):
        read_answers(*with_answer(small, tokens), slots=9, most_times=9)
