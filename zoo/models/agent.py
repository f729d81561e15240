"""The situated agent of Hill et al.: vision and language, fused, remembered and acted on."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Annotated, Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from registry import Kind, register
from zoo.components._fast_paths import hooked, is_concrete, offers, runs_as
from zoo.components._instructions import read_instructions, remembering
from zoo.components.fusion import Concatenation, FusionFactory
from zoo.components.heads import ActorCritic, HeadFactory
from zoo.components.language import LanguageFactory, WordLSTM
from zoo.components.memory import LSTMMemory, MemoryFactory
from zoo.components.regularizers import Identity, Regularizer, RegularizerFactory
from zoo.components.shared_rows import SharedRows
from zoo.components.vision import PlainVision, VisionFactory
from zoo.models._interfaces import having
from zoo.worlds.base import Spaces, World


class Observation(NamedTuple):
    """An observation: all that the agent is given. Fields start with `[time, batch]`, or `[batch]` for a step."""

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
    """Section 2's agent. A regularizer can wrap the output of each of its four stages.

    Args:
        vision: The encoder of frames.
        language: The encoder of instructions.
        fusion: What joins the two.
        memory: The recurrent core.
        head: The last layer.
        previous_reward: Whether the memory is also given the reward of the step before.
        vision_regularizer: The regularizer on the image features.
        language_regularizer: The regularizer on the language features.
        fusion_regularizer: The regularizer on the fused features.
        memory_regularizer: The regularizer on the memory's output.
    """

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
        self.vision = having(vision(spaces.height, spaces.width, spaces.atlas), "a vision", "shape")
        self.language = having(language(spaces.vocabulary), "a language", "size")
        self.fusion = having(fusion(self.vision.shape, self.language.size), "a fusion", "size")
        self.memory = having(memory(self.fusion.size + previous_reward), "a memory", "size", "state_size")
        self.head = having(head(self.memory.size, len(spaces.actions)), "a head", "acts")
        self.vision_regularizer = vision_regularizer(self.vision.shape[2])
        self.language_regularizer = language_regularizer(self.language.size)
        self.fusion_regularizer = fusion_regularizer(self.fusion.size)
        self.memory_regularizer = memory_regularizer(self.memory.size)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def initial_state(self, batch: int) -> Tensor:
        return torch.zeros(batch, self.memory.state_size, device=self.device)

    def forward(self, observation: Observation, state: Tensor) -> Decision:
        """Unroll over `[time, batch]`."""
        x = self._fuse(observation.image.flatten(0, 1), observation.instruction.flatten(0, 1))
        x = self.fusion_regularizer(x).unflatten(0, observation.start.shape)
        if self.previous_reward:
            x = torch.cat([x, observation.reward.unsqueeze(-1)], dim=-1)
        x, state = self.memory(x, state, observation.start)
        logits, value = self.head(self.memory_regularizer(x))
        return Decision(logits, value, state)

    def _fuse(self, images: Tensor, instructions: Tensor) -> Tensor:
        """`fusion(vision(images), language(instructions))`, by the fast paths that those parts offer."""
        vision: Any = self.vision
        fusion: Any = self.fusion
        tiled = images.dim() == 3 and offers(vision, "shared_rows")
        image_features = vision.shared_rows(images) if tiled else SharedRows(vision(images))
        image_features = _regularized(image_features, self.vision_regularizer)
        if self.spaces.spare_words and is_concrete(instructions):
            longest = int(instructions.any(0).sum())
            instructions = instructions[:, : max(longest, self.spaces.usual_length)]
        language_features = _regularized(
            read_instructions(self.language, instructions), self.language_regularizer
        )
        if offers(fusion, "from_shared_rows"):
            return fusion.from_shared_rows(image_features, language_features)
        return fusion(image_features.dense(), language_features.dense())

    def step(self, observation: Observation, state: Tensor) -> Decision:
        """One step of `[batch]`."""
        logits, value, state = self(
            Observation(*(field.to(state.device)[None] for field in observation)), state
        )
        return Decision(logits[0], value[0], state)

    def perceive(self, world: World, rows: np.ndarray, reward: np.ndarray, start: np.ndarray) -> Observation:
        """What a world shows now, in the cheapest form that this agent takes."""
        tiled = getattr(self.vision, "takes_tiles", False) and not hooked(self.vision)
        image = world.tiles(rows) if tiled else world.images(rows)
        arrays = (image, world.instructions(rows), (reward * ~start).astype(np.float32), start.copy())
        return Observation(*map(torch.from_numpy, arrays))

    @contextlib.contextmanager
    def acting(self) -> Iterator[None]:
        """No gradients and no noise. The weights must not change, so each instruction is read only once."""
        training = self.training
        if training:
            self.eval()
        try:
            with torch.no_grad(), remembering(self.language):
                yield
        finally:
            if training:
                self.train()


AgentFactory = Annotated[Callable[[Spaces], Agent], Kind("agent")]


def _regularized(rows: SharedRows, regularizer: Regularizer) -> SharedRows:
    """Noise differs from row to row, so a regularizer needs them all."""
    if type(regularizer) is Identity and runs_as(regularizer, Identity):
        return rows
    return SharedRows(regularizer(rows.dense()))
