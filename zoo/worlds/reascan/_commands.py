"""Relational commands as arrays: which are natural, and how they are said.

A command is `[phrases, 5]`. The first phrase names the target, and each later one an anchor of an earlier one.
"""

from collections.abc import Sequence

import numpy as np

SHAPES, COLORS = ("box", "circle", "cylinder", "square"), ("blue", "green", "red", "yellow")
BOX, ANY = 0, -1  # `ANY` stands for no color word, or for the noun "object".
SIZE_WORD, COLOR_WORD, NOUN, PARENT, RELATION = range(5)
PLAIN, SMALL, BIG = range(3)
SIZE_WORDS = ("", "small", "big")

SAME_ROW, SAME_COLUMN, SAME_COLOR, SAME_SHAPE, SAME_SIZE, INSIDE, NEXT_TO = range(7)
# The rest are those of Qiu et al. 2021. Each gives the parent's row and column, less its anchor's.
COMPASS = {
    "north of": (-1, 0),
    "north east of": (-1, 1),
    "east of": (0, 1),
    "south east of": (1, 1),
    "south of": (1, 0),
    "south west of": (1, -1),
    "west of": (0, -1),
    "north west of": (-1, -1),
}
STANDARD = (*(f"in the same {what} as" for what in ("row", "column", "color", "shape", "size")), "inside of")
RELATIONS = (*STANDARD, "next to", *COMPASS)


def natural(commands: np.ndarray) -> np.ndarray:
    """Which of `[commands, phrases, 5]`, whose anchors all belong to the first phrase, the benchmark would say."""
    head, anchors = commands[:, :1], commands[:, 1:]
    size, color, noun, _, relation = np.moveaxis(anchors, -1, 0)
    allowed = (size != PLAIN) | (color != ANY)
    allowed &= (relation != SAME_COLOR) | ((color == ANY) & (head[..., COLOR_WORD] == ANY))
    allowed &= (relation != SAME_SIZE) | ((size == PLAIN) & (head[..., SIZE_WORD] == PLAIN))
    allowed &= (noun == BOX) == (relation == INSIDE)
    both_objects = (noun == ANY) & (head[..., NOUN] == ANY)
    allowed &= np.where(relation == SAME_SHAPE, both_objects, (noun != ANY) & (noun != head[..., NOUN]))
    found = allowed.all(1) & (head[:, 0, NOUN] != BOX) & ((head[:, 0, NOUN] != ANY) | bool(anchors.shape[1]))
    for first, second in zip(*np.triu_indices(commands.shape[1], 1), strict=True):
        found &= (commands[:, first, :PARENT] != commands[:, second, :PARENT]).any(1)
        if first:
            found &= commands[:, first, RELATION] != commands[:, second, RELATION]
    return found


def draw_commands(clauses: int, count: int, relations: Sequence[int], rng: np.random.Generator) -> np.ndarray:
    """Up to `count` different natural commands, each as likely as any other."""
    found: dict[bytes, np.ndarray] = {}
    shape, before = (200_000, clauses + 1), -1
    while before < len(found) < count:
        before = len(found)
        drawn = np.zeros((*shape, 5), np.int8)
        drawn[..., SIZE_WORD] = rng.integers(len(SIZE_WORDS), size=shape)
        drawn[..., COLOR_WORD] = rng.integers(ANY, len(COLORS), size=shape)
        drawn[..., NOUN] = rng.integers(ANY, len(SHAPES), size=shape)
        drawn[:, 1:, RELATION] = rng.choice(relations, (shape[0], clauses))
        found |= {command.tobytes(): command for command in drawn[natural(drawn)]}
    return np.array(list(found.values())[:count], np.int8).reshape(-1, clauses + 1, 5)


def noun_phrase(phrase: Sequence[int]) -> list[str]:
    size, color, noun = phrase[:PARENT]
    words = SIZE_WORDS[size], "" if color == ANY else COLORS[color], "object" if noun == ANY else SHAPES[noun]
    return [word for word in words if word]


def say(command: Sequence[Sequence[int]], verb: str, adverb: str, unique: int) -> tuple[str, ...]:
    """Bit `i` of `unique` says that only one object fits phrase `i`, which then takes "the"."""
    words = [verb, *["to"] * (verb == "walk"), "the", *noun_phrase(command[0])]
    for number, phrase in enumerate(command[1:], 1):
        relation = RELATIONS[phrase[RELATION]]
        words += ["that", "is"] if phrase[PARENT] == number - 1 else ["and"]
        words += relation.split() if relation in STANDARD else [relation]  # As each benchmark cuts its words.
        words += ["the" if unique >> number & 1 else "a", *noun_phrase(phrase)]
    return (*words, *adverb.split())


def pattern(parents: Sequence[int]) -> str:
    """The benchmark's name for the form of a command, such as `$OBJ_0 ^ $OBJ_1 & $OBJ_2`."""
    links = ("^" if parent == number else "&" for number, parent in enumerate(parents[1:]))
    return " ".join(["$OBJ_0", *(f"{link} $OBJ_{number}" for number, link in enumerate(links, 1))])
