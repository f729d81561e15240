"""What the gSCAN experiment needs of a protocol."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from registry import ConfigError, Kind
from zoo.components.grounding import _is_spatial
from zoo.learning.supervised import TrainingSet
from zoo.models._interfaces import having
from zoo.worlds.gscan.dataset import SIZE, Dataset, Split
from zoo.worlds.gscan.lexicon import Encoder, Lexicon
from zoo.worlds.gscan.rules import Rules, Tokens
from zoo.worlds.gscan.simulator import Answers

IGNORED = -100  # The label that torch's cross-entropy leaves out.


class Attempts(NamedTuple):
    """A model's answers to a split, and where it looked."""

    answers: Answers
    objects: np.ndarray  # [examples, objects]
    words: np.ndarray  # [examples, queries, words]


class Protocol:
    """Built from `(lexicon, rules)`. Owns the model."""

    model: nn.Module
    episodes_at_once = 2048
    help: tuple[str, ...] = ()  # What the model is given beyond the command and the first scene.

    def __init__(self, lexicon: Lexicon, rules: Rules) -> None:
        self.lexicon = lexicon

    def training_set(self, dataset: Dataset, split: Split) -> TrainingSet:
        raise NotImplementedError

    def attempt(self, dataset: Dataset, split: Split, encoder: Encoder) -> Attempts:
        """Answer one batch in closed loop. `split` comes with its answers and targets removed."""
        raise NotImplementedError

    def play(self, dataset: Dataset, split: Split) -> Attempts:
        """Answer every example of a split."""
        encoder, parts = Encoder(self.lexicon, dataset), []
        blind = Split(
            split.phrase, np.zeros_like(split.sequence), split.agent, split.objects, split.target * 0 - 1
        )
        self.model.eval()
        with torch.inference_mode():
            for start in range(0, len(split), self.episodes_at_once):
                parts.append(self.attempt(dataset, blind[start : start + self.episodes_at_once], encoder))
        table: dict[Tokens, int] = {}
        index = [
            np.array([table.setdefault(tokens, len(table)) for tokens in answers.sequences])[answers.which]
            for answers, _, _ in parts
        ]
        objects, words = (np.concatenate([part[field] for part in parts]) for field in (1, 2))
        return Attempts(Answers(list(table), np.concatenate(index)), objects, words)

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self._weight.device)

    @functools.cached_property
    def _weight(self) -> Tensor:
        """A parameter follows the model from device to device."""
        return next(self.model.parameters())

    def scene(
        self, encoder: Encoder, phrases: np.ndarray, objects: np.ndarray
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The words, the objects' attributes, and the mask of those that are present."""
        words, attributes = self.tensor(encoder.words[phrases]), self.tensor(encoder.attributes(objects))
        return words, attributes, self.tensor(objects[..., SIZE] > 0)

    def _whereabouts(self, objects: np.ndarray) -> dict[str, Tensor]:
        """The further keyword of a model whose grounding sees where objects are."""
        return (
            {"objects": self.tensor(objects)} if _is_spatial(getattr(self.model, "grounding", None)) else {}
        )

    def _build(self, factory: Callable[..., nn.Module], members: tuple[str, ...], *sizes: Any) -> Any:
        """Build any model that takes this protocol's sizes, and has the `members` that it uses."""
        arguments = (self.lexicon.vocabulary, self.lexicon.attributes, *sizes)
        role = f"the model of the {type(self).__name__} protocol"
        try:
            inspect.signature(factory).bind(*arguments)
        except TypeError as error:
            name = getattr(getattr(factory, "func", factory), "__name__", "this model")
            raise ConfigError(
                f"{name} cannot be {role}, which gives it {len(arguments)} sizes: {error}"
            ) from None
        return having(factory(*arguments), role, *members)


ProtocolFactory = Annotated[Callable[[Lexicon, Rules], Protocol], Kind("protocol")]


def expand(cases: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One row for each step of each example, where case `c` has `counts[c]` steps in a shared table.

    Returns each row's example and its line in that table.
    """
    lengths = counts[cases]
    example = np.repeat(np.arange(len(cases), dtype=np.int32), lengths)
    shift = (counts.cumsum() - counts)[cases] - (lengths.cumsum() - lengths)
    return example, (np.arange(len(example)) + shift[example]).astype(np.int32)
