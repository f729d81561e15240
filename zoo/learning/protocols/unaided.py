"""A protocol with no help: the model emits every token and stops by itself."""

import itertools
from collections.abc import Callable
from typing import Annotated, NamedTuple

import numpy as np
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from registry import Kind, NonNegative, Sense, register
from zoo.errors import DataError
from zoo.learning.protocols._moves import Parse, read_moves, settle
from zoo.learning.protocols.base import IGNORED, Attempts, Protocol
from zoo.learning.samplers import Draw
from zoo.learning.supervised import _WHOLE_ANSWERS, TrainingSet
from zoo.models.unaided import FILLERS, STOP, UnaidedModel
from zoo.worlds.gscan.dataset import ROW, Dataset, Split, pad
from zoo.worlds.gscan.lexicon import Encoder, Lexicon
from zoo.worlds.gscan.rules import TURNS, WALK, Manner, Rules
from zoo.worlds.gscan.simulator import Answers, Simulator, _solid, egocentric, wall_distances

_LEAST_ATTENTION = 1e-30  # Keeps its logarithm finite.
_ModelFactory = Annotated[Callable[[int, int], nn.Module], Kind("model"), Sense("unaided")]


class _Steps(NamedTuple):
    """One row for each decision in the demonstrations: the scene before it, and what was done."""

    example: np.ndarray
    agent: np.ndarray
    cells: np.ndarray
    first: np.ndarray
    direction: np.ndarray
    action: np.ndarray
    repeats: np.ndarray


@register("protocol", "unaided")
class Unaided(Protocol):
    """The model emits all six tokens and decides when to stop; the world only executes them.

    Training reads commands, scenes and `target_commands`, and nothing else.

    Args:
        model: Any module that is built as `model.unaided` is, and has its `forward`, `read`, `speak`,
            `max_repeats` and `manner.slots`.
        arrival_weight: The weight of a loss that draws the grounding to the cell at which a demonstration stops
            walking. At 0, it learns only through the moves.
    """

    model: UnaidedModel
    help = ("the scene after each step",)
    lacks = (_WHOLE_ANSWERS,)

    def __init__(
        self,
        lexicon: Lexicon,
        rules: Rules,
        *,
        model: _ModelFactory = UnaidedModel,
        arrival_weight: NonNegative = 0.0,
    ) -> None:
        super().__init__(lexicon, rules)
        self._arrival_weight = arrival_weight
        self.model = self._build(model, ("read", "speak", "max_repeats", "manner.slots"))

    def training_set(self, dataset: Dataset, split: Split) -> TrainingSet:
        sequences, firsts, case = np.unique(split.sequence, return_index=True, return_inverse=True)
        readings = [read_moves(dataset.sequences[sequence]) for sequence in sequences]
        for reading, example in zip(readings, firsts, strict=True):
            if problem := self._problem(reading):
                raise DataError(
                    f"{dataset.origin}: split 'train', example {example}: target_commands {problem}"
                )
        settled = settle(readings)
        manners = sorted(set(settled))
        pattern, spellings = np.array(list(map(manners.index, settled)), np.int32), self._spellings(manners)
        steps, encoder = _replay(dataset, split, readings, case), Encoder(self.lexicon, dataset)
        if (most := steps.repeats.max()) > self.model.max_repeats:
            raise DataError(
                f"{dataset.origin}: split 'train', example {steps.example[steps.repeats.argmax()]}: one move is "
                f"said {most} times with no effect on the scene; raise model.unaided.max_repeats, or give the "
                "file its `rules`"
            )

        arrivals = _arrivals(steps)
        offsets = np.cumsum([0, len(TURNS), STOP + 1, self.model.max_repeats], dtype=np.int32)
        labels = np.stack([steps.direction, steps.action, steps.repeats - 1, pattern[case[steps.example]]], 1)
        labels = np.where(labels >= 0, labels + offsets, -1)

        def loss(draw: Draw) -> Tensor:
            rows, counted = draw
            batch = _Steps(*(array[rows] for array in steps))
            objects = split.objects[batch.example]
            scene = self.scene(encoder, split.phrase[batch.example], objects)
            plan, solid = self.model.read(*scene, **self._whereabouts(objects)), _solid(dataset, objects)
            view = (egocentric(batch.agent, batch.cells), wall_distances(batch.agent, dataset.grid_size))
            logits = self.model(
                plan, *map(self.tensor, (solid, *view)), self.tensor(batch.first)[:, None].float()
            )
            wanted = np.where(counted & (labels[rows] >= 0), labels[rows] - offsets, IGNORED).T[:3]
            total = sum(
                cross_entropy(one.T[None], self.tensor(label.astype(np.int64))[None], reduction="sum")
                for one, label in zip((*logits, plan.repeats), wanted, strict=True)
            )
            spelt = (plan.manner * spellings[self.tensor(pattern[case[batch.example]])]).sum((1, 2, 3))
            if self._arrival_weight:
                there = solid & (objects[..., ROW:] == arrivals[batch.example, None]).all(-1)
                found = (plan.grounded.objects * self.tensor(there)).sum(1).clamp(min=_LEAST_ATTENTION)
                total = total - self._arrival_weight * found.log() @ self.tensor(counted).all(1).float()
            return (total - (spelt * self.tensor(counted[:, 3])).sum()) / len(rows)

        return TrainingSet(labels, loss)

    def _problem(self, reading: Parse) -> str | None:
        if not reading.manners:
            return "do not put the same tokens around every move"
        if max(len(part) for manner in reading.manners for part in manner[:3]) >= self.model.manner.slots:
            return "put more tokens around a move than transducer.slots.slots allows"
        return None

    def _spellings(self, manners: list[Manner]) -> Tensor:
        """`[manners, 3, slots, symbols]`: one-hot up to each string's end, and zero after it."""
        spellings = np.zeros((len(manners), 3, self.model.manner.slots, len(FILLERS) + 1), dtype=np.float32)
        for number, manner in enumerate(manners):
            for part, tokens in enumerate((manner.before, manner.between, manner.after)):
                spellings[
                    number, part, np.arange(len(tokens) + 1), [*(FILLERS.index(t) + 1 for t in tokens), 0]
                ] = 1
        return self.tensor(spellings)

    def attempt(self, dataset: Dataset, split: Split, encoder: Encoder) -> Attempts:
        scene = self.scene(encoder, split.phrase, split.objects)
        solid = self.tensor(_solid(dataset, split.objects))
        plan = self.model.read(*scene, **self._whereabouts(split.objects))
        world, active = Simulator(dataset, split), np.arange(len(split))
        said: list[list[int]] = [[] for _ in active]
        for move in range(4 * dataset.grid_size):
            rows = self.tensor(active)
            first = self.tensor(np.full((len(active), 1), move == 0, dtype=np.float32))
            positions, walls = map(self.tensor, world.view(active))
            tokens = self.model.speak(plan.take(rows), solid[rows], positions, walls, first).cpu().numpy()
            spoken = tokens >= 0
            for column in np.flatnonzero(spoken.any(0)):
                world.step(active[spoken[:, column]], tokens[spoken[:, column], column])
            flat, ends = tokens[spoken].tolist(), [0, *spoken.sum(1).cumsum().tolist()]
            for row, (start, stop) in zip(active.tolist(), itertools.pairwise(ends), strict=True):
                said[row] += flat[start:stop]
            if not (active := active[spoken.any(1)]).size:
                break
        answers = Answers([tuple(tokens) for tokens in said], np.arange(len(split)))
        return Attempts(answers, plan.grounded.objects.cpu().numpy(), plan.grounded.words.cpu().numpy())


