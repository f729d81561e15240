"""Trains a model on gSCAN and scores it in closed loop."""

import hashlib
import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any
from unittest import mock

import numpy as np
from torch import nn

from registry import Count, Kind, Sense, register
from zoo._progress import Progress
from zoo.drawing._frames import Sample
from zoo.experiments._examples import chosen_splits, example_groups, history_of, sample_of, score_examples
from zoo.experiments.base import Clip, Context, Experiment, Metrics, Selection
from zoo.experiments.history import History
from zoo.experiments.probes import Probe, _by_row, _recording
from zoo.learning.base import Learner
from zoo.learning.protocols.assisted import Assisted
from zoo.learning.protocols.base import ProtocolFactory
from zoo.learning.supervised import Supervised, TrainingSet
from zoo.worlds.gscan import _audit
from zoo.worlds.gscan.dataset import (
    _REASCAN_LABELS,
    COLOR,
    ROW,
    SHAPE,
    SIZE,
    SPLIT_LABELS,
    SPLIT_LETTERS,
    DataFactory,
    Dataset,
    Phrase,
    Split,
)
from zoo.worlds.gscan.generator import Generated
from zoo.worlds.gscan.lexicon import Lexicon
from zoo.worlds.gscan.reader import File
from zoo.worlds.gscan.rules import TOKENS, Rules
from zoo.worlds.gscan.simulator import egocentric
from zoo.worlds.gscan.transforms import TransformFactory

