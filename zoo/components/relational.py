"""Grounding that sees where objects are, and so can follow a command such as "in the same row as a circle"."""

from typing import Annotated

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, logsigmoid

from registry import Count, NonNegative, Range, register
from zoo.components._transformer import TransformerLayer, WordTransformer
from zoo.components.command import MASKED
from zoo.components.grounding import Grounded, Grounding
from zoo.components.regularizers import Regularizer

_SHAPE, _COLOR, _SIZE, _ROW, _COLUMN = range(5)  # The last axis of `objects`.
_MAX_SIDE = 255
_PACE = 10  # A word's table is read times this, so that it learns that much faster than the rest of a model.
_NO_EVIDENCE = 1e-8  # Keeps a logarithm finite where no object passes a test.


class _Cost(Regularizer):
    """Charges `penalty` for the sum of each row."""

    def __init__(self, penalty: float) -> None:
        super().__init__()
        self.penalty = penalty

    def forward(self, x: Tensor, weight: Tensor | None = None) -> Tensor:
        self.charge(self.penalty * x.sum(1).mean())
        return x


@register("grounding", "relational")
class RelationalGrounding(Grounding):
    """Reads a command from its last word to its first, and learns what each word does to the objects' scores.

    It keeps three log-scores for each object: the current phrase's, that of a clause which waits for its head,
    and that of clauses set aside. Their sum at the end finds the target. A word has a linear test of an object,
    a linear test of a pair of objects, and a softmax over four operations:

    - filter: add the object's test to the current score.
    - compare: keep the objects that pass the pair test with some other current one.
    - relate: those that pass it with some object of the phrase just read now wait, and a new phrase begins.
    - set aside: put the waiting clause by, so that the next one does not describe the same anchor.

    Args:
        reach: The pair test can tell apart offsets of up to so many rows and columns.
        aside_penalty: The cost of each use of "set aside", so that only words which need it take it.
        sparsity: The weight of the penalty log(1 + |w|) on the words' tests of attributes. Without it, a noun
            also learns which colors its training targets happened to lack.
        hard: Whether evaluation takes the best object alone.
    """

    spatial = True
    word_tables = ("operations", "object_tests", "pair_tests")
    query_names = ("filter", "compare", "relate", "set aside")
    steps: Tensor

    def __init__(
        self,
        vocabulary: int,
        attributes: int,
        *,
        reach: Annotated[int, Range(0, 16)] = 1,
        aside_penalty: NonNegative = 0.01,
        sparsity: NonNegative = 0.002,
        hard: bool = False,
    ) -> None:
        super().__init__()
        self.hard = hard
        self.register_buffer("steps", torch.arange(-reach, reach + 1), persistent=False)
        self.operations = nn.Parameter(torch.tensor([4.0, 0, 0, 0]).repeat(vocabulary, 1) / _PACE)
        self.object_tests = nn.Parameter(torch.randn(vocabulary, 1 + attributes) * 0.1 / _PACE)
        self.object_tests.data[:, 0] = 3 / _PACE
        self.pair_tests = nn.Parameter(torch.randn(vocabulary, 7 + 2 * len(self.steps)) * 0.1 / _PACE)
        self.aside_cost, self.test_cost = _Cost(aside_penalty), _Cost(sparsity)
        # A hook here gets `[batch, words, objects]`: the scores after each word. Clauses set aside count last.
        self.by_word = nn.Identity()

    def forward(self, words: Tensor, attributes: Tensor, present: Tensor, objects: Tensor) -> Grounded:  # type: ignore[override]
        spoken = (words != 0).unsqueeze(-1)
        operations = (_PACE * embedding(words, self.operations)).softmax(-1) * spoken
        self.aside_cost(operations[..., -1])
        tests = _PACE * embedding(words, self.object_tests)
        self.test_cost(tests[..., 1:].abs().log1p().sum(2) * spoken.squeeze(2))
        passes = logsigmoid(tests[..., :1] + tests[..., 1:] @ attributes.float().mT)
        absent = ~present.unsqueeze(1)
        best = passes.masked_fill(absent, MASKED).amax(2, keepdim=True)
        passes = (passes - best).masked_fill(absent, 0)  # Or each word would shrink the counts below.
        others = ~absent & ~torch.eye(present.shape[1], dtype=torch.bool, device=present.device)
        barred = MASKED * ~others.flatten(1).unsqueeze(1)
        pair_tests = _PACE * embedding(words, self.pair_tests)
        pairs = torch.baddbmm(barred, pair_tests, self._pair_features(objects)).sigmoid_()
        pairs = pairs.unflatten(2, others.shape[1:])

        current = waiting = aside = torch.zeros_like(passes[:, 0])
        scores = []
        steps = zip(operations.unsqueeze(-1).unbind(1), passes.unbind(1), pairs.unbind(1), strict=True)
        for shares, passed, pair in reversed(list(steps)):
            filters, compares, relates, sets_aside = shares.unbind(1)
            counts = torch.stack([current, current + waiting], dim=1).exp() @ pair.mT + _NO_EVIDENCE
            compared, related = (counts / (1 + counts)).log().unbind(1)  # "Some", softly.
            aside = aside + sets_aside * waiting
            waiting = (1 - relates - sets_aside) * waiting + relates * related
            current = (1 - relates) * current + filters * passed + compares * compared
            scores.append(current + waiting)
        scores[-1] = scores[-1] + aside
        by_word = self.by_word(torch.stack(scores[::-1], dim=1).masked_fill(absent, MASKED))
        return Grounded(self._attend(by_word[:, 0]), operations.mT)

    def _pair_features(self, objects: Tensor) -> Tensor:
        """`[batch, features, objects * objects]`, of a first object against a second."""
        fields = objects.long().mT
        first, second = fields.unsqueeze(3), fields.unsqueeze(2)
        apart = (first - second).flatten(2)
        side = second[:, _SIZE].expand(-1, objects.shape[1], -1).flatten(1)
        down = apart[:, _ROW]
        across = apart[:, _COLUMN]
        covered = (down >= 0) & (down < side) & (across >= 0) & (across < side)
        size = apart[:, _SIZE]
        flags = [
            torch.ones_like(covered),
            apart[:, _SHAPE] == 0,
            apart[:, _COLOR] == 0,
            size == 0,
            size < 0,
            size > 0,
        ]
        offsets = [axis.unsqueeze(1) == self.steps.unsqueeze(1) for axis in (down, across)]
        return torch.cat([torch.stack([*flags, covered], dim=1), *offsets], dim=1).float()


