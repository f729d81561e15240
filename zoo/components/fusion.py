"""Ways to join what is seen with what is asked."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Annotated

import torch
from torch import Tensor, nn

from registry import Count, Kind, Sense, register
from zoo.components.shared_rows import SharedRows, distinct

_INSTRUCTION_SCALE = 0.2  # Keeps the normalised instruction from outweighing a sparse map at first.
_FEATURE_SCALE = 0.3  # Likewise for the features, beside where the attention is.
_CELLS_OF_AN_OBJECT = 4  # Roughly.


class Fusion(nn.Module):
    """Built from `(shape, language)`, the sizes of the image features and of the language features.

    A fusion may offer a fast path, `from_shared_rows(image_features, language_features)`, as `FiLM` does.
    """

    size: int

    def forward(self, image_features: Tensor, language_features: Tensor) -> Tensor:
        """`[batch, rows, columns, channels]` and `[batch, language]` -> `[batch, size]`."""
        raise NotImplementedError


FusionFactory = Annotated[Callable[[tuple[int, int, int], int], Fusion], Kind("fusion")]


def _projection(inputs: int, size: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, size), nn.LayerNorm(size), nn.ReLU())


def _basis(rows: int, columns: int) -> Tensor:
    """`[3, cells]`: ones, and each cell's row and column counted from the middle."""
    y, x = torch.meshgrid(
        torch.arange(rows) - (rows - 1) / 2, torch.arange(columns) - (columns - 1) / 2, indexing="ij"
    )
    return torch.stack([torch.ones_like(y), y, x]).flatten(1)


def _scaled_basis(rows: int, columns: int) -> Tensor:
    """`_basis`, reaching 2 at the edges of a map of any size."""
    basis = _basis(rows, columns)
    return 2 * basis / basis.amax(1, keepdim=True).clamp_min(1)


def _match(queries: Tensor, cells: Tensor) -> Tensor:
    """`[batch, queries, cells]`: scaled dot products."""
    return queries @ cells.mT / math.sqrt(cells.shape[2])


def _attend(cells: Tensor, queries: Tensor, nothing: Tensor, choose: nn.Module) -> Tensor:
    """`[batch, heads, cells]`: each head's attention, less what rests on `nothing`, which has a score a head."""
    scores = _match(queries.unflatten(1, (len(nothing), -1)), cells)
    return choose(torch.cat([scores, nothing[:, None].expand(len(cells), -1, -1)], dim=2))[..., :-1].exp()


@register("fusion", "concatenation")
class Concatenation(Fusion):
    """Section 2: the flattened map beside the instruction.

    Args:
        size: Adds a layer of this size after them, or one for each of several sizes.
        normalize: Whether the instruction's features are first given a mean of 0 and a variance of 1. From small
            embeddings they are otherwise faint, which delays the first words.
    """

    def __init__(
        self,
        shape: tuple[int, int, int],
        language: int,
        *,
        size: Annotated[Count | Sequence[Count] | None, Sense("extra layer")] = None,
        normalize: bool = False,
    ) -> None:
        super().__init__()
        sizes = [math.prod(shape) + language, *([size] if isinstance(size, int) else size or ())]
        self.size = sizes[-1]
        self.norm = nn.LayerNorm(language, elementwise_affine=False) if normalize else nn.Identity()
        layers = [layer for a, b in itertools.pairwise(sizes) for layer in _projection(a, b)]
        self.output = nn.Sequential(*layers)

    def forward(self, image_features: Tensor, language_features: Tensor) -> Tensor:
        return self.output(torch.cat([image_features.flatten(1), self.norm(language_features)], dim=1))


