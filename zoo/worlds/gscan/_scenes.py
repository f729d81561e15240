"""Draws the benchmark's scenes: where agent and target stand, and which distractors surround them."""

import numpy as np

from zoo.worlds.gscan._grammar import MAX_SIZE, NounPhrase

_STRAIGHT = ((0, 1), (1, 0), (0, -1), (-1, 0))
_DIAGONAL = ((1, 1), (1, -1), (-1, 1), (-1, -1))


def placement_plan(grid_size: int, resampling: int) -> np.ndarray:
    """`[placements, 3]`: the sign of the row and of the column offset, and the distance."""
    side = grid_size - 1
    plan = []
    for signs, distances in ((_STRAIGHT, range(1, side + 1)), (_DIAGONAL, range(2, 2 * side + 1))):
        for sign in signs:
            for distance in distances:
                plan += [(*sign, distance)] * (1 if distance in (1, distances[-1]) else resampling)
    return np.array(plan)


def placements(plan: np.ndarray, grid_size: int, rng: np.random.Generator) -> np.ndarray:
    """`[placements, 2, 2]`: the agent's cell and the target's."""
    signs, distance, side = plan[:, :2], plan[:, 2], grid_size - 1
    rows = distance * (signs[:, 0] != 0)
    diagonal = signs.all(1)
    total = distance[diagonal]
    rows[diagonal] = rng.integers(np.maximum(1, total - side), np.minimum(side, total - 1), endpoint=True)
    offset = np.stack([rows, distance - rows], axis=1) * signs
    agent = rng.integers(np.maximum(0, -offset), side - np.maximum(0, offset), endpoint=True)
    return np.stack([agent, agent + offset], axis=1)


def sizes_meant(noun: NounPhrase) -> range:
    return range(1 + (noun.size == "big"), MAX_SIZE + 1 - (noun.size == "small"))


def distractors(
    noun: NounPhrase,
    target: tuple[int, int, int],
    kinds: tuple[int, int],
    count: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """`[count, distractors, 3]` of shape, color and size, for a target among `kinds` shapes and colors."""
    (shape, color, size), (shapes, colors) = target, kinds
    if noun.color or noun.size:
        groups = np.delete(np.arange(shapes * colors), shape * colors + color)
    else:
        groups = np.delete(np.arange(shapes), shape) * colors
    chosen = groups[rng.random((count, len(groups))).argsort(1)[:, : len(groups) // 2]]
    if noun.size:
        chosen = np.hstack([np.full((count, 1), shape * colors + color), chosen.repeat(2, axis=1)])
    elif not noun.color:
        chosen = chosen + rng.integers(colors, size=chosen.shape)
    sizes = rng.integers(1, MAX_SIZE, size=chosen.shape, endpoint=True)
    if noun.size:
        rivals = chosen == shape * colors + color if noun.color else chosen // colors == shape
        low, high = (size + 1, MAX_SIZE) if noun.size == "small" else (1, size - 1)
        sizes[rivals] = rng.integers(low, high, size=rivals.sum(), endpoint=True)
    return np.stack([chosen // colors, chosen % colors, sizes], axis=-1)


def free_cells(taken: np.ndarray, wanted: int, grid_size: int, rng: np.random.Generator) -> np.ndarray:
    """`[scenes, wanted, 2]`: distinct cells, drawn uniformly from those not in `[scenes, taken, 2]`."""
    used = taken[..., 0] * grid_size + taken[..., 1]
    for _ in range(wanted):
        cell = rng.integers(grid_size**2 - used.shape[1], size=len(used))
        for earlier in np.sort(used, axis=1).T:
            cell += cell >= earlier
        used = np.hstack([used, cell[:, None]])
    return np.stack(np.divmod(used[:, taken.shape[1] :], grid_size), axis=-1)
