"""Encoders from a frame to a map of features."""

import itertools
from collections.abc import Callable, Sequence
from typing import Annotated

import numpy as np
import torch
from torch import Tensor, nn

from registry import ConfigError, Count, Kind, Sense, register
from zoo.components._fast_paths import is_concrete
from zoo.components._frames import as_bytes, levels
from zoo.components._precision import Bfloat16, uses_bfloat16
from zoo.components.fusion import _basis
from zoo.components.shared_rows import SharedRows, distinct

_TYPICAL_PIXEL, _PIXEL_SPREAD = 110, 50  # Roughly those of the room's frames.
_CELLS_A_UNIT = 3  # Brings a place to about the size of the features.


class Vision(nn.Module):
    """Built from `(height, width, atlas)`. `atlas` is `[tiles, side, side, 3]` in a tiled world, or None.

    Maps `[batch, height, width, 3]` of uint8 to `[batch, *shape]`, where `shape` is (rows, columns, channels).
    The zoo's own also take floats from 0 to 1.
    An encoder that takes tiles may offer a fast path, `shared_rows(tiles)`, as `TileVision` does.
    """

    shape: tuple[int, int, int]
    takes_tiles = False  # Whether `forward` also accepts `[batch, rows, columns]` of indices into the atlas.

    def forward(self, image: Tensor) -> Tensor:
        raise NotImplementedError


VisionFactory = Annotated[Callable[[int, int, np.ndarray | None], Vision], Kind("vision")]


class _Convolutional(Vision):
    def __init__(self, height: int, width: int, layers: Sequence[nn.Module]) -> None:
        super().__init__()
        if not layers:
            raise ConfigError("a vision network needs at least one entry in `channels`")
        self.layers = nn.Sequential(*layers)
        with torch.no_grad():
            _, channels, rows, columns = self.layers(torch.zeros(2, 3, height, width)).shape
        self.shape = (rows, columns, channels)

    def forward(self, image: Tensor) -> Tensor:
        return self.layers(levels(image).permute(0, 3, 1, 2) / 255).permute(0, 2, 3, 1)


@register("vision", "plain")
class PlainVision(_Convolutional):
    """The three-layer network of section 2. The paper gives no kernels; ours are 3x3 with stride 2.

    Args:
        channels: The output channels of each convolution.
    """

    def __init__(
        self,
        height: int,
        width: int,
        atlas: np.ndarray | None = None,
        *,
        channels: Sequence[Count] = (64, 64, 32),
    ) -> None:
        pairs = itertools.pairwise([3, *channels])
        super().__init__(
            height, width, [layer for a, b in pairs for layer in (nn.Conv2d(a, b, 3, 2, 1), nn.ReLU())]
        )


