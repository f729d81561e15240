"""A gSCAN model that writes its whole answer from the command and the first scene."""

import itertools
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, pad

from registry import Count, register
from zoo.components.command import MASKED, CommandFactory, CommandModule
from zoo.components.grounding import Grounded, GroundingFactory, GroundingModule, _ground
from zoo.components.prediction import PredictionFactory, PredictionModule, _predict, _read_once
from zoo.components.transducer import SlotTransducer, TransducerFactory
from zoo.models._reckoning import DeadReckoning, Obstacles, quarter_turns
from zoo.models.unaided import FILLERS
from zoo.worlds.gscan.dataset import COLUMN, ROW
from zoo.worlds.gscan.rules import TOKENS, VERBS, WALK

# What a turn may be spelt as. Which of these do what is learned.
SPELLINGS = tuple(tokens for length in range(3) for tokens in itertools.product(FILLERS, repeat=length))
_LEAST_ATTENTION = 1e-30  # Keeps its logarithm finite.


class FirstScene(NamedTuple):
    """All that the model is given."""

    words: Tensor  # [batch, words]
    attributes: Tensor  # [batch, objects, attributes]
    present: Tensor  # [batch, objects]
    objects: Tensor  # [batch, objects, 5]: shape, color, size, row, column
    agent: Tensor  # [batch, 3]: row, column, heading
    side: int


class Answer(NamedTuple):
    """Training answers, read as some walks and then one verb said so many `times`. Padding is -1."""

    tokens: Tensor  # [batch, time]
    starts: Tensor  # [batch, walks + 1]: where each walk's tokens begin, and where the last one's end
    turns: Tensor  # [batch, walks + 1]: each walk's index into `SPELLINGS`
    verb: Tensor  # [batch]
    times: Tensor  # [batch]
    manner: Tensor  # [batch, 3, slots]: the transducer's symbols


