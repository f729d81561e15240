"""A plain tianshou script: its PPO, collector, buffer and trainer, on the zoo's grid and agent."""

import argparse
from functools import partial

import torch
from tianshou.algorithm import PPO
from tianshou.algorithm.modelfree.reinforce import ProbabilisticActorPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.trainer import OnPolicyTrainerParams

from zoo.components.fusion import FiLM
from zoo.components.memory import NoMemory
from zoo.components.vision import TileVision
from zoo.learning.networks import Actor, Critic
from zoo.learning.vector import WorldVectorEnv
from zoo.models.agent import Agent
from zoo.worlds.grid.world import GridWorld
from zoo.worlds.tasks import ColorShape

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--quick", action="store_true")
quick = parser.parse_args().quick

task = partial(ColorShape, shapes=["tv", "ball"], colors=["blue", "yellow"], held_out_shapes=["hat"])
world = partial(GridWorld, task=task, view="scrolling", window=17)
envs = WorldVectorEnv(world(48), tiles=True)
actor = Actor(Agent(envs.world.spaces, vision=TileVision, fusion=partial(FiLM, channels=4), memory=NoMemory))
policy = ProbabilisticActorPolicy(
    actor=actor,
    dist_fn=lambda logits: torch.distributions.Categorical(logits=logits),
    action_space=envs.action_space[0],
    action_scaling=False,
)
ppo = PPO(
    policy=policy, critic=Critic(actor), optim=AdamOptimizerFactory(lr=0.003), gamma=0.95, max_grad_norm=1.0
)
ppo.run_training(
    OnPolicyTrainerParams(
        training_collector=Collector(ppo, envs, VectorReplayBuffer(960, len(envs))),
        max_epochs=1 if quick else 6,
        epoch_num_steps=960 if quick else 48_000,
        collection_step_num_env_steps=960,
        batch_size=480,
        update_step_num_repetitions=2,
    )
)
for split in ("train", "test"):
    collector = Collector(ppo, WorldVectorEnv(world(10, split), tiles=True))
    played = collector.collect(n_episode=10 if quick else 500, reset_before_collect=True)
    print(f"{split}: {played.returns_stat.mean:.1%} of episodes rewarded")
