"""The words of instructions."""

import re
from collections.abc import Collection, Iterable
from typing import Self

SEEN = "_seen"  # Ends the name under which a held-out split's trained instructions are scored.


class Vocabulary(int):
    """The number of token ids, as parts are given it. `words[i]` has the id `i + 1`, and 0 is padding."""

    words: tuple[str, ...]
    length: int | None  # Of a padded instruction in training.

    def __new__(cls, words: Iterable[str], length: int | None = None) -> Self:
        words = tuple(words)
        vocabulary = super().__new__(cls, len(words) + 1)
        vocabulary.words, vocabulary.length = words, length
        return vocabulary

    def __getnewargs__(self) -> tuple[tuple[str, ...], int | None]:  # type: ignore[override]
        return self.words, self.length


def tokenize(text: str, known: Collection[str] = ()) -> list[str]:
    """Runs of letters and digits, in lower case. A `known` word that holds other signs stays whole."""
    chunks = text.lower().split()
    return [word for chunk in chunks for word in ([chunk] if chunk in known else re.findall(r"\w+", chunk))]


def plain(text: str) -> str:
    """One spelling for instructions that an agent cannot tell apart."""
    return " ".join(tokenize(text))
