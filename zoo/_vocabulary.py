"""The size of a vocabulary, with its words."""

from collections.abc import Iterable
from typing import Self


class Vocabulary(int):
    """The number of token ids, as parts are given it. `words[i]` has the id `i + 1`, and 0 is padding."""

    words: tuple[str, ...]

    def __new__(cls, words: Iterable[str]) -> Self:
        words = tuple(words)
        vocabulary = super().__new__(cls, len(words) + 1)
        vocabulary.words = words
        return vocabulary

    def __getnewargs__(self) -> tuple[tuple[str, ...]]:  # type: ignore[override]
        return (self.words,)
