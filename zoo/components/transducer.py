"""A manner transducer: learns which tokens a command puts around each move."""

from collections.abc import Callable
from typing import Annotated

import torch
from torch import Tensor, nn

from registry import Count, Kind, register
from zoo.components.command import CommandFactory, CommandModule
from zoo.components.regularizers import EntReg, RegularizerFactory


class Transducer(nn.Module):
    """Built from `(vocabulary, parts, symbols)`. Spells one short string for each part.

    Maps `[batch, words]` to log-probabilities `[batch, parts, slots, symbols]`. Symbol 0 ends a string.
    """

    slots: int


TransducerFactory = Annotated[Callable[[int, int, int], Transducer], Kind("transducer")]


@register("transducer", "slots")
class SlotTransducer(Transducer):
    """Reads one keyword from the command, and predicts every slot of every string from it alone.

    Args:
        slots: The length of the longest string, plus one for its end.
        keyword_size: The size of the keyword.
        command: The command module that reads it.
        regularizer: The regularizer on the keyword.
    """

    def __init__(
        self,
        vocabulary: int,
        parts: int,
        symbols: int,
        *,
        slots: Count = 9,
        keyword_size: Count = 16,
        command: CommandFactory = CommandModule,
        regularizer: RegularizerFactory = EntReg,
    ) -> None:
        super().__init__()
        self.slots, self._shape = slots, (symbols, parts, slots)
        self.command = command(vocabulary, keyword_size, 1)
        self.regularizer = regularizer(keyword_size)
        self.output = nn.Linear(keyword_size, symbols * parts * slots)

    def forward(self, words: Tensor) -> Tensor:
        keyword = self.regularizer(self.command(words).values[:, 0])
        return torch.log_softmax(self.output(keyword).unflatten(1, self._shape), dim=1).movedim(1, -1)
