"""Trains a model on gSCAN and scores it in closed loop."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from torch import nn

from registry import Count, Kind, Sense, register
from zoo._progress import Progress
from zoo.errors import DataError
from zoo.experiments._scores import score, score_groups
from zoo.experiments.base import Clip, Context, Experiment, Metrics, Selection
from zoo.learning.base import Learner
from zoo.learning.protocols.assisted import Assisted
from zoo.learning.protocols.base import ProtocolFactory
from zoo.learning.supervised import Lessons, Supervised
from zoo.worlds.gscan.dataset import ROW, SPLIT_LABELS, DataFactory, Dataset, Split
from zoo.worlds.gscan.generator import Generated
from zoo.worlds.gscan.lexicon import Lexicon
from zoo.worlds.gscan.reader import load_dataset
from zoo.worlds.gscan.rules import TOKENS, Rules
from zoo.worlds.gscan.transforms import TransformFactory
from zoo.worlds.gscan.writer import compass

_MONITORED_EPISODES = 500
_LearnerFactory = Annotated[Callable[[nn.Module, Lessons], Learner], Kind("learner"), Sense("of a data set")]


@register("experiment", "gscan")
class GscanExperiment(Experiment):
    """Supervised learning on gSCAN's training split, scored by exact match on every other split.

    Args:
        data: Where the examples come from.
        transforms: Changes to the training split, applied in order.
        protocol: What the model sees, and how its output becomes tokens.
        learner: What trains the model.
        episodes: Limits the scores of each split to a seeded sample of this size.
        length_bins: Adds scores by answer length, pooled over `test` and `target_lengths`. Each bin starts at
            one of these lengths, and the last has no end.
    """

    def __init__(
        self,
        context: Context,
        *,
        data: DataFactory = Generated,
        transforms: Sequence[TransformFactory] = (),
        protocol: ProtocolFactory = Assisted,
        learner: _LearnerFactory = Supervised,
        episodes: Count | None = None,
        length_bins: Sequence[Count] = (),
    ) -> None:
        self._seed, self._source, self._learner = context.seed, data(context.seed), learner
        self._transforms = [transform() for transform in transforms]
        self._episodes, self._length_bins = episodes, sorted(length_bins)
        if context.spec is None:
            self.dataset.split("train")
            self.lexicon, self._rules = Lexicon.of(self.dataset), self.dataset.rules
        else:
            self.lexicon = Lexicon.from_json(context.spec["lexicon"])
            self._rules = Rules.from_json(context.spec["rules"])
        self.protocol = protocol(self.lexicon, self._rules)
        self.model = self.protocol.model.to(context.device)

    @cached_property
    def dataset(self) -> Dataset:
        """The run's data, before any transform."""
        return self._source.load()

    @cached_property
    def _training(self) -> Dataset:
        dataset, rng = self.dataset, np.random.default_rng([self._seed, 1])
        for transform in self._transforms:
            dataset = transform(dataset, rng)
        return dataset

    def spec(self) -> dict[str, Any]:
        train = self.dataset.split("train")
        digest = hashlib.sha256(
            repr(([p.command for p in self.dataset.phrases], self.dataset.sequences)).encode()
        )
        for array in (train.phrase, train.sequence, train.agent, train.objects):
            digest.update(np.ascontiguousarray(array).data)
        return {
            "lexicon": self.lexicon.to_json(),
            "rules": self._rules.to_json(),
            "training_examples": len(self._training.split("train")),
            "training_data": digest.hexdigest()[:16],
        }

    def learner(self, steps: int) -> Learner:
        return self._learner(self.model, self.protocol.lessons(self._training, self._training.split("train")))

    def monitor(self) -> dict[str, float]:
        dataset = self._training
        names = [name for name in ("train", "dev") if len(dataset.splits.get(name, ()))]
        samples = {name: _sample(dataset.splits[name], _MONITORED_EPISODES) for name in names}
        return {
            name: float(self.protocol.play(dataset, split).answers.match(dataset, split).mean())
            for name, split in samples.items()
        }

    def predict(self, split: Split, dataset: Dataset | None = None) -> list[list[str]]:
        """The model's tokens for each example of a split of `dataset`, which defaults to the run's."""
        answers = self.protocol.play(dataset or self.dataset, split).answers
        return [[TOKENS[token] for token in answers(row)] for row in range(len(split))]

    def _select(self, selection: Selection) -> tuple[Dataset, dict[str, Split]]:
        dataset = self.dataset if selection.data is None else load_dataset(selection.data)
        filled = [name for name, split in dataset.splits.items() if len(split)]
        names = selection.splits or [name for name in filled if name != "train"] or filled
        if not names:
            raise DataError(f"{dataset.origin}: has no examples")
        return dataset, {
            name: _sample(dataset.split(name), selection.episodes or self._episodes) for name in names
        }

    def evaluate(self, selection: Selection | None = None, *, breakdown: bool = False) -> Metrics:
        dataset, splits = self._select(selection or Selection())
        metrics, outcomes = {}, {}
        with Progress("scoring", sum(map(len, splits.values())), "episodes") as progress:
            for name, split in splits.items():
                attempts = self.protocol.play(dataset, split)
                outcomes[name] = correct = attempts.answers.match(dataset, split)
                metrics[name] = score(correct)
                if (known := split.target >= 0).any():
                    metrics[name]["grounding"] = float(
                        (attempts.objects.argmax(1) == split.target)[known].mean()
                    )
                if breakdown:
                    groups = _groups(dataset, split).items()
                    metrics[name]["by"] = {label: score_groups(correct, group) for label, group in groups}
                progress.update(sum(map(len, outcomes.values())))
        pooled = [name for name in ("test", "target_lengths") if name in splits]
        if pooled and self._length_bins:
            correct = np.concatenate([outcomes[name] for name in pooled])
            lengths = np.concatenate([dataset.lengths(splits[name]) for name in pooled])
            for low, high in zip(self._length_bins, [*self._length_bins[1:], np.inf], strict=True):
                if (inside := (lengths >= low) & (lengths < high)).any():
                    metrics[f"length_{low}" + "+" * (high > low + 1)] = score(correct[inside])
        return metrics

    def split_labels(self, selection: Selection | None = None) -> dict[str, str]:
        return SPLIT_LABELS

    def export(self, path: str | os.PathLike[str], selection: Selection | None = None) -> int:
        """Write predictions in the benchmark's format, and return their number."""
        from zoo.experiments._predictions import write_predictions

        return write_predictions(path, self.protocol, *self._select(selection or Selection()))

    def watch(
        self, selection: Selection, *, failures: bool = False, command: str | None = None
    ) -> Iterator[Clip]:
        from zoo.drawing._gscan import clips, with_command

        dataset, splits = self._select(replace(selection, episodes=None))
        if command is not None:
            dataset, splits = with_command(dataset, splits, self.lexicon.tokenize(command))
        return clips(self.protocol, dataset, splits, selection.episodes or 1, failures)


def _sample(split: Split, count: int | None) -> Split:
    if count is None or count >= len(split):
        return split
    return split[np.sort(np.random.default_rng(0).choice(len(split), count, replace=False))]


def _groups(dataset: Dataset, split: Split) -> dict[str, np.ndarray]:
    directions = np.array(
        [[compass(rows, columns) or "here" for columns in (-1, 0, 1)] for rows in (-1, 0, 1)]
    )
    signs = np.sign(split.targets()[:, ROW:].astype(np.int64) - split.agent[:, :2]) + 1
    return {
        "verb": np.array([phrase.verb for phrase in dataset.phrases])[split.phrase],
        "manner": np.array([phrase.adverb or "none" for phrase in dataset.phrases])[split.phrase],
        "direction": np.where(split.target < 0, "unknown", directions[signs[:, 0], signs[:, 1]]),
        "length": dataset.lengths(split),
    }
