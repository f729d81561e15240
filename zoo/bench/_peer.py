"""Our V-trace beside sb3-contrib's RecurrentPPO, with the same network and batch, and one epoch."""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from zoo.bench._timing import Figure, rates
from zoo.config import Bind, load_config
from zoo.errors import import_extra
from zoo.experiments.base import Context
from zoo.models.agent import Agent
from zoo.worlds.env import WorldEnv

# What the peer can do too: reward alone, Adam, and an LSTM with no skip connection.
_COMMON = Bind(
    "learner.vtrace.guidance = @guidance.none\nlearner.vtrace.optimizer = @optimizer.adam\nmemory.lstm.skip = False"
)
_TASKS = {"grid": ("gin/grid_put_scrolling.gin", 10), "room color-shape": ("gin/room_color_shape.gin", 3.5)}


def peer(quick: bool) -> Iterator[Figure]:
    for name, (file, target) in _TASKS.items():
        small = [Bind("learner.vtrace.envs = 2")] if quick else []
        settings = load_config([file, _COMMON, *small]).root.factory()()
        experiment = settings.experiment(Context())
        with contextlib.closing(experiment.learner(settings.steps)) as learner:
            ours, theirs = _rates(learner, _recurrent_ppo(settings.experiment(Context()), learner), quick)
        yield Figure(f"{name} training", "frames/s", ours, theirs, "sb3-contrib RecurrentPPO", target)


def _rates(learner: Any, model: Any, quick: bool) -> list[float]:
    size = learner.steps_per_update

    def ours() -> int:
        learner.train(0, size)
        return size

    def theirs() -> int:
        model.learn(size, reset_num_timesteps=False)
        return size

    with contextlib.closing(model.env):
        return rates(ours, theirs, budget=0 if quick else 10)


def _recurrent_ppo(experiment: Any, learner: Any) -> Any:
    contrib = import_extra("sb3_contrib", "bench")
    from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
    from stable_baselines3.common.vec_env import DummyVecEnv

    class Trunk(BaseFeaturesExtractor):
        """The agent's own vision, language and fusion, called as plain modules."""

        def __init__(self, space: Any, agent: Agent) -> None:
            super().__init__(space, agent.fusion.size)
            self.vision, self.language, self.fusion = agent.vision, agent.language, agent.fusion

        def forward(self, observations: dict[str, Tensor]) -> Tensor:
            seen = self.vision(observations["image"].permute(0, 2, 3, 1))
            return self.fusion(seen, self.language(observations["instruction"].long()))

    network = {
        "features_extractor_class": Trunk,
        "features_extractor_kwargs": {"agent": experiment.model},
        "normalize_images": False,
        "net_arch": [],
        "lstm_hidden_size": experiment.model.memory.size,
        "shared_lstm": True,
        "enable_critic_lstm": False,
    }
    return contrib.RecurrentPPO(
        "MultiInputLstmPolicy",
        DummyVecEnv([lambda: WorldEnv(experiment.world(1, "train"))] * learner.envs),
        n_steps=learner.unroll,
        batch_size=learner.steps_per_update,
        n_epochs=1,
        policy_kwargs=network,
        device=torch.device("cpu"),
    )
