"""The rules that turn a command and a scene into action tokens, one example at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from registry import ConfigError, suggest

TOKENS = ("walk", "push", "pull", "stay", "turn left", "turn right")
WALK, PUSH, PULL, STAY, LEFT, RIGHT = range(6)
VERBS = TOKENS[:3]

EAST, SOUTH, WEST, NORTH = range(4)
OFFSETS = ((0, 1), (1, 0), (0, -1), (-1, 0))  # (row, column) for each heading. Rows grow southward.
TURNS = ((), (RIGHT,), (LEFT, LEFT), (LEFT,))  # Tokens that face forward, right, back and left.

Tokens = tuple[int, ...]


def rotation(tokens: Sequence[int]) -> int:
    """The quarter turns to the right that tokens add up to."""
    return (tokens.count(RIGHT) - tokens.count(LEFT)) % 4


class Manner(NamedTuple):
    """The tokens that an adverb puts before a move's turns, between them and its verb, and after it."""

    before: Tokens = ()
    between: Tokens = ()
    after: Tokens = ()
    zigzag: bool = False

    def move(self, direction: int, verb: int) -> Tokens:
        return (*self.before, *TURNS[direction], *self.between, verb, *self.after)


STANDARD_MANNERS = {
    "while spinning": Manner(before=(LEFT,) * 4),
    "cautiously": Manner(between=(LEFT, RIGHT, RIGHT, LEFT)),
    "hesitantly": Manner(after=(STAY,)),
    "while zigzagging": Manner(zigzag=True),
}


@dataclass(frozen=True)
class Rules:
    """What adverbs do and which sizes are heavy. The defaults are the benchmark's."""

    manners: Mapping[str, Manner] = field(default_factory=lambda: dict(STANDARD_MANNERS))
    heavy_sizes: tuple[int, ...] = (3, 4)

    def manner(self, adverb: str) -> Manner:
        return self.manners.get(adverb, Manner())

    def styles(self) -> list[Manner]:
        """The distinct token patterns, with the plain one first. Zigzagging is a route, not a pattern."""
        patterns = {manner._replace(zigzag=False) for manner in self.manners.values()}
        return sorted(patterns | {Manner()})

    def to_json(self) -> dict[str, Any]:
        manners = {
            adverb: {
                slot: value if slot == "zigzag" else [TOKENS[token] for token in getattr(manner, slot)]
                for slot, value in manner._asdict().items()
                if value
            }
            for adverb, manner in self.manners.items()
        }
        return {"manners": manners, "heavy_sizes": list(self.heavy_sizes)}

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> "Rules":
        """Adverbs that `content` does not list keep the benchmark's meaning."""
        manners = {name: _manner(name, slots) for name, slots in (content.get("manners") or {}).items()}
        heavy = tuple(int(size) for size in content.get("heavy_sizes", cls.heavy_sizes))
        return cls(STANDARD_MANNERS | manners, heavy)


def _manner(adverb: str, slots: Mapping[str, Any]) -> Manner:
    for slot, value in slots.items():
        if slot not in Manner._fields:
            raise ConfigError(f"the adverb {adverb!r} has no slot {slot!r}{suggest(slot, Manner._fields)}")
        if slot != "zigzag" and not (isinstance(value, list | tuple) and set(value) <= set(TOKENS[STAY:])):
            raise ConfigError(f"{slot!r} of the adverb {adverb!r} must be a list drawn from {TOKENS[STAY:]}")
    before, between, after = (tuple(map(TOKENS.index, slots.get(slot, ()))) for slot in Manner._fields[:3])
    if rotation(before + between) or rotation(after):
        raise ConfigError(f"the adverb {adverb!r} must leave the agent's heading as it was")
    return Manner(before, between, after, bool(slots.get("zigzag")))


def route(rows: int, columns: int, zigzag: bool) -> list[int]:
    """The heading of each step to a cell that is `rows` south and `columns` east."""
    across = [EAST if columns > 0 else WEST] * abs(columns)
    down = [SOUTH if rows > 0 else NORTH] * abs(rows)
    if not zigzag:
        return across + down
    pairs = min(len(across), len(down))
    return (across[:1] + down[:1]) * pairs + across[pairs:] + down[pairs:]


def demonstrate(heading: int, headings: Sequence[int], manner: Manner, verb: int, repeats: int) -> Tokens:
    """The tokens that walk along `headings`, then push or pull `repeats` times."""
    tokens: list[int] = []
    for following in headings:
        tokens += manner.move((following - heading) % 4, WALK)
        heading = following
    return (*tokens, *manner.move(0, verb) * repeats)
