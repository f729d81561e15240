"""The situated agent of Hill et al.: vision and language, fused, remembered and acted on."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from registry import register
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
from zoo.models.base import BaseAgent, Decision, Observation
from zoo.worlds.base import Spaces


@register("agent", "situated")
class Agent(BaseAgent):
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
        self.state_size, self.frames = self.memory.state_size, getattr(self.memory, "frames", None)
        self.acts, self.greedy = self.head.acts, getattr(self.head, "greedy", False)
        if getattr(self.language, "takes_text", False):
            self.spaces = replace(spaces, as_text=True)

    @property
    def takes_tiles(self) -> bool:
        return getattr(self.vision, "takes_tiles", False) and not hooked(self.vision)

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
        if images.dim() == 3 and offers(vision, "shared_rows"):
            image_features = vision.shared_rows(images)
        elif offers(vision, "shared_cells") and offers(fusion, "from_shared_rows"):
            image_features = vision.shared_cells(images)
        else:
            image_features = SharedRows(vision(images))
        image_features = _regularized(image_features, self.vision_regularizer)
        if self.spaces.spare_words and not self.spaces.as_text and is_concrete(instructions):
            longest = int(instructions.any(0).sum())
            instructions = instructions[:, : max(longest, self.spaces.usual_length)]
        language_features = _regularized(
            read_instructions(self.language, instructions), self.language_regularizer
        )
        if offers(fusion, "from_shared_rows"):
            return fusion.from_shared_rows(image_features, language_features)
        return fusion(image_features.dense(), language_features.dense())

    @contextlib.contextmanager
    def acting(self) -> Iterator[None]:
        """The weights must not change meanwhile, so each instruction is read only once."""
        with super().acting(), remembering(self.language):
            yield


def _regularized(rows: SharedRows, regularizer: Regularizer) -> SharedRows:
    """Noise differs from row to row, so a regularizer needs them all."""
    if type(regularizer) is Identity and runs_as(regularizer, Identity):
        return rows
    return SharedRows(regularizer(rows.dense()))
