"""Samples scenes for commands as the benchmark does: the objects meant, then groups of distractors. Compiled.

Scenes that leave a command ambiguous are rejected. The rates of that shape the data, so nothing is constructed.
"""

from typing import NamedTuple

import numpy as np

from zoo.worlds._compiled import compiler
from zoo.worlds.gscan.dataset import COLOR, COLUMN, ROW, SHAPE, SIZE
from zoo.worlds.reascan import _commands as said
from zoo.worlds.reascan._commands import ANY, BOX, COLOR_WORD, NOUN, PARENT, PLAIN, RELATION, SIZE_WORD, SMALL
from zoo.worlds.reascan._meaning import fitting, referents, stands

SIDE, MAX_SIZE, MAX_OBJECTS = 6, 4, 17
_FILLED = 13  # Random distractors bring a scene up to so many objects.
_EVERY_COLOR = 4
COMMAND, UNIQUE, CHANGED_PHRASE, CHANGED_WORD, AGENT_CELL = range(5)  # The columns of a sample's notes.


class _Scene(NamedTuple):
    objects: np.ndarray  # [MAX_OBJECTS, 5]
    placed: np.ndarray  # [1]: how many of them there are
    taken: np.ndarray  # [2, cells]: by a solid, and by a box's corner
    pairs: np.ndarray  # [shapes, colors + 1, 2]: the two sizes that a class is kept to, or zeros
    cells: np.ndarray  # Scratch space.
    state: np.ndarray  # [1]: of the random numbers
    shortcut: bool


@compiler(inline="always")
def _draw(scene: _Scene, count: int) -> int:
    """A number under `count`, from the high bits of Knuth's 64-bit congruential generator."""
    scene.state[0] = scene.state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return np.int64(scene.state[0] >> np.uint64(33)) * count >> 31  # type: ignore[return-value]


@compiler(inline="always")
def _paired_size(scene: _Scene, shape: int, color: int, large: bool) -> int:
    """The smaller or larger of the two sizes of this class, or 0 if it has no such pair."""
    return scene.pairs[shape, _EVERY_COLOR, int(large)] or scene.pairs[shape, color, int(large)]


@compiler()
def _place(scene: _Scene, shape: int, color: int, size: int, parent: int, relation: int) -> bool:
    """Add an object on a free cell at which its relation holds, if it has a parent."""
    hollow, found = int(shape == BOX), 0
    span = SIDE - (size - 1) * hollow
    row, column = scene.objects[max(parent, 0), ROW], scene.objects[max(parent, 0), COLUMN]
    if parent < 0 and not hollow:
        cell = _draw(scene, SIDE * SIDE)
        while scene.taken[0, cell]:
            cell = _draw(scene, SIDE * SIDE)
    else:
        for y in range(span):
            for x in range(span):
                if not scene.taken[hollow, y * SIDE + x] and (
                    parent < 0 or stands(relation, row - y, column - x, size)
                ):
                    scene.cells[found] = y * SIDE + x
                    found += 1
        if not found:
            return False
        first = scene.shortcut and parent >= 0 and relation <= said.SAME_COLUMN
        cell = scene.cells[0 if first else _draw(scene, found)]
    n = scene.placed[0]
    scene.objects[n, SHAPE], scene.objects[n, COLOR], scene.objects[n, SIZE] = shape, color, size
    scene.objects[n, ROW], scene.objects[n, COLUMN] = cell // SIDE, cell % SIDE
    scene.taken[hollow, cell], scene.placed[0] = True, n + 1
    return True


@compiler()
def _describe(scene: _Scene, command: np.ndarray) -> np.ndarray:
    """`[phrases, 3]`: a shape, color and size for each phrase, at random where it is silent."""
    looks = np.empty((len(command), 3), np.int64)
    for p in range(len(command)):
        looks[p, SHAPE] = 1 + _draw(scene, 3) if command[p, NOUN] == ANY else command[p, NOUN]
        looks[p, COLOR] = _draw(scene, 4) if command[p, COLOR_WORD] == ANY else command[p, COLOR_WORD]
        looks[p, SIZE] = 1 + _draw(scene, MAX_SIZE)
    return looks


