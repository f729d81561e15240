"""The situated agent of Hill et al.: vision and language, fused, remembered and acted on."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Annotated, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from registry import Kind, register
from zoo.components.fusion import Concatenation, FusionFactory
from zoo.components.heads import ActorCritic, HeadFactory
from zoo.components.language import LanguageFactory, WordLSTM
from zoo.components.memory import LSTMMemory, MemoryFactory
from zoo.components.regularizers import Identity, Regularizer, RegularizerFactory
from zoo.components.shared_rows import SharedRows
from zoo.components.vision import PlainVision, VisionFactory
from zoo.worlds.base import Spaces, World


class Percept(NamedTuple):
    """All that the agent is given. Each field starts with `[time, batch]`, or with `[batch]` for one step."""

    image: Tensor  # Pixels, or tile ids if the vision takes them.
    instruction: Tensor
    reward: Tensor  # From the step before.
    start: Tensor  # Whether an episode begins here.


class Decision(NamedTuple):
    logits: Tensor
    value: Tensor
    state: Tensor  # [batch, state_size], after the last step


@register("agent", "situated")
class Agent(nn.Module):
    """Section 2's agent. A regularizer can wrap the output of each of its four stages."""

    def __init__(
        self,
        spaces: Spaces,
        *,
        vision: VisionFactory = PlainVision,
        language: LanguageFactory = WordLSTM,
        fusion: FusionFactory = Concatenation,
        memory: MemoryFactory = LSTMMemory,
        head: HeadFactory = ActorCritic,
        previous_reward: bool = False,
        vision_regularizer: RegularizerFactory = Identity,
        language_regularizer: RegularizerFactory = Identity,
        fusion_regularizer: RegularizerFactory = Identity,
        memory_regularizer: RegularizerFactory = Identity,
    ) -> None:
        super().__init__()
        self.spaces, self.previous_reward = spaces, previous_reward
        self.vision = vision(spaces.height, spaces.width, spaces.atlas)
        self.language = language(spaces.vocabulary)
        self.fusion = fusion(self.vision.shape, self.language.size)
        self.memory = memory(self.fusion.size + previous_reward)
        self.head = head(self.memory.size, len(spaces.actions))
        self.vision_regularizer = vision_regularizer(self.vision.shape[2])
        self.language_regularizer = language_regularizer(self.language.size)
        self.fusion_regularizer = fusion_regularizer(self.fusion.size)
        self.memory_regularizer = memory_regularizer(self.memory.size)
        self._meanings: dict[bytes, Tensor] | None = None

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def initial_state(self, batch: int) -> Tensor:
        return torch.zeros(batch, self.memory.state_size, device=self.device)

    def forward(self, percept: Percept, state: Tensor) -> Decision:
        """Unroll over `[time, batch]`."""
        seen = _regularized(self.vision(percept.image.flatten(0, 1)), self.vision_regularizer)
        asked = _regularized(self._read(percept.instruction.flatten(0, 1)), self.language_regularizer)
        x = self.fusion_regularizer(self.fusion(seen, asked)).unflatten(0, percept.start.shape)
        if self.previous_reward:
            x = torch.cat([x, percept.reward.unsqueeze(-1)], dim=-1)
        x, state = self.memory(x, state, percept.start)
        logits, value = self.head(self.memory_regularizer(x))
        return Decision(logits, value, state)

    def step(self, percept: Percept, state: Tensor) -> Decision:
        """One step of `[batch]`."""
        logits, value, state = self(Percept(*(field.to(state.device)[None] for field in percept)), state)
        return Decision(logits[0], value[0], state)

    def perceive(self, world: World, rows: np.ndarray, reward: np.ndarray, start: np.ndarray) -> Percept:
        """What a world shows now, in the cheapest form that this agent takes."""
        image = world.tiles(rows) if self.vision.takes_tiles else world.images(rows)
        arrays = (image, world.instructions(rows), (reward * ~start).astype(np.float32), start.copy())
        return Percept(*map(torch.from_numpy, arrays))

    @contextlib.contextmanager
    def acting(self) -> Iterator[None]:
        """No gradients and no noise. The weights must not change, so each instruction is read only once."""
        training, self._meanings = self.training, {}
        if training:
            self.eval()
        try:
            with torch.no_grad():
                yield
        finally:
            self._meanings = None
            if training:
                self.train()

    def _read(self, instructions: Tensor) -> SharedRows:
        array = instructions.cpu().contiguous().numpy()
        keys = array.view(f"V{array.itemsize * array.shape[1]}").ravel().tolist()
        example = dict(zip(keys, range(len(keys)), strict=True))
        number = dict(zip(example, range(len(example)), strict=True))
        index = torch.from_numpy(np.fromiter(map(number.__getitem__, keys), np.int64)).to(instructions.device)
        if self._meanings is None:
            return SharedRows(self.language(instructions[list(example.values())]), index)
        if new := [key for key in example if key not in self._meanings]:
            self._meanings.update(
                zip(new, self.language(instructions[[example[key] for key in new]]), strict=True)
            )
        return SharedRows(torch.stack([self._meanings[key] for key in example]), index)


AgentFactory = Annotated[Callable[..., Agent], Kind("agent")]


def _regularized(rows: SharedRows, regularizer: Regularizer) -> SharedRows:
    """Noise differs from row to row, so a regularizer needs them all."""
    return rows if isinstance(regularizer, Identity) else SharedRows(regularizer(rows.dense()))