def _arrivals(steps: _Steps) -> np.ndarray:
    """`[examples, 2]`: the cell at which each demonstration first does something other than walk."""
    rows = np.flatnonzero(steps.action != WALK)
    earliest = rows[np.unique(steps.example[rows], return_index=True)[1]]
    return steps.agent[earliest, :2]


def _replay(dataset: Dataset, split: Split, readings: list[Parse], case: np.ndarray) -> _Steps:
    """Execute the demonstrations. A push or pull that was said again until the scene changed is one decision."""
    directions = pad(([*(move[0] for move in reading.moves), 0] for reading in readings), 0).astype(np.int8)
    verbs = pad(([*(move[1] for move in reading.moves), STOP] for reading in readings), STOP).astype(np.int8)
    world, active = Simulator(dataset, split), np.arange(len(split), dtype=np.int32)
    parts: list[tuple[np.ndarray, ...]] = []
    cursor = np.zeros(len(split), dtype=np.int64)
    while active.size:
        agent, cells = world.agent[active], world.cells[active].astype(np.uint8)
        direction, action = directions[case[active], cursor[active]], verbs[case[active], cursor[active]]
        world.agent[active, 2] = (agent[:, 2] + direction) % 4
        repeats, saying = np.zeros(len(active), dtype=np.int16), np.flatnonzero(action != STOP)
        while saying.size:
            rows = active[saying]
            world.step(rows, action[saying])
            cursor[rows] += 1
            repeats[saying] += action[saying] != WALK
            again = (verbs[case[rows], cursor[rows]] == action[saying]) & (
                directions[case[rows], cursor[rows]] == 0
            )
            saying = saying[
                again & (action[saying] != WALK) & (world.agent[rows, :2] == agent[saying, :2]).all(1)
            ]
        parts.append((active, agent, cells, np.full(len(active), not parts), direction, action, repeats))
        active = active[action != STOP]
    return _Steps(*map(np.concatenate, zip(*parts, strict=True)))
