"""Writes predictions in the format that the benchmark's error analysis reads."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
import numpy as np

from zoo._outputs import require_replaceable, starts_with
from zoo._progress import Progress
from zoo._storage import atomic, user_path
from zoo.learning.protocols.base import Protocol
from zoo.worlds.gscan.dataset import COLUMN, ROW, Dataset, Split
from zoo.worlds.gscan.rules import TOKENS
from zoo.worlds.gscan.writer import Formatter


def write_predictions(
    path: str | os.PathLike[str], protocol: Protocol, dataset: Dataset, splits: Mapping[str, Split]
) -> int:
    require_replaceable(user_path(path), starts_with(rb'\[\n\{"input":\[.*"attention_weights_input":'))
    count, total = 0, sum(map(len, splits.values()))
    with atomic(user_path(path)) as file, Progress("exporting", total, "episodes") as progress:
        file.write(b"[")
        for name, split in splits.items():
            for record in _records(protocol, dataset, split):
                file.write(b"," * (count > 0) + b"\n" + msgspec.json.encode(record | {"split": name}))
                progress.update(count := count + 1)
        file.write(b"\n]\n")
    return count


def _records(protocol: Protocol, dataset: Dataset, split: Split) -> Iterator[dict[str, Any]]:
    """The format has attention for each token. Ours is one map for the episode, so it is repeated."""
    attempts, formatter, side = protocol.play(dataset, split), Formatter(dataset), dataset.grid_size
    for row in range(len(split)):
        phrase, said, truth = (
            dataset.phrases[split.phrase[row]],
            attempts.answers(row),
            dataset.sequences[split.sequence[row]],
        )
        where = split.objects[row, :, ROW].astype(np.int64) * side + split.objects[row, :, COLUMN]
        cells = np.bincount(where, attempts.objects[row], side**2).round(4).tolist()
        words = attempts.words[row, :, : len(phrase.command)].mean(0).astype(float).round(4).tolist()
        agreed = sum(a == b for a, b in zip(said, truth, strict=False))
        yield {
            "input": phrase.command,
            "prediction": [TOKENS[token] for token in said],
            "derivation": [phrase.derivation],
            "target": [TOKENS[token] for token in truth],
            "situation": [formatter.situation(split, row)],
            "attention_weights_input": [[[0.0, *words, 0.0]]] * len(said),  # With its start and end marks.
            "attention_weights_situation": [[cells]] * len(said),
            "accuracy": 100 * agreed / max(len(said), len(truth)) if said or truth else 100.0,
            "exact_match": said == truth,
        }
