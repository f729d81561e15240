"""Checks the splits and metrics that a study asks for against those that its runs will report."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

from registry import ConfigError, suggest
from zoo.config import Config, Part
from zoo.config._parts import map_leaves


class ReportedNames:
    """A name passes if any of the conditions reports it. An experiment that cannot tell lets all pass."""

    def __init__(self, configs: Mapping[str, Config]) -> None:
        self._configs = configs
        self._ask = functools.cache(self._ask_experiment)

    def _ask_experiment(self, condition: str, question: str) -> Any:
        config = self._configs[condition]
        part = config.find("experiment")
        if part is None or not hasattr(part.entry.target, question):
            return None
        with config._active():
            return getattr(part.entry.target, question)(map_leaves(part.settings, Part, Part.factory))

    def split(self, name: str, conditions: Sequence[str]) -> str:
        names = self._names("split", name, conditions)
        return name if names is None else names[name]

    def metric(self, name: str, conditions: Sequence[str]) -> None:
        if name != "accuracy":
            self._names("metric", name, conditions)

    def _names(self, noun: str, name: str, conditions: Sequence[str]) -> Any:
        known: set[str] = set()
        for condition in conditions:
            names = self._ask(condition, f"{noun}_names")
            if names is None or name in names:
                return names
            known.update(names)
        raise ConfigError(
            f"a table or test names the {noun} {name!r}, which {' or '.join(conditions[:3])} does not report"
            f"{suggest(name, known)}"
        )
