"""The grid's rules, view and expert, compiled. Every function takes the state arrays and the rows to use."""

import numpy as np

from zoo.worlds._compiled import compiler
from zoo.worlds.base import OBJECT, PLACE
from zoo.worlds.grid._atlas import AGENT, FLOOR, WALL

SIDE = 9
EMPTY, WRONG, RIGHT, WRONG_PLACE, RIGHT_PLACE = range(5)  # What a cell holds, in `roles`.
ROW, COLUMN, LOAD, LOAD_ROLE, TIME, TAKEN = range(6)  # The columns of `state`.
_MOVES = ((-1, 0), (1, 0), (0, -1), (0, 1))
_FAR = 999


@compiler()
def move(
    roles: np.ndarray,
    states: np.ndarray,
    rows: np.ndarray,
    actions: np.ndarray,
    time_limit: int,
    late: np.ndarray,
) -> np.ndarray:
    """Marks the episodes that are `late`.

    Returns an index into `rows`, the row and the cell for each step onto an object, or with one onto a receptacle.
    """
    met, count = np.empty((len(rows), 3), dtype=np.int64), 0
    for i, env in enumerate(rows):
        state, (down, across) = states[env], _MOVES[actions[i]]
        y, x = state[ROW] + down, state[COLUMN] + across
        if 0 <= y < SIDE and 0 <= x < SIDE:
            state[ROW], state[COLUMN], role = y, x, roles[env, y, x]
            if role >= WRONG_PLACE if state[LOAD] else EMPTY < role < WRONG_PLACE:
                met[count, 0], met[count, 1], met[count, 2] = i, env, y * SIDE + x
                count += 1
        state[TAKEN] = 0
        state[TIME] += 1
        late[i] = state[TIME] >= time_limit
    return met[:count]


@compiler()
def _corner(state: np.ndarray, window: int, scrolling: bool) -> tuple[int, int]:
    """The cell at the top left of the view."""
    y, x = (state[ROW], state[COLUMN]) if scrolling else (SIDE // 2, SIDE // 2)
    return y - window // 2, x - window // 2


@compiler()
def view(
    tiles: np.ndarray, states: np.ndarray, rows: np.ndarray, window: int, scrolling: bool, load_shift: int
) -> np.ndarray:
    frames = np.full((len(rows), window, window), FLOOR, dtype=np.int16)
    for i, env in enumerate(rows):
        state = states[env]
        top, left = _corner(state, window, scrolling)
        for y in range(max(top, -1), min(top + window, SIDE + 1)):
            for x in range(max(left, -1), min(left + window, SIDE + 1)):
                frames[i, y - top, x - left] = tiles[env, y, x] if 0 <= y < SIDE and 0 <= x < SIDE else WALL
        shown = max(state[LOAD], state[TAKEN])
        frames[i, state[ROW] - top, state[COLUMN] - left] = shown + load_shift if shown else AGENT
    return frames


@compiler()
def point(
    roles: np.ndarray, states: np.ndarray, rows: np.ndarray, meant: np.ndarray, window: int, scrolling: bool
) -> np.ndarray:
    """`meant` has, for each row, the role of the objects to point at."""
    marks = np.zeros((len(rows), window, window), dtype=np.uint8)
    for i, env in enumerate(rows):
        state = states[env]
        top, left = _corner(state, window, scrolling)
        for y in range(max(top, 0), min(top + window, SIDE)):
            for x in range(max(left, 0), min(left + window, SIDE)):
                role = state[LOAD_ROLE] if y == state[ROW] and x == state[COLUMN] else roles[env, y, x]
                marks[i, y - top, x - left] = OBJECT * (role == meant[i]) + PLACE * (role == RIGHT_PLACE)
    return marks


@compiler()
def _distances(sources: np.ndarray, blocked: np.ndarray) -> np.ndarray:
    """Steps from each cell to the nearest source."""
    distance, queue, end = np.full((SIDE, SIDE), _FAR), np.empty(SIDE * SIDE, dtype=np.int64), 0
    for cell in np.flatnonzero(sources):
        distance[cell // SIDE, cell % SIDE], queue[end] = 0, cell
        end += 1
    start = 0
    while start < end:
        row, column = divmod(queue[start], SIDE)
        start += 1
        for down, across in _MOVES:
            y, x = row + down, column + across
            if 0 <= y < SIDE and 0 <= x < SIDE and distance[y, x] == _FAR and not blocked[y, x]:
                distance[y, x], queue[end] = distance[row, column] + 1, y * SIDE + x
                end += 1
    return distance


@compiler()
def solvable(roles: np.ndarray, row: int, column: int) -> bool:
    """Whether wrong objects leave a way to every right one. One wrong receptacle can block nothing."""
    start = np.zeros((SIDE, SIDE), dtype=np.bool_)
    start[row, column] = True
    return not ((_distances(start, roles == WRONG) == _FAR) & (roles == RIGHT)).any()


@compiler()
def all_in_reach(roles: np.ndarray, row: int, column: int) -> bool:
    """Whether empty cells lead to every object and receptacle, so that they can be visited in any order."""
    start = np.zeros((SIDE, SIDE), dtype=np.bool_)
    start[row, column] = True
    reached = _distances(start, roles != EMPTY) < _FAR
    return bool((_distances(reached, np.zeros_like(start)) <= 1).ravel()[roles.ravel() != EMPTY].all())


@compiler()
def advise(roles: np.ndarray, states: np.ndarray, rows: np.ndarray, sight: int) -> np.ndarray:
    """Every first step of a shortest safe path. With the wrong load there is nothing to advise.

    While no goal is within `sight` cells on both axes, every safe step is as good as another.
    """
    advice = np.ones((len(rows), len(_MOVES)), dtype=np.bool_)
    for i, env in enumerate(rows):
        state = states[env]
        if state[LOAD] and state[LOAD_ROLE] != RIGHT:
            continue
        wanted, avoided = (RIGHT_PLACE, WRONG_PLACE) if state[LOAD] else (RIGHT, WRONG)
        blocked = roles[env] == avoided
        blocked[state[ROW], state[COLUMN]] = False  # The agent may stand on what it has just used.
        distance = _distances(roles[env] == wanted, blocked)
        here = distance[state[ROW], state[COLUMN]] or _FAR - 1  # To use it again, it must first step off.
        top, left = max(state[ROW] - sight, 0), max(state[COLUMN] - sight, 0)
        seen = (roles[env, top : state[ROW] + sight + 1, left : state[COLUMN] + sight + 1] == wanted).any()
        if here < _FAR:
            for action in range(len(_MOVES)):
                y, x = state[ROW] + _MOVES[action][0], state[COLUMN] + _MOVES[action][1]
                advice[i, action] = (
                    0 <= y < SIDE and 0 <= x < SIDE and distance[y, x] < (here if seen else _FAR)
                )
    return advice