@compiler()
def _add_group(scene: _Scene, command: np.ndarray, looks: np.ndarray) -> bool:
    """Settle the sizes and place the objects. If one finds no room, those before it stay."""
    for p in range(len(command)):
        paired = _paired_size(scene, looks[p, SHAPE], looks[p, COLOR], command[p, SIZE_WORD] != SMALL)
        looks[p, SIZE] = paired or looks[p, SIZE]
    for p in range(1, len(command)):
        if command[p, RELATION] == said.SAME_SIZE:
            looks[command[p, PARENT], SIZE] = looks[p, SIZE]
    first = scene.placed[0]
    for p in range(len(command)):
        parent = first + command[p, PARENT] if p else -1
        if not _place(scene, looks[p, SHAPE], looks[p, COLOR], looks[p, SIZE], parent, command[p, RELATION]):
            return False
    return True


@compiler()
def _add_mentioned(scene: _Scene, command: np.ndarray) -> bool:
    looks = _describe(scene, command)
    for p in range(1, len(command)):
        for relation, field in ((said.SAME_SHAPE, SHAPE), (said.SAME_COLOR, COLOR), (said.SAME_SIZE, SIZE)):
            if command[p, RELATION] == relation:
                looks[command[p, PARENT], field] = looks[p, field]
    for p in range(len(command)):
        if command[p, SIZE_WORD] != PLAIN:
            low = 1 + _draw(scene, MAX_SIZE - 1)
            color = _EVERY_COLOR if command[p, COLOR_WORD] == ANY else looks[p, COLOR]
            scene.pairs[looks[p, SHAPE], color, 0] = low
            scene.pairs[looks[p, SHAPE], color, 1] = low + 1 + _draw(scene, MAX_SIZE - low)
    return _add_group(scene, command, looks)


@compiler()
def _add_relation_distractors(scene: _Scene, command: np.ndarray) -> None:
    """Copies of the command that lack one clause."""
    nested = len(command) > 2 and command[2, PARENT] == 1
    for dropped in range(2 if nested else 1, len(command)):
        rest = np.concatenate((command[:dropped], command[dropped + 1 :]))
        looks = _describe(scene, rest)
        if len(rest) == 1:
            looks[0, SIZE] = scene.objects[0, SIZE]
        _add_group(scene, rest, looks)


@compiler()
def _add_attribute_distractor(scene: _Scene, command: np.ndarray, p: int) -> int:
    """A copy of the command with one word of phrase `p` changed. Returns which word."""
    word = _draw(scene, 3)
    while (word == SIZE_WORD and command[p, word] == PLAIN) or (
        word == COLOR_WORD and command[p, word] == ANY
    ):
        word = _draw(scene, 3)
    copy, shape, color = command.copy(), scene.objects[p, SHAPE], scene.objects[p, COLOR]
    if word == SIZE_WORD:
        copy[p, SIZE_WORD] = said.SMALL + said.BIG - command[p, SIZE_WORD]
    else:
        copy[p, SIZE_WORD] = PLAIN
        copy[p, COLOR_WORD] = (color + 1 + _draw(scene, 3)) % 4 if word == COLOR_WORD else color
        copy[p, NOUN] = 1 + (shape + _draw(scene, 2)) % 3 if word == NOUN else shape
    looks = _describe(scene, copy)
    if word == SIZE_WORD:
        looks[:, SIZE] = scene.objects[: len(command), SIZE]
    _add_group(scene, copy, looks)
    return word


@compiler()
def _add_size_partner(scene: _Scene, command: np.ndarray, p: int) -> None:
    """An object that makes a size word true, unless there is one."""
    size = _paired_size(
        scene, scene.objects[p, SHAPE], scene.objects[p, COLOR], command[p, SIZE_WORD] == SMALL
    )
    for i in range(scene.placed[0]):
        same_class = scene.objects[i, SHAPE] == command[p, NOUN] and command[p, COLOR_WORD] in (
            ANY,
            scene.objects[i, COLOR],
        )
        if same_class and scene.objects[i, SIZE] == size:
            return
    looks = _describe(scene, command[p : p + 1])
    _place(scene, looks[0, SHAPE], looks[0, COLOR], size, -1, 0)


