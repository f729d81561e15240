"""The grounding module of Algorithm 1: find the object that a command means."""

from collections.abc import Callable
from typing import Annotated, NamedTuple

import torch
from torch import Tensor, nn

from registry import Count, Kind, Positive, register
from zoo.components.command import MASKED, CommandFactory, CommandModule, _choose
from zoo.components.regularizers import ERL, GaussianChannel, RegularizerFactory, _is_gaussian


class Grounded(NamedTuple):
    objects: Tensor  # [batch, objects], attention that sums to 1
    words: Tensor  # [batch, queries, words]

    def select(self, features: Tensor) -> Tensor:
        """The attended object's features: `[batch, objects, features]` -> `[batch, features]`."""
        return (self.objects.unsqueeze(1) @ features).squeeze(1)


class Grounding(nn.Module):
    """Built from `(vocabulary, attributes)`. The order of the objects must not matter.

    A class that sets `spatial = True` is given a fourth tensor, `objects`: `[batch, objects, 5]` of each one's
    shape id, color id, size, row and column as the episode starts.
    """

    def forward(self, words: Tensor, attributes: Tensor, present: Tensor) -> Grounded:
        """Takes `[batch, words]`, `[batch, objects, attributes]` and the mask `[batch, objects]`."""
        raise NotImplementedError

    def _attend(self, scores: Tensor) -> Tensor:
        return _choose(scores, bool(self.hard) and not self.training)


GroundingFactory = Annotated[Callable[[int, int], Grounding], Kind("grounding")]


def _is_spatial(grounding: nn.Module | None) -> bool:
    return getattr(grounding, "spatial", None) is True


def _ground(
    grounding: Grounding, words: Tensor, attributes: Tensor, present: Tensor, objects: Tensor | None
) -> Grounded:
    if not _is_spatial(grounding):
        return grounding(words, attributes, present)
    if objects is None:
        raise ValueError(f"{type(grounding).__name__} needs to know where the objects are; pass `objects`")
    return grounding(words, attributes, present, objects)


@register("grounding", "attention")
class GroundingModule(Grounding):
    """Scores each object against several queries, each with its own regularizer on the attributes.

    Boolean attributes take a fast path.

    Args:
        queries: How many keywords are read from the command. Their scores are summed.
        temperature: Divides the objects' scores.
        hard: Whether evaluation takes the best object alone, where the paper blends them by attention.
        command: The command module that reads the queries.
        regularizer: The regularizer on the objects' attributes.
    """

    def __init__(
        self,
        vocabulary: int,
        attributes: int,
        *,
        queries: Count = 3,
        temperature: Positive = 0.1,
        hard: bool = False,
        command: CommandFactory = CommandModule,
        regularizer: RegularizerFactory = ERL,
    ) -> None:
        super().__init__()
        self.queries, self.temperature, self.hard = queries, temperature, hard
        self.command = command(vocabulary, attributes, queries)
        self.regularizer = regularizer(queries * attributes, queries)

    def forward(self, words: Tensor, attributes: Tensor, present: Tensor) -> Grounded:
        keywords = self.command(words)
        scores = self._scores(keywords.values.flatten(1), attributes, present).masked_fill(~present, MASKED)
        return Grounded(self._attend(scores), keywords.attention)

    def _keys(self, attributes: Tensor, present: Tensor) -> Tensor:
        """`[batch, objects, queries * attributes]`: a regularized copy of the attributes for each query."""
        return self.regularizer(attributes.float().repeat(1, 1, self.queries), present.unsqueeze(-1).float())

    def _scores(self, query: Tensor, attributes: Tensor, present: Tensor) -> Tensor:
        query = query / self.temperature
        if attributes.dtype == torch.bool and _is_gaussian(self.regularizer):
            return self._binary_scores(query, attributes, present, self.regularizer)
        return (self._keys(attributes, present) * query.unsqueeze(1)).sum(-1)

    def _binary_scores(
        self, query: Tensor, attributes: Tensor, present: Tensor, channel: GaussianChannel
    ) -> Tensor:
        """The channel's values at 0 and 1 are all there is. What every object scores alike is left out."""
        bits = attributes.float()
        mask = present.float().flatten()
        ones = (mask @ bits.flatten(0, 1)).repeat(self.queries)
        levels = torch.arange(2, dtype=ones.dtype, device=ones.device).unsqueeze(1).expand(2, len(ones))
        at_zero, at_one = channel.signal(levels, torch.stack([mask.sum() - ones, ones]))
        slope = (query * (at_one - at_zero)).unflatten(1, (self.queries, -1)).sum(1, keepdim=True)
        scores = (slope @ bits.mT).squeeze(1)
        if channel.noise_scale:
            spread = query.norm(dim=1, keepdim=True)
            scores = scores.addcmul(spread, torch.randn_like(scores), value=channel.noise_scale)
        return scores


@register("grounding", "additive")
class AdditiveGrounding(GroundingModule):
    """Additive attention: a small network scores each object beside the queries, in place of a dot product.

    Args:
        hidden: The hidden units of that network.
    """

    def __init__(
        self,
        vocabulary: int,
        attributes: int,
        *,
        queries: Count = 3,
        temperature: Positive = 0.1,
        hard: bool = False,
        command: CommandFactory = CommandModule,
        regularizer: RegularizerFactory = ERL,
        hidden: Count = 32,
    ) -> None:
        super().__init__(
            vocabulary,
            attributes,
            queries=queries,
            temperature=temperature,
            hard=hard,
            command=command,
            regularizer=regularizer,
        )
        self.query = nn.Linear(queries * attributes, hidden)
        self.key = nn.Linear(queries * attributes, hidden, bias=False)
        self.energy = nn.Linear(hidden, 1, bias=False)

    def _scores(self, query: Tensor, attributes: Tensor, present: Tensor) -> Tensor:
        hidden = self.key(self._keys(attributes, present)) + self.query(query).unsqueeze(1)
        return self.energy(hidden.relu()).squeeze(-1) / self.temperature
