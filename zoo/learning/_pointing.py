"""The loss for not looking where a world's expert points."""

import torch
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool2d, kl_div

from zoo.components.fusion import SpatialAttention
from zoo.errors import ConfigError
from zoo.worlds.base import OBJECT, PLACE

_MARKS = (OBJECT, PLACE)  # For the first heads, in order.


def attention_of(fusion: nn.Module) -> SpatialAttention:
    if not isinstance(fusion, SpatialAttention) or fusion.heads < len(_MARKS):
        raise ConfigError(
            "the expert's pointing needs @fusion.attention with at least two heads; "
            "for any other fusion, set guidance.expert.point = 0"
        )
    return fusion


def pointing_loss(log_attention: Tensor, pointed: Tensor, grid: tuple[int, int]) -> Tensor:
    """Each head should spread over its thing's pixels, and choose nothing when that is out of view.

    `log_attention` is `[batch, heads, cells + 1]` over a `grid` of cells, and `pointed` is `[batch, down, across]`.
    """
    masks = torch.stack([pointed == mark for mark in _MARKS], dim=-1).permute(0, 3, 1, 2)
    covered = adaptive_avg_pool2d(masks.float(), grid).flatten(2)
    wanted = torch.cat([covered, covered.sum(2, keepdim=True) == 0], dim=2)
    return kl_div(
        log_attention[:, : len(_MARKS)], wanted / wanted.sum(2, keepdim=True), reduction="batchmean"
    )
