"""The prediction module of Algorithm 1: from a command and what is seen, one label of each type."""

from collections.abc import Callable, Sequence
from typing import Annotated

import torch
from torch import Tensor, nn

from registry import Count, Kind, register
from zoo.components._fast_paths import runs_as
from zoo.components._stacked import stacked_network
from zoo.components.command import Command, CommandFactory, CommandModule
from zoo.components.regularizers import ERL, RegularizerFactory


class Prediction(nn.Module):
    """Built from `(vocabulary, features, state, classes)`, with a class count for each output type.

    `forward` is `command`, which reads one keyword for each type, and then `decide`. As a fast path, an
    owner may run the first only once an episode.
    """

    command: Command

    def decide(self, keywords: Tensor, seen: Tensor, state: Tensor) -> tuple[Tensor, ...]:
        """`[batch, types, size]`, `[batch, features]`, `[batch, state]` -> a `[batch, classes]` a type."""
        raise NotImplementedError

    def forward(self, words: Tensor, seen: Tensor, state: Tensor) -> tuple[Tensor, ...]:
        return self.decide(self.command(words).values, seen, state)


PredictionFactory = Annotated[Callable[[int, int, int, Sequence[int]], Prediction], Kind("prediction")]


def _read_once(prediction: Prediction, words: Tensor) -> Tensor:
    """What `_predict` needs through an episode: the keywords or, where `forward` must run, the words."""
    return prediction.command(words).values if runs_as(prediction, Prediction) else words


def _predict(prediction: Prediction, read: Tensor, seen: Tensor, state: Tensor) -> tuple[Tensor, ...]:
    return prediction.decide(read, seen, state) if read.is_floating_point() else prediction(read, seen, state)


@register("prediction", "per_node")
class PredictionModule(Prediction):
    """A regularizer and a network of its own for every output node (the paper's NodeOut).

    Args:
        keyword_size: The size of the keyword that is read for each output type.
        hidden: The sizes of each network's hidden layers.
        command: The command module that reads the keywords.
        regularizer: The regularizer on what is seen.
    """

    owners: Tensor

    def __init__(
        self,
        vocabulary: int,
        features: int,
        state: int,
        classes: Sequence[int],
        *,
        keyword_size: Count = 8,
        hidden: Sequence[Count] = (32, 32),
        command: CommandFactory = CommandModule,
        regularizer: RegularizerFactory = ERL,
    ) -> None:
        super().__init__()
        self.classes = tuple(classes)
        owners, outputs = self._layout()
        self.register_buffer("owners", torch.tensor(owners), persistent=False)
        self.command = command(vocabulary, keyword_size, len(classes))
        self.regularizer = regularizer(len(owners) * features, len(owners))
        self.networks = stacked_network(len(owners), [keyword_size + features + state, *hidden, outputs])

    def _layout(self) -> tuple[list[int], int]:
        """The output type that each network serves, and the number of outputs of a network."""
        return [kind for kind, count in enumerate(self.classes) for _ in range(count)], 1

    def _logits(self, outputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(nodes.T for nodes in outputs.squeeze(1).split(list(self.classes)))

    def decide(self, keywords: Tensor, seen: Tensor, state: Tensor) -> tuple[Tensor, ...]:
        networks = len(self.owners)
        own = self.regularizer(seen.repeat(1, networks)).T.unflatten(0, (networks, -1))
        keyword = keywords.permute(1, 2, 0).contiguous().index_select(0, self.owners)
        return self._logits(self.networks(torch.cat([keyword, own, state.T.expand(networks, -1, -1)], dim=1)))


@register("prediction", "per_type")
class PerTypePrediction(PredictionModule):
    """One regularizer and one network for each output type (the "No NodeOut" ablation)."""

    def _layout(self) -> tuple[list[int], int]:
        return list(range(len(self.classes))), max(self.classes)

    def _logits(self, outputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(output[:count].T for output, count in zip(outputs, self.classes, strict=True))
