"""Starts a run from another's weights, and keeps parts of a model fixed."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from registry import ConfigError, suggest
from zoo._progress import say
from zoo.errors import ZooError
from zoo.experiments import _upgrade
from zoo.experiments._inputs import digests
from zoo.experiments.base import Experiment
from zoo.experiments.folder import RunFolder


class Source:
    """The run whose weights another starts from."""

    def __init__(self, path: str) -> None:
        folder = RunFolder(path)
        if (state := folder.load_checkpoint()) is None:
            raise ZooError(f"{folder.path} is not a run folder with a checkpoint to start from")
        self._name, self._weights = path, state["model"]
        self.spec = _upgrade.inheritance(state, folder.stored_config)
        self._history, origin = _upgrade.history(state, folder), folder.origin()
        steps = state.get("steps") or folder.stored_config().root.settings["steps"]
        self._progress = {"step": state["step"], "steps": steps}
        made_from = {"inputs": digests(origin["inputs"]), "code": origin.get("code", {})}
        self._history.runs.append(self._progress | made_from)

    def copy_into(self, experiment: Experiment) -> dict[str, Any]:
        """Take each tensor that has the same name, shape and meaning. Words are matched by their spelling."""
        model, old_words, new_words = (
            experiment.model,
            self.spec.get("words", []),
            experiment.inheritance()["words"],
        )
        own, tables = model.state_dict(), set(_word_tables(model, len(new_words) + 1))
        unusable, taken = tuple(experiment.unusable(self.spec)), {}
        for name, tensor in own.items():
            old = self._weights.get(name)
            if old is None or name.startswith(unusable):
                continue
            if name in tables:
                old = _respelled(old, old_words, tensor, new_words)
            if old is not None and old.shape == tensor.shape:
                taken[name] = old
        if not taken:
            raise ZooError(f"no weights of {self._name} fit this model")
        model.load_state_dict(own | taken)
        self._history.words &= set(new_words) if not tables or tables & taken.keys() else set()
        self._history.stages.clear()  # A new run's curriculum begins again.
        experiment.history.add(self._history)
        record = {
            "taken": _parts(list(own), set(taken)),
            "new": _parts(list(own), set(own) - set(taken)),
            "new_words": [word for word in new_words if word not in old_words],
        }
        listed = "; ".join(
            f"{key.replace('_', ' ')}: {', '.join(names) or 'none'}" for key, names in record.items()
        )
        say(f"starting from {self._name}. {listed}")
        return record | self._progress


def _word_tables(model: nn.Module, vocabulary: int) -> Iterator[str]:
    """The tensors that have a row for each token id: embeddings, and what a module names as `word_tables`."""
    for prefix, module in model.named_modules():
        names = getattr(module, "word_tables", ())
        if isinstance(module, nn.Embedding) and module.padding_idx in (0, None):
            names = ["weight"] if 0 <= module.num_embeddings - vocabulary <= 2 else []
        yield from (f"{prefix}.{name}" for name in names)


def _respelled(old: Tensor, old_words: Sequence[str], new: Tensor, new_words: Sequence[str]) -> Tensor | None:
    """`new`, with the rows of padding, of the shared words and of any marks after them taken from `old`."""
    marks = len(new) - len(new_words) - 1
    if old.shape != (len(old_words) + 1 + marks, *new.shape[1:]):
        return None
    tokens = [[0, *words, *range(1, marks + 1)] for words in (old_words, new_words)]
    old_rows = dict(zip(tokens[0], old, strict=True))
    return torch.stack([old_rows.get(token, row) for token, row in zip(tokens[1], new.cpu(), strict=True)])


def _parts(names: list[str], chosen: set[str]) -> list[str]:
    """The shortest names that cover the chosen tensors and no others."""

    def shortest(name: str) -> str:
        prefixes = (".".join(name.split(".")[:depth]) for depth in range(1, name.count(".") + 1))
        whole = (p for p in prefixes if all(n in chosen for n in names if n.startswith(f"{p}.")))
        return next(whole, name)

    return list(dict.fromkeys(shortest(name) for name in names if name in chosen))


def freeze(model: nn.Module, names: Sequence[str]) -> None:
    """Frozen parts get no gradient, and batch normalization inside them keeps its statistics."""
    parts = {name: module for name, module in model.named_modules() if name}
    for name in names:
        if name not in parts:
            hint = suggest(name, dict(model.named_children()) if "." not in name else parts)
            raise ConfigError(f"run.freeze: the model has no part {name!r}{hint}")
        for module in parts[name].requires_grad_(False).modules():
            if getattr(module, "track_running_stats", False):
                module.train = functools.partial(_stay_in_evaluation, module.eval())
    if names and not any(parameter.requires_grad for parameter in model.parameters()):
        raise ConfigError("run.freeze leaves nothing to train")


def _stay_in_evaluation(module: nn.Module, mode: bool = True) -> nn.Module:
    return module
