"""The Semantic baseline's protocol: a token at a time, with the scene seen again from above after each."""

from collections.abc import Callable
from typing import Annotated

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from registry import Kind, NonNegative, Range, Sense, register
from zoo.learning.protocols._grids import attention_on_objects, symbolic_grid
from zoo.learning.protocols.base import IGNORED, Attempts, Protocol
from zoo.learning.samplers import Draw
from zoo.learning.supervised import TrainingSet
from zoo.models._interfaces import SEVERAL_OUTPUTS
from zoo.models.semantic import Semantic
from zoo.models.seq2seq import END
from zoo.worlds.gscan.dataset import ROW, Dataset, Split, distinct, pad
from zoo.worlds.gscan.lexicon import Encoder, Lexicon
from zoo.worlds.gscan.parsers import ParserFactory, WordClassParser
from zoo.worlds.gscan.rules import STAY, Rules
from zoo.worlds.gscan.simulator import Answers, Simulator

_ModelFactory = Annotated[Callable[[int, int], nn.Module], Kind("model"), Sense("stepwise")]


@register("protocol", "stepwise")
class Stepwise(Protocol):
    """The model is given a parse, emits every token, and sees the scene from above again after each.

    Args:
        model: Any module that is built as `model.semantic` is, and has its `forward` and `look`.
        parser: What parses the commands.
        antonym_weight: The weight in the loss of the overlap between the maps of a word and its opposite.
        entropy_weight: The weight of a bonus for the entropy of the noun's map, as a share of the batch's
            cross-entropy, so that it fades as the model learns. Without it, a noun that attends to the agent early
            in training saturates there.
        max_tokens: The length at which greedy decoding is cut off, unless the data has a longer answer.
    """

    model: Semantic
    episodes_at_once = 256
    help = ("the scene after each step", "a parse of the command")
    lacks = (SEVERAL_OUTPUTS,)

    def __init__(
        self,
        lexicon: Lexicon,
        rules: Rules,
        *,
        model: _ModelFactory = Semantic,
        parser: ParserFactory = WordClassParser,
        antonym_weight: NonNegative = 1.0,
        entropy_weight: NonNegative = 0.0,
        max_tokens: Annotated[int, Range(1, 8192)] = 120,
    ) -> None:
        super().__init__(lexicon, rules)
        self.model, self._parser = self._build(model, ("look",)), parser()
        self._antonym_weight, self._entropy_weight = antonym_weight, entropy_weight
        self._max_tokens = max_tokens
        self._parsed: tuple[Dataset, tuple[np.ndarray, ...]] | None = None

    def _parses(self, dataset: Dataset) -> tuple[np.ndarray, ...]:
        """For each phrase, as word ids: its chain from the leaf up, its antonyms, and its root."""
        if self._parsed is None or self._parsed[0] is not dataset:
            ids = {word: number for number, word in enumerate(self.lexicon.words, 1)}
            parses = self._parser(dataset)
            chains = pad(([ids[word] for word in reversed(parse.words)] for parse in parses), 0)
            pairs = [parse.antonyms if set(parse.antonyms) <= ids.keys() else () for parse in parses]
            antonyms = np.array([[ids[word] for word in pair] or [0, 0] for pair in pairs])
            self._parsed = dataset, (chains, antonyms, np.array([ids[parse.words[0]] for parse in parses]))
        return self._parsed[1]

    def _look(
        self, dataset: Dataset, encoder: Encoder, examples: Split, agent: np.ndarray, cells: np.ndarray
    ) -> tuple[Tensor, Tensor, Tensor]:
        chains, antonyms, _ = self._parses(dataset)
        objects = np.concatenate([examples.objects[..., :ROW], cells], axis=-1)
        grid = symbolic_grid(encoder, dataset.grid_size, objects, agent)
        return self.model.look(*map(self.tensor, (chains[examples.phrase], antonyms[examples.phrase], grid)))

    def training_set(self, dataset: Dataset, split: Split) -> TrainingSet:
        encoder = Encoder(self.lexicon, dataset)
        lengths = dataset.lengths(split) + 1
        roots = self._parses(dataset)[2]
        table = pad(((*tokens, END) for tokens in dataset.sequences), IGNORED)

        def loss(draw: Draw) -> Tensor:
            batch, counts = split[draw.rows], lengths[draw.rows]
            tokens = table[batch.sequence, : counts.max()]
            example, agent, cells, scene = _replay(dataset, batch, tokens)
            read, maps, overlap = self._look(dataset, encoder, batch[example], agent, cells)
            steps = self.tensor(scene)
            logits, _ = self.model(self.tensor(roots[batch.phrase]), nn.functional.embedding(steps, read))
            errors = cross_entropy(logits.mT, self.tensor(tokens), reduction="none")
            shares = self.tensor(((tokens != IGNORED) / counts[:, None]).astype(np.float32))
            error = (errors * shares).sum() / len(batch)
            bonus_weight = self._entropy_weight * error.detach()
            penalty = self._antonym_weight * overlap + bonus_weight * _sharpness(maps[:, 0])
            return error + (penalty[steps] * shares).sum() / len(batch)

        words = (encoder.words - 1).astype(np.int32)[split.phrase]
        return TrainingSet(words, loss, lengths, split.object_counts())

    def attempt(self, dataset: Dataset, split: Split, encoder: Encoder) -> Attempts:
        chains, _, roots = (table[split.phrase] for table in self._parses(dataset))
        world, active, state = Simulator(dataset, split), np.arange(len(split)), None
        limit = max(self._max_tokens, dataset.longest_answer() + 1)
        said = np.full((len(split), limit), END)
        reads, maps, _ = self._look(dataset, encoder, split, world.agent, world.cells)
        on_cells = maps[:, -1].cpu().numpy()  # The root's.
        # An agent that is lost passes through a few scenes many times, so each is read only once.
        known = {scene: row for row, scene in enumerate(_scenes(world, active))}
        for time in range(limit):
            rows = np.array([known.setdefault(scene, len(known)) for scene in _scenes(world, active)])
            if (new := active[rows >= len(reads)]).size:
                fresh, _, _ = self._look(dataset, encoder, split[new], world.agent[new], world.cells[new])
                reads = torch.cat([reads, fresh])
            read = reads[self.tensor(rows)]
            logits, state = self.model(self.tensor(roots[active]), read.unsqueeze(1), state)
            said[active, time] = tokens = logits[:, 0].argmax(1).cpu().numpy()
            going = tokens != END
            active, state = active[going], state[self.tensor(going)]
            if not active.size:
                break
            world.step(active, tokens[going])
        used = (encoder.words[split.phrase, :, None] == chains[:, None]).any(2) & (
            encoder.words[split.phrase] > 0
        )
        answers = Answers([tuple(row[row != END].tolist()) for row in said], np.arange(len(split)))
        objects = attention_on_objects(on_cells, split.objects, dataset.grid_size)
        return Attempts(answers, objects, (used / used.sum(1, keepdims=True)).astype(np.float32)[:, None])


