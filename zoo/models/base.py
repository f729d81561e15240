"""What learners and evaluation need of an agent, and how any torch module becomes one."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Annotated, Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from registry import ConfigError, Kind
from zoo.models._interfaces import having
from zoo.worlds.base import Spaces, World


class Observation(NamedTuple):
    """All that an agent is given. Fields start with `[time, batch]`, or `[batch]` for a step."""

    image: Tensor  # Pixels, or tile ids if the vision takes them.
    instruction: Tensor  # Token ids, or the text's bytes if the language encoder takes those.
    reward: Tensor  # From the step before.
    start: Tensor  # Whether an episode begins here.


class Decision(NamedTuple):
    logits: Tensor
    value: Tensor
    state: Tensor  # [batch, state_size], after the last step


class BaseAgent(nn.Module):
    """`forward(observation, state)` unrolls over `[time, batch]`, and returns a `Decision`."""

    spaces: Spaces
    state_size: int
    acts = True  # Whether its logits are over the world's actions.
    greedy = False  # Whether they are action values.
    frames: int | None = None  # If it depends only on so many of the latest steps, that number.

    @property
    def network(self) -> nn.Module:
        """The module that is stored, and whose parts go by name."""
        return self

    @property
    def takes_tiles(self) -> bool:
        return False

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def initial_state(self, batch: int) -> Tensor:
        return torch.zeros(batch, self.state_size, device=self.device)

    def step(self, observation: Observation, state: Tensor) -> Decision:
        """One step of `[batch]`."""
        logits, value, state = self(
            Observation(*(field.to(state.device)[None] for field in observation)), state
        )
        return Decision(logits[0], value[0], state)

    def perceive(self, world: World, rows: np.ndarray, reward: np.ndarray, start: np.ndarray) -> Observation:
        """What a world shows now, in the cheapest form that this agent takes."""
        image = world.tiles(rows) if self.takes_tiles else world.images(rows)
        arrays = (image, world.instructions(rows), (reward * ~start).astype(np.float32), start.copy())
        return Observation(*map(torch.from_numpy, arrays))

    @contextlib.contextmanager
    def acting(self) -> Iterator[None]:
        """No gradients and no noise."""
        if training := self.network.training:
            self.eval()
        try:
            with torch.no_grad():
                yield
        finally:
            if training:
                self.train()


class _OwnAgent(BaseAgent):
    """Unrolls a user's module, which takes one step at a time, and clears its state where episodes begin."""

    def __init__(self, module: nn.Module, spaces: Spaces) -> None:
        super().__init__()
        own: Any = having(module, "an agent", "state_size", "parameters")
        if not list(module.parameters()):
            raise ConfigError(f"{type(module).__name__} cannot be an agent: it has no parameters")
        self.module, self.state_size, self.greedy = module, own.state_size, getattr(own, "greedy", False)
        self.spaces = replace(spaces, as_text=True) if getattr(own, "takes_text", False) else spaces
        self.frames = None if self.state_size else 1
        self._try()

    @property
    def network(self) -> nn.Module:
        return self.module

    def _try(self) -> None:
        spaces, batch = self.spaces, 2
        image = torch.zeros(batch, spaces.height, spaces.width, 3, dtype=torch.uint8)
        words = torch.from_numpy(np.array([spaces.encode(" ".join(spaces.words[:1]))] * batch))
        observation = Observation(image, words, torch.zeros(batch), torch.ones(batch, dtype=torch.bool))
        with self.acting():
            given = self.module(observation, self.initial_state(batch))
        found = [
            tuple(getattr(part, "shape", ())) for part in (given if isinstance(given, tuple) else [given])
        ]
        if found != (wanted := [(batch, len(spaces.actions)), (batch,), (batch, self.state_size)]):
            raise ConfigError(
                f"{type(self.module).__name__} cannot be an agent: for a batch of {batch}, forward(observation, "
                f"state) must return logits, values and a state of the shapes {wanted}, and returns {found}"
            )

    def forward(self, observation: Observation, state: Tensor) -> Decision:
        if not self.state_size:
            flat = Observation(*(field.flatten(0, 1) for field in observation))
            logits, values, _ = self.module(flat, state.new_zeros(len(flat.start), 0))
            shape = observation.start.shape
            return Decision(logits.unflatten(0, shape), values.unflatten(0, shape), state)
        steps = []
        for now in map(Observation._make, zip(*observation, strict=True)):
            *outputs, state = self.module(now, state * ~now.start[:, None])
            steps.append(outputs)
        logits, values = map(torch.stack, zip(*steps, strict=True))
        return Decision(logits, values, state)


AgentFactory = Annotated[Callable[[Spaces], nn.Module], Kind("agent")]


def build_agent(factory: AgentFactory, spaces: Spaces) -> BaseAgent:
    module = factory(spaces)
    return module if isinstance(module, BaseAgent) else _OwnAgent(module, spaces)
