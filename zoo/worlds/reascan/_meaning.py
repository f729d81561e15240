"""Which objects a command refers to. Compiled. Objects are `[objects, 5]` as in a `Split`, with no padding."""

import numpy as np

from zoo.worlds._compiled import compiler
from zoo.worlds.gscan.dataset import COLOR, COLUMN, ROW, SHAPE, SIZE
from zoo.worlds.reascan import _commands as said
from zoo.worlds.reascan._commands import ANY, COLOR_WORD, NOUN, PARENT, RELATION, SIZE_WORD

_COMPASS = tuple(said.COMPASS.values())
_SAME = (ROW, COLUMN, COLOR, SHAPE, SIZE)  # The field that each of the first five relations compares.


@compiler(inline="always")
def stands(relation: int, down: int, across: int, side: int) -> bool:
    """Whether a relation of place holds, for a parent `down` and `across` from an anchor of size `side`."""
    if relation == said.SAME_ROW:
        return down == 0
    if relation == said.SAME_COLUMN:
        return across == 0
    if relation == said.INSIDE:
        return 0 <= down < side and 0 <= across < side
    if relation == said.NEXT_TO:
        return max(abs(down), abs(across)) == 1
    return relation < said.INSIDE or (down, across) == _COMPASS[relation - said.NEXT_TO - 1]


@compiler(inline="always")
def _related(objects: np.ndarray, parent: int, anchor: int, relation: int) -> bool:
    if relation < said.INSIDE:
        return objects[parent, _SAME[relation]] == objects[anchor, _SAME[relation]]
    down = objects[parent, ROW] - objects[anchor, ROW]
    across = objects[parent, COLUMN] - objects[anchor, COLUMN]
    return stands(relation, down, across, objects[anchor, SIZE])


@compiler()
def fitting(command: np.ndarray, objects: np.ndarray, superlative: bool) -> np.ndarray:
    """`[phrases, objects]`, with clauses ignored.

    In ReaSCAN an object is small if any of its class is larger. With `superlative`, as in gSCAN, none may be smaller.
    """
    fits = np.empty((len(command), len(objects)), np.bool_)
    for p in range(len(command)):
        noun, color, word = command[p, NOUN], command[p, COLOR_WORD], command[p, SIZE_WORD]
        least, most = 999, 0
        for i in range(len(objects)):
            fits[p, i] = noun in (ANY, objects[i, SHAPE]) and color in (ANY, objects[i, COLOR])
            if fits[p, i]:
                least, most = min(least, objects[i, SIZE]), max(most, objects[i, SIZE])
        for i in range(len(objects)):
            if word == said.SMALL:
                fits[p, i] &= objects[i, SIZE] == least if superlative else objects[i, SIZE] < most
            elif word == said.BIG:
                fits[p, i] &= objects[i, SIZE] == most if superlative else objects[i, SIZE] > least
    return fits


@compiler()
def referents(command: np.ndarray, objects: np.ndarray, fits: np.ndarray) -> np.ndarray:
    """The objects for which the other phrases can be given different objects, so that every clause holds."""
    found, chosen = np.zeros(len(objects), np.bool_), np.full(len(command), -1)
    p = 0
    while p >= 0:  # A depth-first search, with a phrase at each depth.
        chosen[p] += 1
        i = chosen[p]
        if i == len(objects):
            chosen[p] = -1
            p -= 1
            continue
        holds = fits[p, i] and (
            p == 0 or _related(objects, chosen[command[p, PARENT]], i, command[p, RELATION])
        )
        for earlier in range(p):
            holds &= chosen[earlier] != i
        if holds and p < len(command) - 1:
            p += 1
        elif holds:
            found[chosen[0]] = True
            chosen[1:] = -1
            p = 0
    return found


@compiler()
def only_referent(
    commands: np.ndarray,
    lengths: np.ndarray,
    which: np.ndarray,
    scenes: np.ndarray,
    targets: np.ndarray,
    superlative: bool,
) -> np.ndarray:
    """For each scene, whether its target alone fits the first `lengths[which]` phrases of `commands[which]`."""
    alone = np.empty(len(scenes), np.bool_)
    for n in range(len(scenes)):
        command = commands[which[n], : lengths[which[n]]]
        objects = scenes[n, : (scenes[n, :, SIZE] > 0).sum()].astype(np.int64)
        found = referents(command, objects, fitting(command, objects, superlative))
        alone[n] = found[targets[n]] and found.sum() == 1
    return alone
