"""The gSCAN paper's division of labour, on pixels: grounding finds things, and a controller acts on places."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from registry import Count, Positive, register
from zoo.components.command import CommandFactory, CommandModule
from zoo.components.fusion import (
    _CELLS_OF_AN_OBJECT,
    Fusion,
    _attend,
    _basis,
    _match,
    _projection,
    _scaled_basis,
)
from zoo.components.language import Language
from zoo.components.regularizers import EntReg, RegularizerFactory


def _times_heard(heard: Tensor, words: Tensor, *, count: bool) -> Tensor:
    """Each word's entry in `heard`, to which `count` first adds these words. Padding is never the rarest."""
    if count:
        heard += words.flatten().bincount(minlength=len(heard))
    return heard[words].masked_fill(words == 0, torch.inf)


def _spots(matches: Tensor, places: Tensor, radius: float) -> Tensor:
    """`[batch, cells, heads]`: a Gaussian for each head's matches. `places` has each cell's row and column."""
    mass = matches.sum(1, keepdim=True)
    centres = places @ matches / (mass + 1e-4)  # A head may rest wholly on nothing.
    squared_distances = (places.T[None, :, :, None] - centres[:, None]).square().sum(2)
    return mass * (-squared_distances / (2 * radius**2)).softmax(1)


@register("language", "slots")
class WordSlots(Language):
    """A slot for each head of `fusion.modular`, and a last one for its controller, side by side.

    A word has one embedding, and a gate for each head. So it means the same thing in any head, whichever it
    was learned in. The controller's slot holds one keyword, such as the verb or "not".

    Args:
        heads: The things that an instruction can name at once.
        slot_size: The size of each slot.
        command: The command module that reads the keyword.
        hide_name: Whether to keep an instruction's rarest word from the command module. That word is taken to
            name the object. Training counts the words.
    """

    row_wise = True
    word_tables = ("heard",)
    heard: Tensor | None

    def __init__(
        self,
        vocabulary: int,
        *,
        heads: Count = 2,
        slot_size: Count = 32,
        command: CommandFactory = CommandModule,
        hide_name: bool = False,
    ) -> None:
        super().__init__()
        self.size = (heads + 1) * slot_size
        self.embedding = nn.Embedding(vocabulary, slot_size, padding_idx=0)
        self.gates = nn.Embedding(vocabulary, heads)
        nn.init.zeros_(self.gates.weight)
        self.command = command(vocabulary, slot_size, 1)
        self.register_buffer("heard", torch.zeros(vocabulary) if hide_name else None)

    def forward(self, words: Tensor) -> Tensor:
        named = self.gates(words).sigmoid().mT @ self.embedding(words)
        return torch.cat([named, self.command(self._without_name(words)).values], dim=1).flatten(1)

    def _without_name(self, words: Tensor) -> Tensor:
        if self.heard is None:
            return words
        counts = _times_heard(self.heard, words, count=self.training)
        hidden = counts == counts.amin(1, keepdim=True)  # Both words of "toilet roll".
        hidden_last = hidden.argsort(dim=1, stable=True)
        rest = words.masked_fill(hidden, 0).gather(1, hidden_last)
        return rest.where(rest.any(1, keepdim=True), words)


