"""The gSCAN paper's protocol, in which the environment turns each step into tokens."""

from collections.abc import Callable, Sequence
from typing import Annotated

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from registry import Kind, Sense, register
from zoo.components._fast_paths import runs_as
from zoo.components.prediction import _predict
from zoo.errors import DataError
from zoo.learning.protocols.base import IGNORED, Attempts, Protocol, expand
from zoo.learning.samplers import Draw
from zoo.learning.supervised import _WHOLE_ANSWERS, TrainingSet
from zoo.models.assisted import AssistedModel
from zoo.worlds.gscan.dataset import ROW, Dataset, Split, distinct
from zoo.worlds.gscan.lexicon import Encoder, Lexicon
from zoo.worlds.gscan.rules import OFFSETS, PULL, VERBS, WALK, Manner, Rules, Tokens
from zoo.worlds.gscan.simulator import Answers, Simulator, egocentric

_STOP = 3  # The actions are walk, push, pull and stop.
_ModelFactory = Annotated[Callable[[int, int, Sequence[int]], nn.Module], Kind("model"), Sense("assisted")]


@register("protocol", "assisted")
class Assisted(Protocol):
    """The model picks a direction, action and manner; the environment expands manners and heavy moves.

    The environment also ends a push or pull at a collision, so scores do not compare with those of
    models that emit tokens.

    Args:
        model: Any module that is built as `model.assisted` is, and has its `forward` and `read`.
    """

    model: AssistedModel
    help = ("the scene after each step", "manners and heavy moves from the rules")
    lacks = (_WHOLE_ANSWERS,)

    def __init__(self, lexicon: Lexicon, rules: Rules, *, model: _ModelFactory = AssistedModel) -> None:
        super().__init__(lexicon, rules)
        self._styles = rules.styles()
        self.model = self._build(model, ("read",), (4, 4, len(self._styles)))

    def training_set(self, dataset: Dataset, split: Split) -> TrainingSet:
        verbs = np.array([VERBS.index(phrase.verb) for phrase in dataset.phrases])[split.phrase]
        cases, case = distinct(split.sequence, split.agent[:, 2], verbs)
        steps = []
        for number, (sequence, heading, verb) in enumerate(cases):
            if (parsed := self._parse(dataset.sequences[sequence])) is None:
                raise DataError(
                    f"{dataset.origin}: split 'train', example {np.argmax(case == number)}: target_commands "
                    "follow no manner of the rules; protocol.unaided can learn other patterns"
                )
            steps.append(_steps(heading, *parsed, verb))
        table = np.array([line for lines in steps for line in lines])
        example, line = expand(case, np.array([len(lines) for lines in steps]))
        encoder = Encoder(self.lexicon, dataset)

        def loss(draw: Draw) -> Tensor:
            rows, counted = draw
            examples, facts = example[rows], table[line[rows]]
            objects, agent = split.objects[examples], facts[:, :3]
            agent[:, :2] += split.agent[examples, :2]
            positions = self.tensor(egocentric(agent, objects[..., ROW:]))
            first = self.tensor(facts[:, 3:4].astype(np.float32))
            inputs = [*self.scene(encoder, split.phrase[examples], objects), positions, first]
            # A row that is there for one output says nothing about which object is meant.
            inputs += [] if counted.all() else [self.tensor(counted.min(1))]
            logits = self.model(*inputs, **self._whereabouts(objects))
            labels = self.tensor(np.ascontiguousarray(np.where(counted, facts[:, 4:], IGNORED).T))
            # Classes go on a middle axis, where softmax is vectorised over the batch.
            losses = [
                cross_entropy(one.T[None], label[None]) for one, label in zip(logits, labels, strict=True)
            ]
            return sum(losses[1:], losses[0])

        # A sampler wants ids that differ between outputs: four directions, four actions, then the styles.
        label_ids = (table[:, 4:] + [0, 4, 8]).astype(np.int16)
        return TrainingSet(label_ids[line], loss)

    def _parse(self, tokens: Tokens) -> tuple[list[int], int] | None:
        """The direction of each walk, and the style that spells them all."""
        for index, style in enumerate(self._styles):
            if (directions := _walks(tokens, style)) is not None:
                return directions, index
        return None

    def attempt(self, dataset: Dataset, split: Split, encoder: Encoder) -> Attempts:
        scene = self.scene(encoder, split.phrase, split.objects)
        reading = self.model.read(*scene, **self._whereabouts(split.objects))
        reads_once = runs_as(self.model, AssistedModel)
        grounded = reading.grounded
        world, active = Simulator(dataset, split), np.arange(len(split))
        repeats = np.zeros(len(split), dtype=np.int64)
        record: list[np.ndarray] = []
        while active.size and len(record) < 2 * dataset.grid_size:
            rows = self.tensor(active)
            positions = self.tensor(egocentric(world.agent[active], world.cells[active]))
            first = torch.full_like(positions[:, 0, :1], not record)
            if reads_once:
                seen = (grounded.objects[rows, None] @ positions).squeeze(1)
                logits = _predict(self.model.prediction, reading.keywords[rows], seen, first)
            else:
                where = self._whereabouts(split.objects[active])
                logits = self.model(*(field[rows] for field in scene), positions, first, **where)
            direction, action, style = (one.cpu().numpy().argmax(1) for one in logits)
            record.append(np.full(len(split), -1))
            record[-1][active] = np.where(action == _STOP, -1, (style * 4 + direction) * 4 + action)
            world.agent[active, 2] = (world.agent[active, 2] + direction) % 4
            shoving = (action != WALK) & (action != _STOP)
            shovers = active[shoving]
            held = world.underfoot(shovers)
            weight = (held >= 0) * (1 + world.heavy[shovers, held])
            repeats[shovers] = weight * world.clearance(shovers, action[shoving])
            active = active[action == WALK]
            world.step(active, np.full(len(active), WALK))
        cases, case = distinct(repeats, *record)
        answers = Answers([self._spell(count, codes) for count, *codes in cases], case)
        return Attempts(answers, grounded.objects.cpu().numpy(), grounded.words.cpu().numpy())

    def _spell(self, repeats: int, codes: list[int]) -> Tokens:
        tokens: list[int] = []
        for code in (code for code in codes if code >= 0):
            style, direction, action = self._styles[code // 16], code // 4 % 4, code % 4
            if action == WALK:
                tokens += style.move(direction, action)
            elif repeats:
                tokens += style.move(direction, action) + style.move(0, action) * (repeats - 1)
        return tuple(tokens)


def _walks(tokens: Tokens, style: Manner) -> list[int] | None:
    directions, start = [], 0
    for position in (position for position, token in enumerate(tokens) if token <= PULL):
        stop, verb = position + 1 + len(style.after), tokens[position]
        direction = next((d for d in range(4) if style.move(d, verb) == tokens[start:stop]), None)
        if direction is None:
            return None
        directions += [direction] * (verb == WALK)
        start = stop
    return directions if start == len(tokens) else None


def _steps(heading: int, directions: list[int], style: int, verb: int) -> list[tuple[int, ...]]:
    """For each step: rows and columns walked so far, heading, whether it is first, and its three labels."""
    lines: list[tuple[int, ...]] = []
    rows = columns = 0
    for direction in directions:
        lines.append((rows, columns, heading, not lines, direction, WALK, style))
        heading = (heading + direction) % 4
        rows, columns = rows + OFFSETS[heading][0], columns + OFFSETS[heading][1]
    return [*lines, (rows, columns, heading, not lines, 0, _STOP if verb == WALK else verb, style)]
