"""Tianshou's own algorithms, on an agent of ours."""

import functools
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from tianshou import algorithm, data, trainer
from tianshou.data import Batch
from tianshou.env import BaseVectorEnv

import zoo
from support import QUICK_AGENT, SMALL_BATCH, Cue, experiment, same_weights, weights
from zoo.components.fusion import Concatenation
from zoo.components.heads import ActorCritic, Dueling
from zoo.components.language import NoLanguage
from zoo.components.memory import FrameStack
from zoo.components.regularizers import EntReg
from zoo.components.vision import TileVision
from zoo.errors import ConfigError
from zoo.experiments._episodes import play
from zoo.learning.actors import Arena
from zoo.learning.losses._group import LossGroup
from zoo.learning.networks import Actor
from zoo.learning.onpolicy.collector import UnrollCollector
from zoo.learning.onpolicy.impala import Impala
from zoo.learning.onpolicy.policy import AgentPolicy
from zoo.learning.optimizers import Adam
from zoo.learning.stock import TianshouA2C, TianshouDQN, TianshouPPO
from zoo.learning.vector import WorldVectorEnv
from zoo.models.agent import Agent

OVERLAYS = [f"gin/parts/tianshou_{name}.gin" for name in ("ppo", "a2c", "dqn")]


def cue_agent(**parts):
    vision, fusion = functools.partial(TileVision, channels=[8]), functools.partial(Concatenation, size=16)
    memory = functools.partial(FrameStack, frames=3)
    return Agent(Cue.spaces, vision=vision, language=NoLanguage, fusion=fusion, memory=memory, **parts)


@pytest.mark.parametrize(
    ("kind", "stock"),
    [(TianshouPPO, algorithm.PPO), (TianshouA2C, algorithm.A2C), (TianshouDQN, algorithm.DQN)],
)
def test_each_solves_a_task_that_needs_its_stacked_frames(kind, stock):
    agent = cue_agent(head=Dueling if kind is TianshouDQN else ActorCritic)
    optimizer = functools.partial(Adam, learning_rate=0.03)
    learner = kind(agent, Arena(Cue, None, 2400), envs=16, unroll=6, optimizer=optimizer)
    built = (learner.algorithm, learner.collector, learner.collector.buffer)
    assert tuple(map(type, built)) == (stock, data.Collector, data.VectorReplayBuffer)
    learner.train(0, 2400)
    assert np.mean([episode.success for episode in play(agent, Cue(200), 200)]) > 0.9


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_one_line_gives_a_run_that_repeats_resumes_and_is_watched(cli, tmp_path, overlay):
    before = np.random.get_state()[1].copy()
    for name, steps in (("a", 40), ("b", 40), ("c", 20), ("c", 40)):
        found = zoo.train(*QUICK_AGENT, overlay, bindings=SMALL_BATCH, steps=steps, out=tmp_path / name)
    assert same_weights(weights(tmp_path / "a"), weights(tmp_path / "b"))
    assert [step for step, _ in found["curves"]["loss"]] == [20, 40]
    assert cli("watch", tmp_path / "c", "--split", "test").strip().endswith(".gif")
    assert np.array_equal(before, np.random.get_state()[1])


def test_a_memory_is_refused_and_frame_stacking_offered():
    with pytest.raises(ConfigError, match=r"@memory\.stack for frame stacking"):
        experiment(*QUICK_AGENT, "experiment.situated.learner = @learner.tianshou_ppo").learner(1)
    with pytest.raises(ConfigError, match=r"@head\.dueling"):
        experiment(*QUICK_AGENT, OVERLAYS[0], "experiment.situated.learner = @learner.tianshou_dqn").learner(
            1
        )


def test_a_regularizers_penalty_reaches_the_gradient():
    obs, gradients = WorldVectorEnv(Cue(4)).reset(seed=0)[0], []
    for penalty in (0.0, 1.0):
        torch.manual_seed(0)
        actor = Actor(cue_agent(fusion_regularizer=functools.partial(EntReg, penalty=penalty)))
        (0 * actor(obs)[0].sum()).backward()
        gradients.append(actor.agent.fusion.output[0].weight.grad.any().item())
    assert gradients == [False, True]


def test_our_vtrace_runs_in_a_plain_tianshou_script():
    policy = AgentPolicy(cue_agent())
    weights = {"policy_weight": 1.0, "value_weight": 0.5, "entropy_weight": 0.01}
    settings = SimpleNamespace(discount=0.9, trace_decay=1.0, rho_clip=1.0, trace_clip=1.0, **weights)
    vtrace = Impala(policy, Adam(policy.parameters(), learning_rate=0.03), LossGroup(policy.agent), settings)
    collector = UnrollCollector(policy, Cue(16), 6)
    assert isinstance(collector.env, BaseVectorEnv)
    params = trainer.OnPolicyTrainerParams(
        training_collector=collector,
        collection_step_num_env_steps=96,
        max_epochs=1,
        epoch_num_steps=2400,
        verbose=False,
        show_progress=False,
    )
    assert vtrace.run_training(params).train_step == 2400
    assert collector.collect(n_step=96).returns_stat.mean > 0.9
    assert (collector.buffer.unroll.reward.shape, vtrace.optimizer.updates) == ((6, 16), 25)


def test_dqn_resumes_with_its_replay_buffer_and_never_copies_it(monkeypatch, tmp_path):
    def learner():
        lines = [
            "learner.tianshou_dqn.envs = 4",
            "learner.tianshou_dqn.buffer_size = 120",
            "learner.tianshou_dqn.updates = 1",
        ]
        return experiment("gin/grid_color_shape.gin", OVERLAYS[2], *lines).learner(1000)

    monkeypatch.setattr(Batch, "isnull", None)
    first, second = learner(), learner()
    first.train(0, 200)
    torch.save(first.state_dict(), tmp_path / "state.pt")
    second.load_state_dict(torch.load(tmp_path / "state.pt", weights_only=True))
    before, after = (one.collector.buffer.sample(0)[0] for one in (first, second))
    assert len(after) == 120
    assert (before.act == after.act).all()
    assert (before.obs.image == after.obs.image).all()
    kept = []
    monkeypatch.setattr(second.collector, "reset_buffer", kept.append)
    second.train(80, 81)
    assert not kept