class _Modulation(Fusion):
    """The instruction changes each cell alike. Cells shrink to a few channels, and one layer reads them all.

    Two choices make a sparse map quick to learn. An empty cell stays zero, so that a constant background
    does not drown the few cells that matter. And each channel's sum and first moments over the map are
    inputs too, so that where a thing is need not be learned cell by cell.

    Args:
        channels: The channels that each cell shrinks to.
        size: The size of the result.
    """

    basis: Tensor

    def __init__(
        self, shape: tuple[int, int, int], language: int, controls: int, channels: int, size: int
    ) -> None:
        super().__init__()
        rows, columns, features = shape
        self.register_buffer("basis", _basis(rows, columns), persistent=False)
        self.size = size
        self.norm = nn.LayerNorm(language)
        self.control = nn.Linear(language, controls)
        self.shrink = nn.Linear(features, channels, bias=False)
        self.output = _projection((rows * columns + len(self.basis)) * channels + language, size)

    def modulate(self, cells: Tensor, control: Tensor) -> Tensor:
        """Must leave a cell of zeros at zero."""
        raise NotImplementedError

    def forward(self, image_features: Tensor, language_features: Tensor) -> Tensor:
        return self.from_shared_rows(SharedRows(image_features), SharedRows(language_features))

    def from_shared_rows(self, image_features: SharedRows, language_features: SharedRows) -> Tensor:
        """The fast path, for inputs that repeat a few tiles and instructions."""
        meaning = self.norm(language_features.values)
        control = self.control(meaning)
        if image_features.which is None or language_features.which is None:
            controls = SharedRows(control, language_features.which).dense()
            cells = self.shrink(self.modulate(image_features.dense(), controls[:, None, None]))
        else:  # Each distinct pair of an instruction and a tile is worked out once.
            tiles = len(image_features.values)
            found, which = distinct(image_features.which + (language_features.which * tiles)[:, None, None])
            values = self.modulate(
                image_features.values.index_select(0, found % tiles), control.index_select(0, found // tiles)
            )
            cells = SharedRows(self.shrink(values), which).dense()
        moments = self.basis @ cells.flatten(1, 2)
        told = SharedRows(meaning * _INSTRUCTION_SCALE, language_features.which).dense()
        return self.output(torch.cat([cells.flatten(1), moments.flatten(1), told], dim=1))


@register("fusion", "film")
class FiLM(_Modulation):
    """Feature-wise linear modulation: the instruction scales and shifts each channel of the map."""

    def __init__(
        self, shape: tuple[int, int, int], language: int, *, channels: Count = 8, size: Count = 128
    ) -> None:
        super().__init__(shape, language, 2 * shape[2], channels, size)

    def modulate(self, cells: Tensor, control: Tensor) -> Tensor:
        scale, shift = control.chunk(2, dim=-1)
        return torch.addcmul(shift, cells, 1 + scale).relu() - shift.relu()


@register("fusion", "gated")
class GatedAttention(_Modulation):
    """Gated attention: the instruction opens or closes each channel of the map."""

    def __init__(
        self, shape: tuple[int, int, int], language: int, *, channels: Count = 8, size: Count = 128
    ) -> None:
        super().__init__(shape, language, shape[2], channels, size)

    def modulate(self, cells: Tensor, control: Tensor) -> Tensor:
        return cells * control.sigmoid()


@register("fusion", "convolutional")
class ConvolutionalFiLM(Fusion):
    """FiLM, a learned position, and then convolutions, which can tell what lies next to what the instruction names.

    One layer reads each channel's maximum over the map, beside the whole map shrunk to `channels`.

    Args:
        layers: The number of 3x3 convolutions. The instruction modulates the input of each.
        channels: The channels that each cell shrinks to.
        size: The size of the result.
    """

    def __init__(
        self,
        shape: tuple[int, int, int],
        language: int,
        *,
        layers: Count = 2,
        channels: Count = 4,
        size: Count = 128,
    ) -> None:
        super().__init__()
        rows, columns, features = shape
        self.size, self.norm = size, nn.LayerNorm(language)
        self.control = nn.Linear(language, 2 * layers * features)
        self.position = nn.Parameter(torch.zeros(rows, columns, features))
        self.convolutions = nn.ModuleList(nn.Conv2d(features, features, 3, padding=1) for _ in range(layers))
        self.shrink = nn.Linear(features, channels, bias=False)
        self.output = _projection(features + rows * columns * channels + language, size)

    def forward(self, image_features: Tensor, language_features: Tensor) -> Tensor:
        cells, meaning = image_features, self.norm(language_features)
        controls = self.control(meaning)[:, None, None].chunk(len(self.convolutions), dim=-1)
        for number, (convolution, control) in enumerate(zip(self.convolutions, controls, strict=True)):
            scale, shift = control.chunk(2, dim=-1)
            modulated = torch.addcmul(shift, cells, 1 + scale).relu_()
            modulated = modulated if number else modulated + self.position
            cells = convolution(modulated.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        cells = cells.relu()
        parts = (
            cells.flatten(1, 2).max(1).values,
            self.shrink(cells).flatten(1),
            meaning * _INSTRUCTION_SCALE,
        )
        return self.output(torch.cat(parts, dim=1))


@register("fusion", "attention")
class SpatialAttention(Fusion):
    """Each of `heads` queries from the instruction picks out cells of the map, or nothing.

    One layer reads where each head looks and what it sees there, beside the whole map shrunk to
    `channels`. How to act on an object is thus learned once, whatever its name.

    Args:
        heads: The number of queries.
        channels: The channels that each cell shrinks to.
        size: The size of the result.
    """

    basis: Tensor

    def __init__(
        self,
        shape: tuple[int, int, int],
        language: int,
        *,
        heads: Count = 4,
        channels: Count = 4,
        size: Count = 128,
    ) -> None:
        super().__init__()
        rows, columns, features = shape
        self.size, self.heads, self.grid = size, heads, (rows, columns)
        basis = _scaled_basis(rows, columns)
        self.register_buffer("basis", basis, persistent=False)
        self.norm = nn.LayerNorm(language)
        self.query = nn.Linear(language, heads * features)
        self.nothing = nn.Parameter(torch.zeros(heads))
        self.choose = nn.LogSoftmax(-1)
        self.shrink = nn.Linear(features, channels, bias=False)
        cells = rows * columns
        self.output = _projection(heads * (cells + len(basis) + features) + cells * channels + language, size)

    def forward(self, image_features: Tensor, language_features: Tensor) -> Tensor:
        cells, meaning = image_features.flatten(1, 2), self.norm(language_features)
        weights = _attend(cells, self.query(meaning), self.nothing, self.choose)
        parts = (
            _CELLS_OF_AN_OBJECT * weights,
            weights @ self.basis.T,
            weights @ cells * _FEATURE_SCALE,
            self.shrink(cells) * _FEATURE_SCALE,
            meaning * _INSTRUCTION_SCALE,
        )
        return self.output(torch.cat([part.flatten(1) for part in parts], dim=1))
