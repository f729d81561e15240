"""The words and attributes that a model knows, and scenes encoded with them."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from registry import suggest
from zoo._vocabulary import Vocabulary
from zoo.errors import DataError
from zoo.worlds.gscan.dataset import COLOR, SHAPE, SIZE, Dataset, pad


@dataclass(frozen=True)
class Lexicon:
    """Sorted names, so that no file's order matters. A word's id is its position plus one."""

    words: tuple[str, ...]
    shapes: tuple[str, ...]
    colors: tuple[str, ...]
    sizes: int

    @classmethod
    def of(cls, dataset: Dataset) -> "Lexicon":
        words = sorted({word for phrase in dataset.phrases for word in phrase.command})
        sizes = max(int(split.objects[..., SIZE].max(initial=1)) for split in dataset.splits.values())
        return cls(tuple(words), dataset.shapes, dataset.colors, sizes)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> "Lexicon":
        words, shapes, colors = (tuple(content[name]) for name in ("words", "shapes", "colors"))
        return cls(words, shapes, colors, content["sizes"])

    @property
    def vocabulary(self) -> int:
        """The number of token ids, padding included."""
        return Vocabulary(self.words)

    @property
    def attributes(self) -> int:
        return len(self.shapes) + len(self.colors) + self.sizes

    def tokenize(self, text: str) -> tuple[str, ...]:
        """Split typed text into known words, some of which hold a space."""
        known = {word.lower(): word for word in self.words}
        rest, words = text.lower().replace(",", " ").split(), []
        if not rest:
            raise DataError("the command is empty")
        while rest:
            length = next((n for n in range(len(rest), 0, -1) if " ".join(rest[:n]) in known), None)
            if length is None:
                raise DataError(f"the model does not know the word {rest[0]!r}{suggest(rest[0], self.words)}")
            words.append(known[" ".join(rest[:length])])
            rest = rest[length:]
        return tuple(words)


class Encoder:
    """Turns one data set's phrases and objects into a lexicon's ids and one-hot attributes."""

    def __init__(self, lexicon: Lexicon, dataset: Dataset) -> None:
        def ids(noun: str, names: Sequence[str], known: Sequence[str]) -> list[int]:
            # The first release kept a file's capitals and spaces, and its lexicons still have them.
            position = {name.strip().lower(): index for index, name in enumerate(known)}
            position |= {name: index for index, name in enumerate(known)}
            if unknown := [name for name in names if name not in position]:
                hint = suggest(unknown[0], known)
                raise DataError(f"{dataset.origin}: the model does not know the {noun} {unknown[0]!r}{hint}")
            return [position[name] for name in names]

        theirs = Lexicon.of(dataset)
        if theirs.sizes > lexicon.sizes:
            raise DataError(
                f"{dataset.origin}: has size {theirs.sizes}; the model knows 1 to {lexicon.sizes}"
            )
        word_ids = dict(zip(theirs.words, ids("word", theirs.words, lexicon.words), strict=True))
        self.words = pad(([word_ids[word] + 1 for word in phrase.command] for phrase in dataset.phrases), 0)
        hot = np.eye(lexicon.attributes, dtype=bool)
        self._shapes = hot[ids("shape", dataset.shapes, lexicon.shapes)]
        self._colors = hot[len(lexicon.shapes) :][ids("color", dataset.colors, lexicon.colors)]
        self._sizes = np.vstack([np.zeros_like(hot[0]), hot[-lexicon.sizes :]])

    def attributes(self, objects: np.ndarray) -> np.ndarray:
        """`[..., 5]` -> `[..., attributes]` of bool. Padding has none."""
        named = self._shapes.take(objects[..., SHAPE], 0) | self._colors.take(objects[..., COLOR], 0)
        return (named & (objects[..., SIZE, None] > 0)) | self._sizes.take(objects[..., SIZE], 0)