_MONITORED_EPISODES = 500
_LearnerFactory = Annotated[
    Callable[[nn.Module, TrainingSet], Learner], Kind("learner"), Sense("of a data set")
]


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
        followed: The splits that the learning curve follows. None takes `train` and `dev`. A held-out split is
            there to look at, never to choose a checkpoint by.
    """

    defers_inputs = True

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
        followed: Annotated[Sequence[str] | None, Sense("of a data set")] = None,
    ) -> None:
        self._seed, self._source, self._learner = context.seed, data(context.seed), learner
        self._transforms = [transform() for transform in transforms]
        self._episodes, self._length_bins = episodes, sorted(length_bins)
        self._followed, self._check_inputs = followed, context.check_inputs
        if context.spec is None:
            for name in ("train", *(followed or ())):
                self.dataset.split(name)
            self.lexicon, self._rules = Lexicon.of(self.dataset), self.dataset.rules
        else:
            self.lexicon = Lexicon.from_json(context.spec["lexicon"])
            self._rules = Rules.from_json(context.spec["rules"])
        self.protocol = protocol(self.lexicon, self._rules)
        self.model = self.protocol.model.to(context.device)

    @cached_property
    def dataset(self) -> Dataset:
        """The run's data, before any transform."""
        self._check_inputs()
        return self._source.load()

    @cached_property
    def _training(self) -> Dataset:
        dataset, rng = self.dataset, np.random.default_rng([self._seed, 1])
        for transform in self._transforms:
            dataset = transform(dataset, rng)
        return dataset

    def spec(self) -> dict[str, Any]:
        return {
            "lexicon": self.lexicon.to_json(),
            "rules": self._rules.to_json(),
            "training_examples": len(self._training.split("train")),
            "training_data": _training_digest(self.dataset),
            "data": self.dataset.digest(),
        }

    def inheritance(self) -> dict[str, Any]:
        return {
            "lexicon": self.lexicon.to_json(),
            "rules": self._rules.to_json(),
            "words": list(self.lexicon.words),
        }

    def unusable(self, inherited: Mapping[str, Any]) -> Sequence[str]:
        """Attributes are one-hot, so whatever reads them must have known the same shapes and colors."""
        theirs = Lexicon.from_json(inherited["lexicon"]) if "lexicon" in inherited else self.lexicon
        same = replace(theirs, words=()) == replace(self.lexicon, words=())
        return () if same else ("grounding.", "repeat.", "convolutions.")

    def training_history(self) -> History:
        return history_of(self.dataset, self._training).add(History(help=set(self.protocol.help)))

    def is_benchmark(self, splits: Collection[str]) -> bool:
        if not self.dataset.is_standard():
            return False
        if self.dataset._is_reascan():
            return set(splits) <= self.dataset.labels().keys()
        length_task = len(self.dataset.splits.get("target_lengths", ())) > 0
        known = all(name.startswith("length_") if length_task else name in SPLIT_LABELS for name in splits)
        return self.dataset.is_gscan() and known

    @staticmethod
    def split_names(settings: Mapping[str, Any]) -> Mapping[str, str]:
        names = [name for name in settings["data"](0).split_names() if name != "train"]
        names += _length_bins(sorted(settings["length_bins"]))
        short = SPLIT_LETTERS | {name.upper(): name for name in _REASCAN_LABELS}
        return {letter: name for letter, name in short.items() if name in names} | {n: n for n in names}

    @staticmethod
    def metric_names(settings: Mapping[str, Any]) -> Collection[str]:
        return ("accuracy", "grounding", "seen", "unseen_accuracy")

    def learner(self, steps: int) -> Learner:
        return self._learner(
            self.model, self.protocol.training_set(self._training, self._training.split("train"))
        )

    def monitor(self) -> dict[str, float]:
        dataset = self._training
        usual = [name for name in ("train", "dev") if len(dataset.splits.get(name, ()))]
        names = usual if self._followed is None else list(map(dataset.own_name, self._followed))
        samples = {name: sample_of(dataset.split(name), _MONITORED_EPISODES) for name in names}
        return {
            name: float(self.protocol.play(dataset, split).answers.match(dataset, split).mean())
            for name, split in samples.items()
        }

    def predict(
        self, split: Split, dataset: Dataset | None = None, *, command: str | None = None
    ) -> list[list[str]]:
        """The model's tokens for each example of a split of `dataset`, which defaults to the run's.

        `command` is text to give in each of those scenes, in place of its own. An unknown word is named.
        """
        dataset = dataset or self.dataset
        if command is not None:
            dataset = replace(dataset, phrases=(Phrase(self.lexicon.tokenize(command)),))
            split = replace(split, phrase=np.zeros_like(split.phrase))
        answers = self.protocol.play(dataset, split).answers
        return [[TOKENS[token] for token in answers(row)] for row in range(len(split))]

    def probe(self, names: Sequence[str] = (), split: str | Split = "test", episodes: int = 1000) -> Probe:
        """Answer examples, and return the outputs of the named modules at each one's first step.

        `split` is a name, of which a seeded sample is taken, or some examples of the run's data. The attention is
        over `objects` and `words`. The labels are the `command`, `verb`, `manner`, `direction`, `length` and
        `correct`; the `target`'s index, `shape`, `color` and `size`; how far `ahead` and `right` it is; and all
        `objects`.
        """
        dataset = self.dataset
        examples = sample_of(dataset.split(split), episodes) if isinstance(split, str) else split
        at_once = mock.patch.object(self.protocol, "episodes_at_once", len(examples))
        with at_once, _recording(self.model, names) as found:
            attempts = self.protocol.play(dataset, examples)
        targets = examples.targets()
        ahead, right = egocentric(examples.agent.astype(np.int64), targets[:, None, ROW:])[:, 0].T
        labels = example_groups(dataset, examples) | {
            "command": np.array([" ".join(phrase.command) for phrase in dataset.phrases])[examples.phrase],
            "correct": attempts.answers.match(dataset, examples),
            "target": examples.target,
            "shape": np.array(dataset.shapes)[targets[:, SHAPE]],
            "color": np.array(dataset.colors)[targets[:, COLOR]],
            "size": targets[:, SIZE],
            "ahead": ahead,
            "right": right,
            "objects": examples.objects,
        }
        attention = {"objects": attempts.objects, "words": attempts.words}
        return Probe(_by_row(found, names, len(examples)), attention, labels)

    def _data(self, selection: Selection | None) -> Dataset:
        return (
            self.dataset if selection is None or selection.data is None else File(path=selection.data).load()
        )

    def _select(self, selection: Selection) -> tuple[Dataset, dict[str, Split]]:
        dataset = self._data(selection)
        return dataset, chosen_splits(dataset, selection.splits, selection.episodes or self._episodes)

    def evaluate(self, selection: Selection | None = None, *, breakdown: bool = False) -> Metrics:
        selection = selection or Selection()
        dataset, splits = self._select(selection)
        follows_rules = selection.data is None and self._source.trusted
        metrics, outcomes = {}, {}

        def scored(name: str, split: Split, correct: np.ndarray, breakdown: bool) -> dict[str, Any]:
            return score_examples(
                correct,
                dataset,
                name,
                split,
                self.history,
                breakdown,
                actions="greedy",
                help=self.protocol.help,
                wrong_answers=0 if follows_rules else _audit.wrong_answers(dataset, split),
            )

        with Progress("scoring", sum(map(len, splits.values())), "episodes") as progress:
            for name, split in splits.items():
                attempts = self.protocol.play(dataset, split)
                outcomes[name] = attempts.answers.match(dataset, split)
                metrics[name] = scored(name, split, outcomes[name], breakdown)
                if (known := split.target >= 0).any():
                    grounded = attempts.objects.argmax(1) == split.target
                    metrics[name]["grounding"] = float(grounded[known].mean())
                progress.update(sum(map(len, outcomes.values())))
        pooled = [name for name in ("test", "target_lengths") if name in splits]
        if pooled and self._length_bins:
            correct = np.concatenate([outcomes[name] for name in pooled])
            examples = Split.join([splits[name] for name in pooled])
            lengths = dataset.lengths(examples)
            for name, (low, high) in _length_bins(self._length_bins).items():
                if (inside := (lengths >= low) & (lengths < high)).any():
                    metrics[name] = scored(name, examples[inside], correct[inside], False)
        return metrics

    def audit(self) -> dict[str, dict[str, Any]]:
        from zoo.experiments._data_audit import audit

        return audit(self._training, self.history)

    def samples(self, count: int) -> Iterator[Sample]:
        from zoo.drawing._gscan import samples

        splits = {name: sample_of(split, count) for name, split in self.dataset.splits.items()}
        return samples(self.dataset, splits)

    def split_labels(self, selection: Selection | None = None) -> dict[str, str]:
        return self._data(selection).labels()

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


def _training_digest(dataset: Dataset) -> str:
    train = dataset.splits.get("train")
    digest = hashlib.sha256(repr(([p.command for p in dataset.phrases], dataset.sequences)).encode())
    for array in () if train is None else (train.phrase, train.sequence, train.agent, train.objects):
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:16]


def _length_bins(starts: Sequence[int]) -> dict[str, tuple[int, float]]:
    """Each bin's name and bounds. One that holds several lengths ends in a plus."""
    bounds = zip(starts, [*starts[1:], np.inf], strict=False)
    return {f"length_{low}+" if high > low + 1 else f"length_{low}": (low, high) for low, high in bounds}