@compiler()
def _add_isomorphism_distractor(scene: _Scene, command: np.ndarray) -> None:
    """A copy of the command in which the two anchors swap their colors, or their sizes and nouns."""
    if len(command) != 3 or BOX in (command[1, NOUN], command[2, NOUN]):
        return
    colors = command[1, COLOR_WORD] != ANY or command[2, COLOR_WORD] != ANY
    copy, swap_colors = command.copy(), colors and _draw(scene, 2) == 0
    for word in (SIZE_WORD, COLOR_WORD, NOUN):
        if (word == COLOR_WORD) == swap_colors:
            copy[1, word], copy[2, word] = command[2, word], command[1, word]
    _add_group(scene, copy, _describe(scene, copy))


@compiler()
def _add_random_distractors(scene: _Scene, command: np.ndarray) -> None:
    barred, alike = np.zeros((4, 4), np.bool_), True
    for p in range(len(command)):
        shape, color = scene.objects[p, SHAPE], scene.objects[p, COLOR]
        barred[shape, color] = True
        if command[p, NOUN] == ANY and command[p, COLOR_WORD] != ANY:
            barred[:, color] = True
        alike &= shape == scene.objects[0, SHAPE] and color == scene.objects[0, COLOR]
    if alike:
        barred[scene.objects[0, SHAPE]] = True
    while scene.placed[0] < _FILLED:
        shape, color = 1 + _draw(scene, 3), _draw(scene, 4)
        if not barred[shape, color]:
            size = _paired_size(scene, shape, color, _draw(scene, 2) == 0) or 1 + _draw(scene, MAX_SIZE)
            _place(scene, shape, color, size, -1, 0)


@compiler()
def _attempt(scene: _Scene, command: np.ndarray, notes: np.ndarray) -> bool:
    """Fill the scene afresh, and say whether its first object is the only referent."""
    scene.placed[0], scene.taken[:], scene.pairs[:], notes[CHANGED_PHRASE:] = 0, False, 0, -1
    if not _add_mentioned(scene, command):
        return False
    _add_relation_distractors(scene, command)
    partners = True
    if len(command) <= 3 and scene.taken[1].sum() < 2:
        # Where no phrase could be changed, the benchmark adds nothing.
        partners = command[:, NOUN].max() > BOX
        if partners:
            p = _draw(scene, len(command))
            while command[p, NOUN] <= BOX:
                p = _draw(scene, len(command))
            notes[CHANGED_PHRASE], notes[CHANGED_WORD] = p, _add_attribute_distractor(scene, command, p)
    for p in range(len(command)):
        flipped = notes[CHANGED_PHRASE] == p and notes[CHANGED_WORD] == SIZE_WORD
        if partners and command[p, SIZE_WORD] != PLAIN and not flipped:
            _add_size_partner(scene, command, p)
    _add_isomorphism_distractor(scene, command)
    _add_random_distractors(scene, command)

    objects = scene.objects[: scene.placed[0]]
    fits = fitting(command, objects, False)
    found = referents(command, objects, fits)
    if not found[0] or found.sum() > 1:
        return False
    notes[UNIQUE] = 0
    for p in range(1, len(command)):
        notes[UNIQUE] |= (fits[p].sum() == 1) << p
    notes[AGENT_CELL] = _draw(scene, SIDE * SIDE)
    while scene.taken[0, notes[AGENT_CELL]]:
        notes[AGENT_CELL] = _draw(scene, SIDE * SIDE)
    return True


@compiler()
def sample(
    commands: np.ndarray, wanted: int, tries: int, shortcut: bool, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Up to `wanted` scenes for each command, whose mentioned objects come first, and notes on each.

    A command is given up after so many `tries` in a row have failed.
    """
    scene = _Scene(
        np.zeros((MAX_OBJECTS, 5), np.int64),
        np.zeros(1, np.int64),
        np.zeros((2, SIDE * SIDE), np.bool_),
        np.zeros((4, _EVERY_COLOR + 1, 2), np.int64),
        np.zeros(SIDE * SIDE, np.int64),
        np.full(1, seed, np.uint64),
        shortcut,
    )
    scenes = np.zeros((len(commands) * wanted, MAX_OBJECTS, 5), np.uint8)
    notes, done = np.zeros((len(scenes), 5), np.int32), 0
    for number in range(len(commands)):
        command, last, failures = commands[number].astype(np.int64), done + wanted, 0
        while done < last and failures < tries:
            failures += 1
            if _attempt(scene, command, notes[done]):
                scenes[done, : scene.placed[0]] = scene.objects[: scene.placed[0]]
                notes[done, COMMAND] = number
                done, failures = done + 1, 0
    return scenes[:done], notes[:done]
