"""The benchmark's own protocol: the whole answer from the first scene."""

from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from registry import Kind, Range, Sense, register
from zoo.components._fast_paths import offers
from zoo.learning.protocols._grids import attention_on_objects, symbolic_grid
from zoo.learning.protocols._patterns import read_answers
from zoo.learning.protocols.base import Attempts, Protocol
from zoo.learning.samplers import Draw
from zoo.learning.supervised import TrainingSet
from zoo.models._gradients import fits_kernels
from zoo.models._interfaces import having
from zoo.models.first_scene import Answer, FirstScene
from zoo.models.seq2seq import END, PADDING, START, Decoding, Seq2seq
from zoo.worlds.gscan.dataset import Dataset, Split, pad
from zoo.worlds.gscan.lexicon import Encoder, Lexicon
from zoo.worlds.gscan.rules import Rules
from zoo.worlds.gscan.simulator import Answers

_ModelFactory = Annotated[Callable[[int, int], nn.Module], Kind("model"), Sense("sequence")]


@register("protocol", "sequence")
class Sequence(Protocol):
    """The model sees the command and the first scene from above, and emits every token with no feedback.

    Args:
        model: Any module that is built as `model.seq2seq` is, and has its `forward` and `encode`. One that has
            the `write` of `model.first_scene` is given the objects as a list, and writes all tokens in one call.
        max_tokens: The length at which greedy decoding is cut off, unless the data has a longer answer.
    """

    model: Any
    episodes_at_once = 256

    def __init__(
        self,
        lexicon: Lexicon,
        rules: Rules,
        *,
        model: _ModelFactory = Seq2seq,
        max_tokens: Annotated[int, Range(1, 8192)] = 120,
    ) -> None:
        super().__init__(lexicon, rules)
        self.model, self._max_tokens = self._build(model, ()), max_tokens
        self._writes = hasattr(self.model, "write")
        if self._writes:
            self.episodes_at_once = Protocol.episodes_at_once
        else:
            having(self.model, "the model of the Sequence protocol", "encode")

    def _first_scene(self, dataset: Dataset, split: Split, encoder: Encoder) -> FirstScene:
        words, attributes, present = self.scene(encoder, split.phrase, split.objects)
        return FirstScene(
            words,
            attributes,
            present,
            self.tensor(split.objects),
            self.tensor(split.agent),
            dataset.grid_size,
        )

    def _encode(self, dataset: Dataset, split: Split, encoder: Encoder) -> Decoding:
        grid = symbolic_grid(encoder, dataset.grid_size, split.objects, split.agent)
        return self.model.encode(self.tensor(encoder.words[split.phrase]), self.tensor(grid))

    def training_set(self, dataset: Dataset, split: Split) -> TrainingSet:
        return (self._whole_answers if self._writes else self._next_tokens)(dataset, split)

    def attempt(self, dataset: Dataset, split: Split, encoder: Encoder) -> Attempts:
        return (self._write if self._writes else self._decode)(dataset, split, encoder)

    def _whole_answers(self, dataset: Dataset, split: Split) -> TrainingSet:
        encoder, most = Encoder(self.lexicon, dataset), self.model.max_repeats * (dataset.grid_size - 1)
        answers = read_answers(dataset, split, self.model.manner.slots, most)

        def loss(draw: Draw) -> Tensor:
            answer = Answer(*(self.tensor(column[answers.case[draw.rows]]) for column in answers.table))
            losses = self.model(self._first_scene(dataset, split[draw.rows], encoder), answer)
            return (torch.stack(losses, dim=1) * self.tensor(draw.counted)).sum(1).mean()

        # Its two outputs are the manner, which can be rare, and all else.
        labels = np.stack([answers.manner + 1, np.zeros_like(answers.manner)], axis=1)
        return TrainingSet(labels, loss, dataset.lengths(split), split.object_counts())

    def _write(self, dataset: Dataset, split: Split, encoder: Encoder) -> Attempts:
        tokens, grounded = self.model.write(self._first_scene(dataset, split, encoder))
        limit = max(self._max_tokens, dataset.longest_answer() + 1)
        said = [tuple(row[row >= 0][:limit].tolist()) for row in tokens.cpu().numpy()]
        answers = Answers(said, np.arange(len(split)))
        return Attempts(answers, grounded.objects.cpu().numpy(), grounded.words.cpu().numpy())

    def _next_tokens(self, dataset: Dataset, split: Split) -> TrainingSet:
        encoder, lengths = Encoder(self.lexicon, dataset), dataset.lengths(split) + 1
        table = pad(((START, *tokens, END) for tokens in dataset.sequences), PADDING)

        def loss(draw: Draw) -> Tensor:
            # Longest first, so that the batch shrinks as answers end. Each cut copies, so cuts are spaced out.
            rows = draw.rows[np.argsort(-lengths[draw.rows], kind="stable")]
            state = self._encode(dataset, split[rows], encoder)
            tokens = self.tensor(table[split.sequence[rows]])
            if offers(self.model, "_teacher_forced") and fits_kernels(state.hidden):
                lasting = np.arange(lengths[rows[0]])[:, None] < lengths[rows]  # [time, batch]
                times, examples = np.nonzero(lasting)
                packed = self.model._teacher_forced(tokens[examples, times], lasting.sum(1).tolist(), state)
                return cross_entropy(packed, tokens[examples, times + 1])
            logits, labels = [], []
            for time in range(lengths[rows[0]]):
                if (going := int((lengths[rows] > time).sum())) <= 0.8 * len(tokens):
                    state, tokens = state.take(slice(going)), tokens[:going]
                step, state, _, _ = self.model(tokens[:, time], state)
                logits.append(step)
                labels.append(tokens[:, time + 1])
            return cross_entropy(torch.cat(logits), torch.cat(labels), ignore_index=PADDING)

        # There is one output, so what a sampler may balance is the words, and every row counts in full.
        words = (encoder.words - 1).astype(np.int32)[split.phrase]
        return TrainingSet(words, loss, lengths, split.object_counts())

    def _decode(self, dataset: Dataset, split: Split, encoder: Encoder) -> Attempts:
        state, active = self._encode(dataset, split, encoder), np.arange(len(split))
        limit = max(self._max_tokens, dataset.longest_answer() + 1)
        said = np.full((len(split), limit), END)
        words, cells = np.zeros(state.absent.shape, np.float32), np.zeros(state.cells.shape[:2], np.float32)
        previous = self.tensor(np.full(len(split), START))
        for time in range(limit):
            logits, state, on_words, on_cells = self.model(previous, state)
            previous = logits[:, : END + 1].argmax(1)
            said[active, time] = previous.cpu().numpy()
            words[active] += on_words.cpu().numpy()
            cells[active] += on_cells.cpu().numpy()
            if not (going := previous != END).all():
                active, previous, state = active[going.cpu().numpy()], previous[going], state.take(going)
            if not active.size:
                break
        objects = attention_on_objects(cells, split.objects, dataset.grid_size)
        words = words[:, 1:-1] * (encoder.words[split.phrase] > 0)
        words = words / words.sum(1, keepdims=True).clip(min=1e-12)
        answers = Answers([tuple(row[row != END].tolist()) for row in said], np.arange(len(split)))
        return Attempts(answers, objects, words[:, None])