@register("fusion", "modular")
class ModularFusion(Fusion):
    """Pixel grounding, and the first layers of a controller that entropy regularization keeps ignorant.

    The instruction's features are cut into equal slots, one for each head and a last for the controller. Each
    head matches its slot against every cell. The controller gets where the matches are, and beyond that only
    a few noisy numbers of each cell and of its own slot, whose size is charged for. It reads the map through
    sums and first moments alone, so it cannot learn a rule for one cell.

    Args:
        heads: The things that an instruction can name at once.
        cell_channels: The numbers of each cell that reach the controller.
        instruction_channels: The numbers of the instruction that do.
        channels: The size of the controller's layer for each cell, which the instruction's numbers gate.
        size: The size of the result.
        spot_radius: Hides each match's outline from the controller, which gets a round spot of the same mass
            around its centre. This is the spot's standard deviation, in cells. The map's edge cuts a spot off, which
            moves its centre of mass a little inward.
        query_regularizer: The regularizer on each head's query.
        cell_regularizer: The regularizer on each cell's numbers.
        instruction_regularizer: The regularizer on the instruction's.
    """

    basis: Tensor
    places: Tensor

    def __init__(
        self,
        shape: tuple[int, int, int],
        language: int,
        *,
        heads: Count = 2,
        cell_channels: Count = 4,
        instruction_channels: Count = 4,
        channels: Count = 16,
        size: Count = 128,
        spot_radius: Positive | None = None,
        query_regularizer: RegularizerFactory = EntReg,
        cell_regularizer: RegularizerFactory = EntReg,
        instruction_regularizer: RegularizerFactory = EntReg,
    ) -> None:
        super().__init__()
        rows, columns, features = shape
        self.size, self.heads, self.spot_radius = size, heads, spot_radius
        slot_size = math.ceil(language / (heads + 1))
        self._padding = (heads + 1) * slot_size - language
        basis = _scaled_basis(rows, columns)
        self.register_buffer("basis", basis, persistent=False)
        self.register_buffer("places", _basis(rows, columns)[1:], persistent=False)
        self.query = nn.Linear(slot_size, features, bias=False)
        self.query_bias = nn.Parameter(torch.zeros(heads, features))
        self.query_regularizer = query_regularizer(heads * features)
        self.nothing = nn.Parameter(torch.zeros(heads))
        self.choose = nn.LogSoftmax(-1)

        self.cell_code = nn.Linear(features, cell_channels, bias=False)
        self.cell_regularizer = cell_regularizer(cell_channels)
        self.instruction_code = nn.Linear(slot_size, instruction_channels)
        self.instruction_regularizer = instruction_regularizer(instruction_channels)

        self.mix = nn.Linear(heads + cell_channels, channels)
        self.gate = nn.Linear(instruction_channels, (heads + cell_channels) * channels)
        self.output = _projection(len(basis) * (channels + heads) + instruction_channels, size)

    def forward(self, image_features: Tensor, language_features: Tensor) -> Tensor:
        cells = image_features.flatten(1, 2)
        slots = self._slots(language_features)
        queries = self.query_regularizer((self.query(slots[:, :-1]) + self.query_bias).flatten(1))
        matches = _attend(cells, queries, self.nothing, self.choose).mT
        if self.spot_radius is not None:
            matches = _spots(matches, self.places, self.spot_radius)
        looks = self.cell_regularizer(self.cell_code(cells))
        told = self.instruction_regularizer(self.instruction_code(slots[:, -1]))
        return self._control(matches, looks, told)

    def _slots(self, language_features: Tensor) -> Tensor:
        return pad(language_features, (0, self._padding)).unflatten(1, (self.heads + 1, -1))

    def _first_head_scores(self, image_features: Tensor, language_features: Tensor) -> Tensor:
        """`[frames, instructions, cells]`: every frame against every instruction, with no noise."""
        cells = image_features.flatten(1, 2)
        queries = self.query(self._slots(language_features)[:, 0]) + self.query_bias[0]
        return _match(queries, cells)

    def _control(self, matches: Tensor, looks: Tensor, told: Tensor) -> Tensor:
        weights = self.mix.weight.T + self.gate(told).unflatten(1, self.mix.weight.T.shape)
        cells = torch.baddbmm(
            self.mix.bias, torch.cat([_CELLS_OF_AN_OBJECT * matches, looks], dim=2), weights
        )
        moments = self.basis @ cells.relu() / math.sqrt(cells.shape[1])
        return self.output(torch.cat([moments.flatten(1), (self.basis @ matches).flatten(1), told], dim=1))
