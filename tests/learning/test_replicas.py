import functools
import json
import multiprocessing
import os
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from support import QUICK_AGENT, Cue, flags
from zoo.components.fusion import Concatenation
from zoo.components.language import NoLanguage
from zoo.components.vision import TileVision
from zoo.errors import Diverged, ZooError
from zoo.experiments import _machine, runner
from zoo.experiments._episodes import play
from zoo.learning._arena import ThreadedArena
from zoo.learning._replicas import Replicas, replica_count
from zoo.learning.optimizers import Adam
from zoo.learning.reinforcement import PPO, VTrace
from zoo.models.agent import Agent

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks a learner")


def two_replicas(in_copy):
    """The first process's loss is `weights @ [1, 0]`, and its copy's is `in_copy(weights)`."""
    weights = torch.nn.Parameter(torch.zeros(2))
    unused = torch.nn.Parameter(torch.ones(1))
    first = os.getpid()
    optimizer = torch.optim.SGD([weights, unused], lr=1, weight_decay=1e-9)
    algorithm = SimpleNamespace(
        _optimize=lambda loss: (optimizer.zero_grad(), loss.backward(), optimizer.step())
    )

    def train(start, stop):
        algorithm._optimize(weights[0] if os.getpid() == first else in_copy(weights))
        return {"seen": weights[1].item(), "draw": torch.rand(()).item()}

    return Replicas(2, train, algorithm, [weights, unused]), weights, unused


def test_an_update_takes_the_mean_gradient_and_every_copy_sees_it():
    replicas, weights, unused = two_replicas(lambda weights: 4 * weights[1])
    assert [replicas.train(0, 1)["seen"] for _ in range(2)] == pytest.approx([-2, -4])
    replicas.close()
    assert weights.tolist() == pytest.approx([-1, -4])
    assert unused.grad is None
    assert not multiprocessing.active_children()


def diverge(weights):
    raise Diverged("not finite")


@pytest.mark.parametrize(("fault", "message"), [(diverge, "not finite"), (lambda _: os._exit(1), "has died")])
def test_a_copys_fault_ends_the_run_with_its_cause(fault, message):
    with pytest.raises(ZooError, match=message):
        two_replicas(fault)[0].train(0, 1)
    assert not multiprocessing.active_children()


def test_shares_are_equal_and_not_tiny():
    cpu = torch.device("cpu")
    assert [replica_count(threads, 48, cpu) for threads in (1, 2, 5, 64)] == [1, 2, 4, 6]
    assert replica_count(8, 15, cpu) == replica_count(8, 64, torch.device("meta")) == 1


@pytest.mark.parametrize("kind", [VTrace, PPO])
def test_two_copies_learn_a_task_that_needs_memory(kind):
    vision, fusion = functools.partial(TileVision, channels=[8]), functools.partial(Concatenation, size=16)
    agent = Agent(Cue.spaces, vision=vision, language=NoLanguage, fusion=fusion)
    optimizer = functools.partial(Adam, learning_rate=0.005)
    learner = kind(agent, ThreadedArena(Cue, None, 10**6).using(2), envs=32, unroll=7, optimizer=optimizer)
    learner.train(0, (updates := 60 if kind is VTrace else 30) * 32 * 7)
    learner.close()
    assert learner.collector.collect_step == updates * 16 * 7
    assert np.mean([episode.success for episode in play(agent, Cue(400), 400)]) >= 0.95


def test_a_lone_agent_takes_the_cores_unless_told_and_repeats_itself(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(_machine, "cores", lambda: 2)
    torch.set_num_threads(4)
    try:
        for name, lines in {"first": [], "second": [], "told": ["run.threads = 1"]}.items():
            cli("run", *flags(*QUICK_AGENT, *lines), "--steps", 1920, "--out", tmp_path / name)
    finally:
        torch.set_num_threads(1)
    first, second, told = (
        json.loads((tmp_path / n / "results.json").read_text()) for n in ("first", "second", "told")
    )
    assert [record["machine"]["threads"] for record in (first, told)] == [2, 1]
    assert first["curves"]["entropy"] == second["curves"]["entropy"] != told["curves"]["entropy"]


def test_taking_the_cores_adds_no_warning(cli, monkeypatch):
    def run(config, out):
        raise ZooError(f"warnings: {config.warnings}")

    monkeypatch.setattr(runner, "run", run)
    assert "warnings: ()" in cli("run", "--gin", "gin/room_put_few.gin", status=2)
