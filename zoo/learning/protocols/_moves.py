"""Reads a demonstration as moves, knowing only how the agent turns and which tokens move it."""

from collections.abc import Sequence
from typing import NamedTuple

from zoo.worlds.gscan.rules import PULL, TURNS, Manner, Tokens, rotation


class Parse(NamedTuple):
    moves: list[tuple[int, int]]  # Each move's direction and verb.
    manners: list[Manner]  # Every pattern that would spell all of them. One example may leave several open.


def read_moves(tokens: Tokens) -> Parse:
    verbs = [position for position, token in enumerate(tokens) if token <= PULL]
    if not verbs:
        return Parse([], [] if tokens else [Manner()])
    after = tokens[verbs[-1] + 1 :]
    starts = [0, *(position + 1 + len(after) for position in verbs[:-1])]
    moves = [
        (rotation(tokens[start:position]), tokens[position])
        for start, position in zip(starts, verbs, strict=True)
    ]
    lead, turn = tokens[: verbs[0]], len(TURNS[moves[0][0]])
    candidates = [Manner(lead[:cut], lead[cut + turn :], after) for cut in range(len(lead) - turn + 1)]
    fitting = [m for m in candidates if tuple(token for move in moves for token in m.move(*move)) == tokens]
    return Parse(moves, fitting)


def settle(readings: Sequence[Parse]) -> list[Manner]:
    """One manner for each reading: one that another example proves, or else the one with least before the turn."""
    proven = {reading.manners[0] for reading in readings if len(reading.manners) == 1}
    return [min(reading.manners, key=lambda m: (m not in proven, len(m.before))) for reading in readings]
