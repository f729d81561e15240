"""Cross-situational word learning: grounding from which words go with which scenes, with no expert."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, kl_div

from registry import ConfigError, NonNegative, register
from zoo.components.modular import ModularFusion, _times_heard
from zoo.learning.losses.base import AuxiliaryLoss, Update
from zoo.models.agent import Agent

_NEEDS = "loss.cooccurrence needs an agent with @fusion.modular, and a learner that acts"


@register("loss", "cooccurrence")
class Cooccurrence(AuxiliaryLoss):
    """Takes the place of the expert's pointing: a name means what is in view whenever it is said.

    An instruction's rarest word is taken as the name. Alone, it must match some cell of the episode's first frame
    better than other names do. The first attention head is then drawn to that cell, whatever the other words are.
    It suits tasks where one word is enough to tell the object, and the object starts in view.

    Args:
        weight: Its weight in the loss.
    """

    name = "cooccurrence_loss"
    watches = ("fusion.choose",)
    heard: Tensor  # For each word, how many episodes have had it,
    named: Tensor  # and how many as their name.

    def __init__(self, agent: Agent, *, weight: NonNegative = 1.0) -> None:
        super().__init__()
        if not isinstance(fusion := getattr(agent, "fusion", None), ModularFusion):
            raise ConfigError(_NEEDS)
        self.weight = weight
        self.register_buffer("heard", torch.zeros(agent.spaces.vocabulary))
        self.register_buffer("named", torch.zeros(agent.spaces.vocabulary))

        def scores(frames: Tensor, words: Tensor) -> Tensor:
            return fusion._first_head_scores(agent.vision(frames), agent.language(words[:, None]))

        self._scores = scores  # Holding the agent itself would save its weights a second time.

    def forward(self, update: Update) -> Tensor:
        if (percept := update.percept) is None:
            raise ConfigError(_NEEDS)
        if not percept.start.any():
            return percept.reward.new_zeros(())
        names = self._names(percept.instruction[percept.start])
        words = torch.arange(1, len(self.named), device=names.device)
        scores = self._scores(percept.image[percept.start], words)  # [frames, words, cells]
        # How often a word is the name is given, so that the scores need only say what is in view.
        contrast = cross_entropy(scores.logsumexp(2) + self.named[words].log(), names - 1)
        found = scores.detach()[torch.arange(len(names)), names - 1].softmax(1)
        log_attention = update.outputs["fusion.choose"][percept.start.flatten(), 0, :-1]
        return contrast + kl_div(log_attention, found, reduction="batchmean")

    def _names(self, instructions: Tensor) -> Tensor:
        """Count these instructions' words, and return the rarest of each."""
        counts = _times_heard(self.heard, instructions, count=True)
        names = instructions.gather(1, counts.argmin(1, keepdim=True)).squeeze(1)
        self.named += names.bincount(minlength=len(self.named))
        return names