@register("grounding", "transformer")
class TransformerGrounding(Grounding):
    """A transformer over the command's words and the scene's objects together, which scores each object.

    Args:
        size: The transformer's width.
        layers: Its number of layers.
        heads: The attention heads of each layer. They must divide the width.
        hard: Whether evaluation takes the best object alone.
    """

    spatial = True

    def __init__(
        self,
        vocabulary: int,
        attributes: int,
        *,
        size: Count = 48,
        layers: Count = 3,
        heads: Count = 4,
        hard: bool = False,
    ) -> None:
        super().__init__()
        self.hard = hard
        self.words = WordTransformer(vocabulary, size, 1, heads)
        self.looks = nn.Linear(attributes, size)
        self.rows, self.columns = nn.Embedding(_MAX_SIDE, size), nn.Embedding(_MAX_SIDE, size)
        for table in (self.rows, self.columns):
            nn.init.normal_(table.weight, std=0.2)
        self.layers = nn.ModuleList(TransformerLayer(size, heads) for _ in range(layers))
        self.score = nn.Sequential(nn.LayerNorm(size), nn.Linear(size, 1, bias=False))

    def forward(self, words: Tensor, attributes: Tensor, present: Tensor, objects: Tensor) -> Grounded:  # type: ignore[override]
        said, spoken = self.words(words), words != 0
        seen = (
            self.looks(attributes.float())
            + self.rows(objects[..., _ROW].long())
            + self.columns(objects[..., _COLUMN].long())
        )
        visible = torch.cat([spoken, present], dim=1)[:, None, None]
        for layer in self.layers:  # Each object attends to the words and to the other objects.
            seen = layer(seen, torch.cat([said, seen], dim=1), visible)
        scores = self.score(seen).squeeze(-1).masked_fill(~present, MASKED)
        return Grounded(
            self._attend(scores), (spoken / spoken.sum(1, keepdim=True).clamp(min=1)).unsqueeze(1)
        )
