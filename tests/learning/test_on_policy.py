import functools

import numpy as np
import pytest
import torch
from tianshou.algorithm.algorithm_base import OnPolicyAlgorithm
from tianshou.data.collector import BaseCollector

from support import QUICK_AGENT, SMALL_BATCH, Cue, experiment
from zoo.components.fusion import Concatenation
from zoo.components.language import NoLanguage
from zoo.components.memory import LSTMMemory, NoMemory
from zoo.components.vision import TileVision
from zoo.errors import ConfigError
from zoo.experiments._episodes import play
from zoo.learning.actors import Arena
from zoo.learning.guidance import ExpertGuidance
from zoo.learning.onpolicy import ppo
from zoo.learning.optimizers import Adam
from zoo.learning.reinforcement import PPO, VTrace
from zoo.models.agent import Agent


def cue_learner(kind, memory=LSTMMemory, cut_off=False, **settings):
    vision, fusion = functools.partial(TileVision, channels=[8]), functools.partial(Concatenation, size=16)
    agent = Agent(Cue.spaces, vision=vision, language=NoLanguage, fusion=fusion, memory=memory)
    arena = Arena(functools.partial(Cue, cut_off=cut_off), None, 10**6)
    return agent, kind(
        agent, arena, envs=32, unroll=7, optimizer=functools.partial(Adam, learning_rate=0.005), **settings
    )


@pytest.mark.parametrize("kind", [VTrace, PPO])
@pytest.mark.parametrize(("memory", "low", "high"), [(LSTMMemory, 0.95, 1), (NoMemory, 0.4, 0.6)])
def test_a_task_that_needs_memory_is_solved_only_with_it(kind, memory, low, high):
    agent, learner = cue_learner(kind, memory)
    assert isinstance(learner.algorithm, OnPolicyAlgorithm)
    assert isinstance(learner.collector, BaseCollector)
    learner.train(0, (60 if kind is VTrace else 30) * 32 * 7)
    assert low <= np.mean([episode.success for episode in play(agent, Cue(400), 400)]) <= high


def test_the_learner_replays_the_actors_logits():
    lines = [
        "world.grid.time_limit = 6",
        "agent.situated.previous_reward = True",
        "learner.vtrace.unroll = 10",
    ]
    learner = experiment(*QUICK_AGENT, *lines).learner(10**6)
    learner.train(0, 1)
    unroll, _ = learner.collector.gather()
    assert unroll.state.any()
    assert unroll.observation.start[1:].any()
    torch.testing.assert_close(learner.algorithm.replay(unroll).log_policy, unroll.behaviour)


@pytest.mark.parametrize("cut_off", [True, False])
def test_a_time_limit_bootstraps_from_the_last_frame_and_an_ending_does_not(cut_off):
    agent, learner = cue_learner(VTrace, cut_off=cut_off, discount=0.5)
    learner.collector.reset()
    unroll, episodes = learner.collector.gather()
    values = agent(unroll.observation, unroll.state).value
    targets = learner.algorithm.targets(unroll, values, torch.ones_like(values), 1, 1).values

    def value_after(steps):
        """Of a blank frame that carries the same episode on."""
        longer = type(unroll.observation)(
            *(torch.cat([field[:steps], field[1:2]]) for field in unroll.observation)
        )
        return agent(longer, unroll.state).value[-1]

    torch.testing.assert_close(targets[2], unroll.reward[2] + 0.5 * cut_off * value_after(3))
    torch.testing.assert_close(targets[6], 0.5 * value_after(7))
    assert episodes[:, 1].tolist() == [3] * 64


def test_guidance_anneals_away():
    guidance = ExpertGuidance(weight=2, until=0.5, drive=0.8, drive_until=0.25, point=3)
    assert [guidance(progress) for progress in (0, 0.25, 0.5, 1)] == [
        (2, 0.8, 3),
        (1, 0, 1.5),
        (0, 0, 0),
        (0, 0, 0),
    ]


def test_pointing_can_outlast_the_advice():
    guidance = ExpertGuidance(weight=2, until=0.5, point=3, keep_pointing=True)
    assert [guidance(progress) for progress in (0, 0.25, 1)] == [(2, 0, 3), (1, 0, 3), (0, 0, 3)]


def test_guidance_teaches_and_needs_an_expert():
    learner = experiment(
        *QUICK_AGENT, "learner.vtrace.unroll = 5", "learner.vtrace.policy_weight = 0.0"
    ).learner(10**6)
    first, _, last = (learner.train(start, start + 5000)["expert_loss"] for start in (0, 5000, 10_000))
    assert last < first - 0.05
    with pytest.raises(ConfigError, match="no scripted expert"):
        cue_learner(VTrace, guidance=ExpertGuidance)[1].train(0, 1)


def test_the_experts_steps_are_recorded_as_off_policy():
    learner = experiment(*QUICK_AGENT, "guidance.expert.drive = 1.0").learner(10**6)
    learner.train(0, 1)
    unroll, _ = learner.collector.gather()
    assert unroll.labels["expert_loss"].gather(-1, unroll.action[..., None]).all()
    assert not unroll.behaviour.exp()[~unroll.labels["expert_loss"]].any()


@pytest.mark.parametrize("regularizer", ["identity", "entreg"])
def test_ppos_ratio_is_one_before_any_update_and_its_advantages_are_normalized(monkeypatch, regularizer):
    lines = [
        *SMALL_BATCH,
        "experiment.situated.learner = @learner.ppo",
        "optimizer.adam.learning_rate = 1e-12",
    ]
    learner = experiment(
        *QUICK_AGENT, *lines, f"agent.situated.memory_regularizer = @regularizer.{regularizer}"
    ).learner(100)
    ratios, loss = [], ppo.clipped_loss
    monkeypatch.setattr(ppo, "clipped_loss", lambda *inputs: ratios.append(inputs[0]) or loss(*inputs))
    learner.train(0, 1)
    assert len(ratios) == 4
    torch.testing.assert_close(torch.cat(ratios), torch.ones(20, 2))
    moved, advantages = torch.tensor([1.1, 0.9, 1.0]), torch.tensor([1.0, -1.0, 0.0])
    assert loss(moved, 50 * advantages + 7, 0.2).item() == pytest.approx(-0.2 / 3)
