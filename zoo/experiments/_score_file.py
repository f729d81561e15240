"""Scores anyone's predictions, given in the benchmark's format."""

import os
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from zoo._storage import user_path
from zoo.errors import DataError
from zoo.experiments._examples import history_of, score_examples
from zoo.experiments.base import Metrics
from zoo.experiments.history import History
from zoo.worlds.gscan._audit import wrong_answers
from zoo.worlds.gscan._containers import text_chunks
from zoo.worlds.gscan.dataset import COLOR, SHAPE, SIZE, Dataset, Split
from zoo.worlds.gscan.reader import _Builder, _words
from zoo.worlds.gscan.rules import TOKENS

MAX_PREDICTION_BYTES = 8 * 2**30


class _Prediction(msgspec.Struct):
    input: list[str]
    prediction: list[str]
    situation: msgspec.Raw
    split: str | None = None


class Scored(NamedTuple):
    metrics: Metrics
    faults: list[str]  # Rows that are missing, or that match no example.


def score_file(
    path: str | os.PathLike[str], dataset: Dataset, splits: Sequence[str] = (), partial: bool = False
) -> Scored:
    """A row is matched to an example by its command and scene. An example with no row counts as wrong.

    With no `splits`, those that the rows belong to are scored. `partial` scores only the examples that have a row.
    The model is taken to have been trained on the data's `train` split.
    """
    rows, scenes = _read(user_path(path), dataset)
    keys = list(_keys(scenes, scenes.splits["rows"], dataset))
    candidates = splits or [name for name, split in dataset.splits.items() if len(split)]
    known = {name: list(_keys(dataset, dataset.split(name), dataset)) for name in candidates}
    said = [_words(",".join([*row.prediction, ""])) for row in rows]
    answers = [tuple(TOKENS[token] for token in tokens) for tokens in dataset.sequences]
    for row in rows:
        row.split = row.split and dataset.own_name(row.split)
    names = list(splits) or _likely_splits(rows, keys, known)
    trained = len(dataset.splits.get("train", ()))
    history = history_of(dataset, dataset) if trained else History(gaps={"the data has no training split"})
    waiting: dict[tuple[str | None, bytes], deque[int]] = defaultdict(deque)
    for number, (row, key) in enumerate(zip(rows, keys, strict=True)):
        waiting[row.split, key].append(number)

    metrics, faults = {}, []
    for name in names:
        split, queues = (
            dataset.split(name),
            ((waiting[name, key] or waiting[None, key]) for key in known[name]),
        )
        given = np.array([queue.popleft() if queue else -1 for queue in queues])
        correct = np.array(
            [n >= 0 and said[n] == answers[s] for n, s in zip(given, split.sequence, strict=True)]
        )
        if (missing := np.flatnonzero(given < 0)).size and not partial:
            faults.append(f"split {name!r}: {_some('example', missing)} no prediction, which counts as wrong")
        if len(kept := np.flatnonzero((given >= 0) | (not partial))):
            metrics[name] = score_examples(
                correct[kept],
                dataset,
                name,
                split[kept],
                history,
                breakdown=True,
                unanswered=0 if partial else len(missing),
                wrong_answers=wrong_answers(dataset, split[kept]),
            )
    left = sorted(
        n
        for (split_name, _), queue in waiting.items()
        for n in queue
        if not splits or split_name in (None, *names)
    )
    if left:
        faults.append(f"{_some('row', left)} no example left to match in {', '.join(names) or 'the data'}")
    if odd := [n for n, tokens in enumerate(said) if not set(tokens) <= set(TOKENS)]:
        faults.append(f"{_some('row', odd)} a token that gSCAN lacks, which counts as wrong")
    if not metrics:
        raise DataError(f"{path}: no row has the command and scene of an example of {dataset.origin}")
    return Scored(metrics, faults)


def _likely_splits(rows: list[_Prediction], keys: list[bytes], known: dict[str, list[bytes]]) -> list[str]:
    """The splits that rows name, and then the fewest that account for the others. Splits can share an example."""
    chosen = {row.split for row in rows} & known.keys()
    left = {key for row, key in zip(rows, keys, strict=True) if row.split is None}
    while left:
        best = max(known, key=lambda name: len(left.intersection(known[name])))
        if left.isdisjoint(known[best]):
            break
        chosen.add(best)
        left.difference_update(known[best])
    return [name for name in known if name in chosen]


def _read(path: Path, dataset: Dataset) -> tuple[list[_Prediction], Dataset]:
    """The rows, and their commands and scenes as a data set of one split."""
    content, builder, rows, place = bytearray(), _Builder(), [], ""
    too_large = DataError(f"larger than the limit of {MAX_PREDICTION_BYTES >> 30} GiB")
    try:
        if path.is_file() and path.stat().st_size > MAX_PREDICTION_BYTES:
            raise too_large
        for chunk in text_chunks(path):
            content += chunk
            if len(content) > MAX_PREDICTION_BYTES:
                raise too_large
        for number, text in enumerate(msgspec.json.decode(content, type=list[msgspec.Raw])):
            place = f"row {number}: "
            rows.append(row := msgspec.json.decode(text, type=_Prediction))
            listed = bytes(row.situation).startswith(b"[")  # The benchmark wraps it in a list of one.
            scene = (
                msgspec.json.decode(row.situation, type=tuple[msgspec.Raw])[0] if listed else row.situation
            )
            example = {"command": ",".join([*row.input, ""]), "situation": scene, "target_commands": ""}
            builder.add("rows", msgspec.json.encode(example))
        place = ""
        return rows, builder.finish(["rows"], {"grid_size": dataset.grid_size}, str(path))
    except (DataError, msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise DataError(f"{path}: {place}{error}") from None


def _keys(owner: Dataset, split: Split, reference: Dataset) -> Iterator[bytes]:
    """Each example's command and scene, with shapes and colors numbered as in `reference`."""
    objects = split.objects.copy()
    for column, own, names in (
        (SHAPE, owner.shapes, reference.shapes),
        (COLOR, owner.colors, reference.colors),
    ):
        numbers = np.array(
            [names.index(name) if name in names else 255 for name in own] or [0], dtype=np.uint8
        )
        objects[..., column] = numbers[objects[..., column]]
    commands = [" ".join(phrase.command).encode() + b"\n" for phrase in owner.phrases]
    counts = (objects[..., SIZE] > 0).sum(1)
    for phrase, agent, scene, count in zip(split.phrase, split.agent, objects, counts, strict=True):
        yield commands[phrase] + agent.tobytes() + scene[:count].tobytes()


def _some(noun: str, numbers: Sequence[int] | np.ndarray) -> str:
    if len(numbers) == 1:
        return f"{noun} {numbers[0]} has"
    more = f" and {len(numbers) - 5:,} more" if len(numbers) > 5 else ""
    return f"{noun}s {', '.join(map(str, numbers[:5]))}{more} have"
