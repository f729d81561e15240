"""Reads training answers as moves by their spelling alone, with no knowledge of what a token does."""

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from zoo.errors import DataError
from zoo.models.first_scene import SPELLINGS, Answer
from zoo.models.unaided import FILLERS
from zoo.worlds.gscan.dataset import Dataset, Split, distinct, pad
from zoo.worlds.gscan.rules import WALK, Manner, Tokens

_Readings = Mapping[
    Manner, Sequence[Tokens]
]  # Each pattern that fits around every move, and the turns it leaves.


class AnswerTable(NamedTuple):
    table: Sequence[np.ndarray]  # The fields of `Answer`, with a row for each distinct case.
    case: np.ndarray  # [examples]
    manner: np.ndarray  # [examples]: a number for each pattern


def read_answers(dataset: Dataset, split: Split, slots: int, most_times: int) -> AnswerTable:
    def refuse(example: int, problem: str) -> DataError:
        return DataError(f"{dataset.origin}: split 'train', example {example}: target_commands {problem}")

    readings = {number: _readings(dataset.sequences[number]) for number in np.unique(split.sequence).tolist()}
    pairs, pair = distinct(split.phrase, split.sequence)
    fitting: dict[tuple[str, ...], set[Manner]] = {}
    for number, (phrase, sequence) in enumerate(pairs):
        if dataset.sequences[sequence]:
            shared = fitting.setdefault(dataset.phrases[phrase].command, set(readings[sequence]))
            shared.intersection_update(readings[sequence])
            if not shared:
                raise refuse(
                    int((pair == number).argmax()),
                    "are not some walks and then one verb, with the tokens around each that its command's "
                    "other answers have",
                )
    chosen = _choose(fitting, [(dataset.phrases[p].command, readings[s]) for p, s in pairs])
    manners = sorted({*chosen.values(), Manner()})
    manner = np.array([manners.index(chosen.get(p.command, Manner())) for p in dataset.phrases])[split.phrase]
    cases, case = distinct(split.sequence, manner)
    rows = []
    for number, (sequence, index) in enumerate(cases):
        tokens, style = dataset.sequences[sequence], manners[index]
        verbs = [token for token in tokens if token not in FILLERS]
        walks, parts = verbs.count(WALK), (style.before, style.between, style.after)
        if max(map(len, parts)) >= slots:
            problem = "put more tokens around a move than transducer.slots.slots allows"
            raise refuse(int((case == number).argmax()), problem)
        if len(verbs) - walks > most_times:
            problem = "push or pull more often than model.first_scene.max_repeats allows"
            raise refuse(int((case == number).argmax()), problem)
        turns = readings[sequence].get(style, ())[:walks]
        starts = [0, *itertools.accumulate(len(turn) + sum(map(len, parts)) + 1 for turn in turns)]
        symbols = [
            [*(FILLERS.index(token) + 1 for token in part), 0, *[-1] * slots][:slots] for part in parts
        ]
        ending = max(verbs, default=WALK), len(verbs) - walks
        rows.append((tokens, starts, [*map(SPELLINGS.index, turns), -1], *ending, symbols))
    columns = dict(zip(Answer._fields, zip(*rows, strict=True), strict=True))
    ragged = ("tokens", "starts", "turns")
    return AnswerTable(
        [pad(found, -1) if name in ragged else np.array(found) for name, found in columns.items()],
        case,
        manner,
    )


def _readings(tokens: Tokens) -> _Readings:
    places = [place for place, token in enumerate(tokens) if token not in FILLERS]
    verbs = [tokens[place] for place in places]
    walks = verbs.count(WALK)
    if not verbs or WALK in verbs[walks:] or len(set(verbs[walks:])) > 1:
        return {}
    after = tokens[places[-1] + 1 :]
    if any(tokens[place + 1 : place + 1 + len(after)] != after for place in places):
        return {}
    starts = [0, *(place + 1 + len(after) for place in places)]
    leads = [tokens[start:place] for start, place in zip(starts, places, strict=False)]
    shortest, found = min(leads, key=len), {}
    for cut, length in itertools.product(range(len(shortest) + 1), range(3)):
        before, between = shortest[:cut], shortest[cut + length :]
        turns = [lead[cut : len(lead) - len(between)] for lead in leads]
        spelt = all(before + turn + between == lead for turn, lead in zip(turns, leads, strict=True))
        if spelt and set(turns) <= set(SPELLINGS) and not any(turns[walks:]):
            found[Manner(before, between, after)] = turns
    return found


def _choose(
    fitting: Mapping[tuple[str, ...], set[Manner]], answers: Sequence[tuple[tuple[str, ...], _Readings]]
) -> dict[tuple[str, ...], Manner]:
    """One pattern for each command. A command with few examples can leave several open.

    Then it gets one that leaves only known turns: one that another command proves, or else the longest, with the
    fewest tokens before the turn.
    """
    turns: dict[tuple[tuple[str, ...], Manner], set[Tokens]] = {}
    for command, readings in answers:
        for manner in fitting.get(command, set()) & readings.keys():
            turns.setdefault((command, manner), set()).update(readings[manner])
    proofs = [(command, min(manners)) for command, manners in fitting.items() if len(manners) == 1]
    proven = {manner for _, manner in proofs}
    known = {turn for command, manner in proofs for turn in turns[command, manner]}

    def doubt(command: tuple[str, ...], manner: Manner) -> tuple[object, ...]:
        unknown = len(turns[command, manner] - known - {()})
        return unknown, manner not in proven, -len(manner.before + manner.between), len(manner.before)

    return {
        command: min(manners, key=lambda m: (doubt(command, m), m)) for command, manners in fitting.items()
    }
