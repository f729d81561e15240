"""Scenes as the benchmark's baselines see them: from above, with a channel for each attribute."""

import numpy as np

from zoo.models.seq2seq import AGENT_CHANNELS
from zoo.worlds.gscan.dataset import COLUMN, ROW, SIZE
from zoo.worlds.gscan.lexicon import Encoder


def symbolic_grid(encoder: Encoder, side: int, objects: np.ndarray, agent: np.ndarray) -> np.ndarray:
    """`[batch, rows, columns, attributes + 5]`."""
    attributes = encoder.attributes(objects)
    count = attributes.shape[-1]
    grid = np.zeros((len(objects), side, side, count + AGENT_CHANNELS), dtype=np.float32)
    example, slot, channel = np.nonzero(attributes)
    grid[example, objects[example, slot, ROW], objects[example, slot, COLUMN], channel] = 1
    row, column, heading = agent.astype(np.int64).T
    for channels in (count, count + 1 + heading):
        grid[np.arange(len(objects)), row, column, channels] = 1
    return grid


def attention_on_objects(on_cells: np.ndarray, objects: np.ndarray, side: int) -> np.ndarray:
    """`[batch, cells]` -> `[batch, objects]`, summing to 1."""
    where = objects[..., ROW].astype(np.int64) * side + objects[..., COLUMN]
    found = np.take_along_axis(on_cells, where, 1) * (objects[..., SIZE] > 0)
    return found / found.sum(1, keepdims=True).clip(min=1e-12)
