"""Supervised attention: the loss for not looking where a world's expert points."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d, kl_div

from registry import ConfigError, NonNegative, register
from zoo.learning.losses.base import AuxiliaryLoss, Update
from zoo.worlds.base import OBJECT, PLACE, World

_MARKS = (OBJECT, PLACE)  # For the first heads, in order.


@register("loss", "pointing")
class Pointing(AuxiliaryLoss):
    """Draws the fusion's first two attention heads to the object that is asked for, and to its receptacle.

    `guidance.expert.point` adds this same loss, with a weight that can fade as the guidance does.

    Args:
        weight: Its weight in the loss.
    """

    name = "pointing_loss"
    watches = ("fusion.choose",)

    def __init__(self, agent: Any, *, weight: NonNegative = 1.0) -> None:
        super().__init__()
        fusion = getattr(agent, "fusion", None)
        if not hasattr(fusion, "choose") or getattr(fusion, "heads", 0) < len(_MARKS):
            raise ConfigError(
                "the expert's pointing needs @fusion.attention with at least two heads; "
                "for any other fusion, set guidance.expert.point = 0"
            )
        self.weight, self._grid = weight, agent.vision.shape[:2]

    @staticmethod
    def labels(world: World, rows: np.ndarray) -> np.ndarray:
        return world.pointed(rows)

    def forward(self, update: Update) -> Tensor:
        """Each head should spread over its thing's pixels, and choose nothing when that is out of view."""
        log_attention = update.outputs["fusion.choose"]  # [batch, heads, cells + 1]
        assert update.labels is not None  # [batch, down, across]
        covered = torch.stack([_share_of_cells(update.labels == mark, self._grid) for mark in _MARKS], dim=1)
        wanted = torch.cat([covered, covered.sum(2, keepdim=True) == 0], dim=2)
        wanted = wanted / wanted.sum(2, keepdim=True)
        return kl_div(log_attention[:, : len(_MARKS)], wanted, reduction="batchmean")


def _share_of_cells(mask: Tensor, grid: tuple[int, int]) -> Tensor:
    """`[batch, down, across]` of bool -> `[batch, cells]`."""
    (down, across), (rows, columns) = mask.shape[1:], grid
    if down % rows == 0 and down // rows < 256:  # Adding lines up as bytes spares converting every pixel.
        mask = mask.view(torch.uint8).unflatten(1, (rows, -1)).sum(2, dtype=torch.uint8) / (down // rows)
    if across % columns == 0 and mask.shape[1] == rows:
        return mask.float().unflatten(2, (columns, -1)).mean(3).flatten(1)
    return adaptive_avg_pool2d(mask.float(), grid).flatten(1)