@register("model", "first_scene")
class FirstSceneModel(nn.Module):
    """Grounds the target once, and then keeps its own estimate of the way that is left.

    It learns what each token does to that estimate, and what stops a push.

    Args:
        grounding: What finds the target.
        direction: The head that picks the next turn from the way that is left, and says when none is.
        repeat: The head that says how many tokens it takes to push or pull the target by one cell.
        command: The command module that reads the verb.
        transducer: What spells the manner.
        max_repeats: The most tokens that such a push or pull can take.
    """

    spellings: Tensor
    fillers: Tensor

    def __init__(
        self,
        vocabulary: int,
        attributes: int,
        *,
        grounding: GroundingFactory = GroundingModule,
        direction: PredictionFactory = PredictionModule,
        repeat: PredictionFactory = PredictionModule,
        command: CommandFactory = CommandModule,
        transducer: TransducerFactory = SlotTransducer,
        max_repeats: Count = 3,
    ) -> None:
        super().__init__()
        self.max_repeats = max_repeats
        self.grounding = grounding(vocabulary, attributes)
        self.reckoning = DeadReckoning(len(TOKENS))
        self.direction = direction(vocabulary, 2, 1, [len(SPELLINGS), 2])
        self.verb = command(vocabulary, len(VERBS), 1)
        self.repeat = repeat(vocabulary, attributes, 0, [max_repeats])
        self.obstacles = Obstacles(len(VERBS), attributes)
        self.manner = transducer(vocabulary, 3, len(FILLERS) + 1)
        spellings = [[*tokens, -1, -1][:2] for tokens in SPELLINGS]
        self.register_buffer("spellings", torch.tensor(spellings), persistent=False)
        self.register_buffer("fillers", torch.tensor([-1, *FILLERS]), persistent=False)

    def forward(self, scene: FirstScene, answer: Answer) -> tuple[Tensor, Tensor]:
        """`[batch]` twice: the losses of the manner, and of all else."""
        grounded, places = self._ground(scene)
        # Nothing says which object is the target, but it is the one that the answer leads to.
        prior = grounded.objects.clamp(min=_LEAST_ATTENTION).log().masked_fill(~scene.present, MASKED)
        joint = prior + self.reckoning.arrival(answer.tokens, places)
        target = joint.argmax(1)

        path, headings = self.reckoning(answer.tokens)
        example, move = (answer.starts >= 0).nonzero().unbind(1)
        time, turn = answer.starts[example, move], answer.turns[example, move]
        left = (_of(places, target)[example] - path[example, time]) * headings[example, time].conj()
        turns, arrived = self._decide(_read_once(self.direction, scene.words)[example], left, move == 0)
        moves = cross_entropy(turns, turn, ignore_index=-1, reduction="none")
        moves = moves + cross_entropy(arrived, (turn < 0).long(), reduction="none")
        walking = moves.new_zeros(len(target)).index_add(0, example, moves) * len(target) / len(moves)

        endings = self._endings(scene, target, _of(headings, answer.starts.amax(1)))
        ending = answer.verb * endings.shape[2] + answer.times
        spelt = self.manner(scene.words).gather(3, answer.manner.clamp(min=0)[..., None]).squeeze(3)
        manner = (spelt * (answer.manner >= 0)).sum((1, 2))
        return -manner, walking - joint.logsumexp(1) - _of(endings.flatten(1), ending)

    def write(self, scene: FirstScene) -> tuple[Tensor, Grounded]:
        """`[batch, time]` of tokens, with gaps of -1."""
        grounded, places = self._ground(scene)
        target, symbols = grounded.objects.argmax(1), self.manner(scene.words).argmax(-1)
        before, between, after = self.fillers[symbols * (symbols > 0).cumprod(-1)].unbind(1)

        def move(turn: Tensor, verb: Tensor, going: Tensor) -> Tensor:
            tokens = torch.cat([before, self.spellings[turn], between, verb[:, None], after], dim=1)
            return tokens.masked_fill(~going[:, None], -1)

        keywords, left = _read_once(self.direction, scene.words), _of(places, target)
        heading, going, said = torch.ones_like(left), torch.ones_like(target, dtype=torch.bool), []
        for number in range(2 * scene.side):
            turns, arrived = self._decide(keywords, left, torch.full_like(going, number == 0))
            going = going & (arrived.argmax(1) == 0)
            said.append(move(turns.argmax(1), torch.full_like(target, WALK), going))
            if not going.any():
                break
            path, headings = self.reckoning(said[-1])
            left, heading = (left - path[:, -1]) * headings[:, -1].conj(), heading * headings[:, -1]

        endings = self._endings(scene, target, heading)
        best = endings.flatten(1).argmax(1)
        verb, count = best // endings.shape[2], best % endings.shape[2]
        said += [move(torch.zeros_like(verb), verb, count > number) for number in range(int(count.max()))]
        return torch.cat(said, dim=1), grounded

    def _ground(self, scene: FirstScene) -> tuple[Grounded, Tensor]:
        """Also returns each object's place, from where the agent starts."""
        grounded = _ground(self.grounding, scene.words, scene.attributes, scene.present, scene.objects)
        row, column, heading = scene.agent.long().unbind(1)
        away = _cells(scene) - torch.complex(column.float(), row.float())[:, None]
        return grounded, away * quarter_turns(-heading)[:, None]

    def _decide(self, keywords: Tensor, left: Tensor, first: Tensor) -> tuple[Tensor, ...]:
        return _predict(self.direction, keywords, torch.view_as_real(left), first[:, None].float())

    def _endings(self, scene: FirstScene, target: Tensor, heading: Tensor) -> Tensor:
        """`[batch, verbs, counts]`: the log-probability that the answer ends by saying a verb so many times.

        All ways to say none are counted under `walk`.
        """
        cells, looks = _cells(scene), _of(scene.attributes, target).float()
        heading = heading * quarter_turns(scene.agent[:, 2].long())
        far = self.obstacles(cells, scene.attributes, scene.present, _of(cells, target), heading, scene.side)
        (repeats,) = self.repeat(scene.words, looks, looks[:, :0])
        counts = torch.arange(self.max_repeats * (scene.side - 1) + 1, device=far.device)
        each = torch.arange(1, self.max_repeats + 1, device=far.device)[:, None]  # Tokens a cell.
        possible = (counts % each == 0) & (counts // each < scene.side)
        ways = far[:, :, (counts // each) * possible] + repeats.log_softmax(1)[:, None, :, None]
        verbs = self.verb(scene.words).values[:, 0].log_softmax(1)
        shoves = (ways.masked_fill(~possible, MASKED).logsumexp(2) + verbs[..., None])[:, WALK + 1 :]
        none = torch.cat([verbs[:, :1], shoves[..., 0]], dim=1).logsumexp(1)
        walks = pad(none[:, None, None], (0, len(counts) - 1), value=MASKED)
        return torch.cat([walks, shoves.masked_fill(counts == 0, MASKED)], dim=1)


def _cells(scene: FirstScene) -> Tensor:
    return torch.complex(scene.objects[..., COLUMN].float(), scene.objects[..., ROW].float())


def _of(rows: Tensor, index: Tensor) -> Tensor:
    """One entry of each row."""
    return rows[torch.arange(len(rows), device=rows.device), index]
