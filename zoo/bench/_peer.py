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
from zoo.worlds.base import World
from zoo.worlds.env import Arrays, WorldEnv, _spaces_of

# Reward alone, Adam, and a plain LSTM.
_COMMON = Bind(
    "learner.vtrace.guidance = @guidance.none\nlearner.vtrace.optimizer = @optimizer.adam\nmemory.lstm.skip = False"
)
PEER = "sb3-contrib RecurrentPPO"
_TASKS = {"grid": ("gin/grid_put_scrolling.gin", 10), "room color-shape": ("gin/room_color_shape.gin", 3.5)}


class _TileEnv(WorldEnv):
    def __init__(self, world: World) -> None:
        super().__init__(world)
        self.observation_space = _spaces_of(world, tiles=True)[0]

    def _observe(self) -> Arrays:
        rows = self.world.rows
        return {"image": self.world.tiles(rows)[0], "instruction": self.world.instructions(rows)[0]}


def peer(quick: bool) -> Iterator[Figure]:
    for name, (file, target) in _TASKS.items():
        small = [Bind("learner.vtrace.envs = 2")] if quick else []
        settings = load_config([file, _COMMON, *small]).root.factory()()
        experiment = settings.experiment(Context())
        with contextlib.closing(experiment.learner(settings.steps)) as learner:
            batch = {"envs": learner.envs, "n_steps": learner.unroll, "batch_size": learner.steps_per_update}
            ours, theirs = _rates(
                learner, recurrent_ppo(settings.experiment(Context()), n_epochs=1, **batch), quick
            )
        yield Figure(f"{name} training", "frames/s", ours, theirs, PEER, target)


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


def recurrent_ppo(
    experiment: Any, envs: int, tiles: bool = False, policy: Any = None, **settings: Any
) -> Any:
    """The peer, on the experiment's world and with its network. `tiles` gives it our fast paths too."""
    contrib = import_extra("sb3_contrib", "bench")
    from sb3_contrib.common.recurrent.policies import RecurrentMultiInputActorCriticPolicy
    from stable_baselines3.common.torch_layers import BaseFeaturesExtractor, MlpExtractor
    from stable_baselines3.common.vec_env import DummyVecEnv

    class Trunk(BaseFeaturesExtractor):
        """The agent's own vision, language and fusion, called as plain modules."""

        def __init__(self, space: Any, agent: Agent) -> None:
            super().__init__(space, agent.fusion.size)
            self.vision, self.language, self.fusion = agent.vision, agent.language, agent.fusion
            self._fuse = agent._fuse

        def forward(self, observations: dict[str, Tensor]) -> Tensor:
            image, words = observations["image"], observations["instruction"].long()
            if tiles:
                return self._fuse(image.long(), words)
            return self.fusion(self.vision(image.permute(0, 2, 3, 1)), self.language(words))

    class Skipping(RecurrentMultiInputActorCriticPolicy):
        """Passes the LSTM's input on beside its output."""

        def _build_mlp_extractor(self) -> None:
            self.mlp_extractor = MlpExtractor(self.lstm_output_dim + self.features_dim, [], torch.nn.Identity)

        @staticmethod
        def _process_sequence(features: Tensor, *arguments: Any) -> tuple[Tensor, Any]:
            outputs, state = RecurrentMultiInputActorCriticPolicy._process_sequence(features, *arguments)
            return torch.cat([outputs, features], dim=1), state

    memory = experiment.model.memory
    network = {
        "features_extractor_class": Trunk,
        "features_extractor_kwargs": {"agent": experiment.model},
        "normalize_images": False,
        "net_arch": [],
        "lstm_hidden_size": memory.cell.hidden_size,
        "shared_lstm": True,
        "enable_critic_lstm": False,
        **(policy or {}),
    }
    return contrib.RecurrentPPO(
        Skipping if memory.skip else "MultiInputLstmPolicy",
        DummyVecEnv([lambda: (_TileEnv if tiles else WorldEnv)(experiment.world(1, "train"))] * envs),
        policy_kwargs=network,
        device=torch.device("cpu"),
        **settings,
    )