class _Residual(nn.Sequential):
    def __init__(self, channels: int) -> None:
        super().__init__(
            *(layer for _ in range(2) for layer in (nn.ReLU(), nn.Conv2d(channels, channels, 3, 1, 1)))
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


@register("vision", "residual")
class ResidualVision(_Convolutional):
    """The residual network of Appendix C.1: each stage is a convolution, a pooling and residual blocks.

    Args:
        channels: The channels of each stage.
        blocks: The residual blocks in a stage.
    """

    def __init__(
        self,
        height: int,
        width: int,
        atlas: np.ndarray | None = None,
        *,
        channels: Sequence[Count] = (64, 64, 32),
        blocks: Count = 2,
    ) -> None:
        layers: list[nn.Module] = []
        for a, b in itertools.pairwise([3, *channels]):
            layers += [
                nn.Conv2d(a, b, 3, 1, 1),
                nn.MaxPool2d(3, 2, 1),
                *(_Residual(b) for _ in range(blocks)),
            ]
        super().__init__(height, width, layers and [*layers, nn.ReLU()])


@register("vision", "strided")
class StridedVision(_Convolutional):
    """A small network for first-person frames on a CPU: strided convolutions on centred pixels.

    Args:
        channels: The output channels of each convolution.
        kernels: The side of each one's kernel.
        strides: The stride of each.
        bfloat16: Whether to compute in that type, which about halves the cost on hardware made for it.
            `'auto'` uses it only there.
    """

    def __init__(
        self,
        height: int,
        width: int,
        atlas: np.ndarray | None = None,
        *,
        channels: Annotated[Sequence[Count], Sense("one for each kernel and stride")] = (32, 32, 32),
        kernels: Sequence[Count] = (4, 3, 3),
        strides: Sequence[Count] = (4, 2, 1),
        bfloat16: Bfloat16 = False,
    ) -> None:
        if not len(channels) == len(kernels) == len(strides):
            raise ConfigError("vision.strided needs as many kernels and strides as channels")
        layers: list[nn.Module] = []
        for (a, b), kernel, stride in zip(itertools.pairwise([3, *channels]), kernels, strides, strict=True):
            padding = max(0, kernel - stride + 1) // 2
            convolution = nn.Conv2d(a, b, kernel, stride, padding)
            nn.init.kaiming_normal_(convolution.weight)
            nn.init.zeros_(convolution.get_parameter("bias"))
            layers += [convolution, nn.ReLU(inplace=True)]
        super().__init__(height, width, layers)
        self._bfloat16 = bfloat16

    def forward(self, image: Tensor) -> Tensor:
        half = uses_bfloat16(self._bfloat16, image.device.type)
        pixels = levels(image).permute(0, 3, 1, 2).to(torch.bfloat16 if half else torch.float32)
        with torch.autocast(image.device.type, torch.bfloat16, enabled=half):
            maps = self.layers(pixels.sub_(_TYPICAL_PIXEL).mul_(1 / _PIXEL_SPREAD))
        return maps.permute(0, 2, 3, 1).float()


@register("vision", "tiles")
class TileVision(Vision):
    """One network applied to each tile's pixels. Given tile ids, it runs once on the atlas, exactly.

    Args:
        channels: The sizes of that network's layers.
        side: A tile's side in pixels, for a world that has no atlas.
    """

    atlas: Tensor | None

    def __init__(
        self,
        height: int,
        width: int,
        atlas: np.ndarray | None = None,
        *,
        channels: Annotated[Sequence[Count], Sense("dense layers")] = (64, 32),
        side: Count = 8,
    ) -> None:
        super().__init__()
        self.takes_tiles = atlas is not None and type(self).forward is TileVision.forward
        self.side = side if atlas is None else atlas.shape[1]
        if height % self.side or width % self.side or not channels:
            raise ConfigError(
                f"vision.tiles needs some channels, and a side that divides the {width}x{height} frame"
            )
        self.register_buffer(
            "atlas", None if atlas is None else torch.from_numpy(atlas).flatten(1) / 255, persistent=False
        )
        layers: list[nn.Module] = []
        for a, b in itertools.pairwise([3 * self.side**2, *channels]):
            linear = nn.Linear(a, b, bias=False)  # With no bias, the black floor maps to zero.
            nn.init.kaiming_normal_(linear.weight)
            layers += [linear, nn.ReLU()]
        self.layers = nn.Sequential(*layers[:-1])
        self.shape = (height // self.side, width // self.side, channels[-1])

    def forward(self, image: Tensor) -> Tensor:
        if image.dim() == 3:
            return self.shared_rows(image).dense()
        return self.layers(self._patches(image))

    def _patches(self, image: Tensor) -> Tensor:
        """`[batch, rows, columns, a tile's pixels]`, from 0 to 1."""
        patches = image.unflatten(1, (-1, self.side)).unflatten(3, (-1, self.side)).transpose(2, 3).flatten(3)
        return levels(patches) / 255

    def shared_rows(self, tiles: Tensor) -> SharedRows:
        """The fast path: each tile of the atlas once, with `[batch, rows, columns]` of which is where."""
        return SharedRows(self.layers(self.atlas), tiles.long())


@register("vision", "pooled_tiles")
class PooledTileVision(TileVision):
    """Tile features of one size, summed over the frame as they are and times their row and column.

    What a thing is and where it is are then learned once, not cell by cell. Tiles that are alike count as one, at
    their mean place, so that walls do not drown the objects.
    """

    basis: Tensor

    def __init__(
        self,
        height: int,
        width: int,
        atlas: np.ndarray | None = None,
        *,
        channels: Annotated[Sequence[Count], Sense("dense layers")] = (64, 64),
        side: Count = 8,
    ) -> None:
        super().__init__(height, width, atlas, channels=channels, side=side)
        basis = _basis(*self.shape[:2])
        basis[1:] /= _CELLS_A_UNIT
        self.register_buffer("basis", basis, persistent=False)
        self.shape = (1, 1, len(basis) * channels[-1])
        self.takes_tiles = atlas is not None and type(self).forward is PooledTileVision.forward

    def forward(self, image: Tensor) -> Tensor:
        if image.dim() == 3:
            assert self.atlas is not None
            tiles = image.flatten(1)[:, None].long().expand(-1, len(self.basis), -1)
            patches, sums = self.atlas, self.basis.new_zeros(*tiles.shape[:2], len(self.atlas))
            sums.scatter_add_(2, tiles, self.basis.expand_as(tiles))
            weights = sums / sums[:, :1].clamp(min=1)
        else:
            patches = self._patches(image).flatten(1, 2)
            alike = torch.cdist(patches.detach(), patches.detach(), p=1) == 0
            weights = self.basis / alike.sum(1, keepdim=True)
        features = self.layers(patches)
        features = features * (features.square().mean(-1, keepdim=True) + 1e-4).rsqrt()
        return (weights @ features).flatten(1)[:, None, None]


@register("vision", "symbols")
class SymbolVision(Vision):
    """For a world whose image holds symbols and not pixels: the sum of an embedding for each channel's value.

    Args:
        size: The size of an embedding.
    """

    def __init__(self, height: int, width: int, atlas: np.ndarray | None = None, *, size: Count = 32) -> None:
        super().__init__()
        self.shape = (height, width, size)
        self.table = nn.Parameter(torch.randn(3 * 256, size) / 3**0.5)

    def forward(self, image: Tensor) -> Tensor:
        """A product with one-hot vectors, whose gradient is several times faster than that of a lookup."""
        symbols = as_bytes(image).long()
        count = int(symbols.max()) + 1 if is_concrete(symbols) and len(symbols) else 256
        one_hot = (symbols[..., None] == torch.arange(count, device=image.device)).flatten(-2).to(self.table)
        return one_hot @ self.table.unflatten(0, (3, 256))[:, :count].flatten(0, 1)

    def shared_cells(self, image: Tensor) -> SharedRows:
        """The fast path, for a fusion that can use it: each distinct cell once."""
        if not (image.is_cpu and len(image) and is_concrete(image)):
            return SharedRows(self(image))
        symbols = as_bytes(image).long()
        base = int(symbols.max()) + 1
        codes, which = distinct((symbols[..., 0] * base + symbols[..., 1]) * base + symbols[..., 2])
        cells = torch.stack(torch.unravel_index(codes, (base,) * 3), dim=1).to(torch.uint8)
        return SharedRows(self(cells), which)