def _sharpness(maps: Tensor) -> Tensor:
    """How far the entropy of each of `[batch, cells]` lies under that of a uniform map."""
    return (maps * (maps * maps.shape[1] + 1e-9).log()).sum(1)


def _scenes(world: Simulator, episodes: np.ndarray) -> list[tuple[int, ...]]:
    """What tells each episode's present scene from all others."""
    cells = world.cells[episodes].reshape(len(episodes), -1)
    return list(map(tuple, np.column_stack([episodes, world.agent[episodes], cells]).tolist()))


def _replay(dataset: Dataset, batch: Split, tokens: np.ndarray) -> tuple[np.ndarray, ...]:
    """The distinct scenes that demonstrations pass through, as example, agent and cells, and each step's among them."""
    world, everyone, agents, cells = Simulator(dataset, batch), np.arange(len(batch)), [], []
    for column in np.where((tokens == END) | (tokens == IGNORED), STAY, tokens).T:
        agents.append(world.agent.copy())
        cells.append(world.cells.copy())
        world.step(everyone, column)
    agent, where = np.stack(agents, 1).reshape(-1, 3), np.stack(cells, 1).reshape(tokens.size, -1, 2)
    example = everyone.repeat(tokens.shape[1])
    _, scene = distinct(example, *agent.T, *where.sum(1).T)  # Only one object ever moves.
    first = np.unique(scene, return_index=True)[1]
    return example[first], agent[first], where[first], scene.reshape(tokens.shape)
