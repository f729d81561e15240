"""Scores anyone's predictions, given as JSON lines or in the benchmark's format."""

import os
import re
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from zoo._storage import user_path
from zoo.errors import DataError
from zoo.experiments._examples import history_of, score_examples
from zoo.experiments.base import Metrics
from zoo.experiments.history import History
from zoo.worlds.gscan._audit import digests, wrong_answers
from zoo.worlds.gscan._containers import text_chunks
from zoo.worlds.gscan.dataset import Dataset, Split
from zoo.worlds.gscan.prompts import example_id
from zoo.worlds.gscan.reader import _Builder, _words
from zoo.worlds.gscan.rules import TOKENS

MAX_PREDICTION_BYTES = 8 * 2**30


class _Prediction(msgspec.Struct):
    """It needs an `id`, or else an `input` and a `situation`."""

    prediction: list[str] | str | msgspec.UnsetType | None = msgspec.UNSET
    answer: list[str] | str | msgspec.UnsetType | None = msgspec.UNSET  # Another name for it.
    input: list[str] | str | None = None
    situation: msgspec.Raw = msgspec.Raw()
    id: Any = None
    split: str | None = None

    def tokens(self) -> tuple[str, ...] | None:
        said = self.answer if self.prediction is msgspec.UNSET else self.prediction
        if said is msgspec.UNSET:
            raise DataError("the field `prediction` is missing; write null for no answer")
        if isinstance(said, str):
            return _words(" ".join(said.replace(",", " ").split()).removesuffix("."))
        return None if said is None else _words(",".join([*said, ""]))


class Scored(NamedTuple):
    metrics: Metrics
    faults: list[str]  # Rows that are missing, or that match no example.


def score_file(
    path: str | os.PathLike[str], dataset: Dataset, splits: Sequence[str] = (), partial: bool = False
) -> Scored:
    """A row is matched to an example by its command and scene. An example with no row, or a null one, is wrong.

    With no `splits`, those that the rows belong to are scored. `partial` scores only the examples that have a row.
    The model is taken to have been trained on the data's `train` split.
    """
    rows, said, keys = _read(user_path(path), dataset)
    candidates = splits or [name for name, split in dataset.splits.items() if len(split)]
    known = {name: _ids(dataset, dataset.split(name)) for name in candidates}
    answers = [tuple(TOKENS[token] for token in tokens) for tokens in dataset.sequences]
    for row in rows:
        row.split = row.split and dataset.own_name(row.split)
    names = list(splits) or _likely_splits(rows, keys, known)
    trained = len(dataset.splits.get("train", ()))
    history = history_of(dataset, dataset) if trained else History(gaps={"the data has no training split"})
    waiting: dict[tuple[str | None, str], deque[int]] = defaultdict(deque)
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
                unanswered=sum(n < 0 or said[n] is None for n in given[kept].tolist()),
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
    if odd := [n for n, tokens in enumerate(said) if not set(tokens or ()) <= set(TOKENS)]:
        faults.append(f"{_some('row', odd)} a token that gSCAN lacks, which counts as wrong")
    if not metrics:
        raise DataError(f"{path}: no row has the command and scene of an example of {dataset.origin}")
    return Scored(metrics, faults)


def _likely_splits(rows: list[_Prediction], keys: list[str], known: dict[str, list[str]]) -> list[str]:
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


def _read(path: Path, dataset: Dataset) -> tuple[list[_Prediction], list[tuple[str, ...] | None], list[str]]:
    """The rows, their tokens, and the id of each one's example."""
    content, builder, rows, said, place = bytearray(), _Builder(), [], [], ""
    too_large = DataError(f"larger than the limit of {MAX_PREDICTION_BYTES >> 30} GiB")
    try:
        if path.is_file() and path.stat().st_size > MAX_PREDICTION_BYTES:
            raise too_large
        for chunk in text_chunks(path):
            content += chunk
            if len(content) > MAX_PREDICTION_BYTES:
                raise too_large
        if re.match(rb"\s*\[", content):
            texts: Iterable[Any] = msgspec.json.decode(content, type=list[msgspec.Raw])
        else:
            texts = filter(bytearray.strip, content.splitlines())
        for number, text in enumerate(texts):
            place = f"row {number}: "
            rows.append(row := msgspec.json.decode(text, type=_Prediction))
            said.append(row.tokens())
            if row.input and row.situation:
                builder.add("rows", _example(row.input, row.situation))
            elif not isinstance(row.id, str):
                raise DataError("a row needs the `id` of its prompt, or an `input` and a `situation`")
        place, scenes = "", builder.finish(["rows"], {"grid_size": dataset.grid_size}, str(path))
        ids = iter(_ids(scenes, scenes.splits["rows"]))
        return rows, said, [next(ids) if row.input and row.situation else row.id for row in rows]
    except (DataError, msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise DataError(f"{path}: {place}{error}") from None


def _example(command: list[str] | str, situation: msgspec.Raw) -> bytes:
    if bytes(situation).startswith(b"["):  # The benchmark wraps it in a list of one.
        (situation,) = msgspec.json.decode(situation, type=tuple[msgspec.Raw])
    words = command if isinstance(command, str) else ",".join([*command, ""])
    return msgspec.json.encode({"command": words, "situation": situation, "target_commands": ""})


def _ids(dataset: Dataset, split: Split) -> list[str]:
    return list(map(example_id, digests(dataset, split).tolist()))


def _some(noun: str, numbers: Sequence[int] | np.ndarray) -> str:
    if len(numbers) == 1:
        return f"{noun} {numbers[0]} has"
    more = f" and {len(numbers) - 5:,} more" if len(numbers) > 5 else ""
    return f"{noun}s {', '.join(map(str, numbers[:5]))}{more} have"
