"""Brings the records, configs and checkpoints of earlier releases up to today's format, as they are read.

Up to 0.1, weights had no history and scores no qualifiers, so both are worked out from the run's config. The
first release also left out the names of splits, the digests of input files, and some fields of a spec.
"""

import contextlib
import itertools
import json
import re
from collections.abc import Callable, Mapping
from typing import Any

import torch

from zoo.config import Config
from zoo.errors import ConfigError, ZooError
from zoo.experiments._checkpoints import weights_digest
from zoo.experiments.base import Context, Experiment
from zoo.experiments.history import ADVICE, EASY_STARTS, POINTING, History
from zoo.learning.protocols.assisted import Assisted
from zoo.learning.protocols.stepwise import Stepwise
from zoo.learning.protocols.unaided import Unaided
from zoo.worlds.gscan.dataset import SPLIT_LABELS, SPLIT_LETTERS
from zoo.worlds.tasks import Task

# Settings that a stored config may have, and that nothing reads any more. They shaped only its training.
RETIRED = frozenset({("starts.receding", "until"), ("starts.receding", "spread")})

# The help that a config gave, by a pattern in its bindings.
_HELP = {
    r"guidance\.expert\.(weight|drive) = (?!0(\.0)?$)": [ADVICE],
    r"guidance\.expert\.point = (?!0(\.0)?$)|@(\S+/)?loss\.pointing": [POINTING],
    r"@(\S+/)?starts\.receding": [EASY_STARTS],
    r"@(\S+/)?protocol\.assisted": Assisted.help,
    r"@(\S+/)?protocol\.stepwise": Stepwise.help,
    r"@(\S+/)?protocol\.unaided": Unaided.help,
}


def results(record: dict[str, Any]) -> dict[str, Any]:
    if "history" in record:
        return record
    metrics, config = record["metrics"], record.get("config", {})
    labels = SPLIT_LABELS if SPLIT_LABELS.keys() & metrics.keys() - {"test"} else {}
    text = _lines(config)
    shared: dict[str, Any] = {"help": sorted(_help(config)), "unchecked": []}
    if "experiment.situated" in text:
        shared["actions"] = "greedy" if "head.dueling" in text else "sampled"
    elif "experiment.gscan" in text:
        shared["actions"] = "greedy"
    if record.get("init"):
        shared["unchecked"].append("what its first weights were trained on")
    if "data.file" in text and "warnings" not in record:
        shared["unchecked"].append("overlap within its data file")
    for split, scores in metrics.items():
        found: dict[str, Any] = shared | _warned(record.get("warnings", ()), split)
        if "transform.geca" in text and "warnings" not in record and split != "dev":
            found["unchecked"] = [*found["unchecked"], "what its augmentation reached"]
        scores["qualifiers"] = {name: value for name, value in found.items() if value}
    return {"labels": labels} | record


def _warned(warnings: list[str], split: str) -> dict[str, int]:
    """The counts that a record has in sentences, such as `...: 635 of B, 1,199 of C`."""
    kinds = {
        "the transforms add": "augmented",
        "answers that break": "wrong_answers",
        "examples that": "repeated",
    }
    return {
        kind: int(count.replace(",", ""))
        for (start, kind), warning in itertools.product(kinds.items(), warnings)
        for count, name in re.findall(r"([\d,]+) of (\w+)", warning)
        if warning.startswith(start) and SPLIT_LETTERS.get(name, name) == split
    }


def _lines(bindings: Mapping[str, str]) -> str:
    return "\n".join(f"{name} = {value}" for name, value in bindings.items())


def _help(bindings: Mapping[str, str]) -> set[str]:
    text = _lines(bindings)
    return {
        name for pattern, names in _HELP.items() if re.search(pattern, text, re.MULTILINE) for name in names
    }


def inheritance(state: Mapping[str, Any], config: Callable[[], Config]) -> dict[str, Any]:
    """What another run needs to take over a checkpoint's weights."""
    return (
        json.loads(state["inheritance"])
        if "inheritance" in state
        else _rebuilt(state, config()).inheritance()
    )


def spec(state: Mapping[str, Any]) -> dict[str, Any]:
    """`training_data` depends on the order of a file's keys, so it counts only where there is no `data`."""
    stored = json.loads(state["spec"])
    return {name: value for name, value in stored.items() if name != "training_data" or "data" not in stored}


def history(state: Mapping[str, Any], folder: Any) -> History:
    """Of a checkpoint in a `RunFolder`."""
    if "history" in state:
        return History.from_state_dict(state["history"])
    config = folder.stored_config()
    found = History(help=_help(config.bindings()))
    try:
        experiment = _rebuilt(state, config)
        if not experiment.matches(spec(state)):
            raise ZooError("the data has changed")
        found.add(experiment.training_history()).objects.update(_distractors(experiment))
    except (ZooError, OSError):
        found.gaps.add("its training data, which is gone or has changed")
    if init := config.root.settings["init"]:
        earlier = History(gaps={"what its first weights were trained on"})
        with contextlib.suppress(ZooError, ConfigError, OSError):
            if weights_digest(init) == folder.origin()["inputs"].get("run.init", {}).get("digest"):
                source = type(folder)(init)
                earlier = history(source.load_checkpoint(), source)
        found.add(earlier)
    return found


def _rebuilt(state: Mapping[str, Any], config: Config) -> Experiment:
    settings = config.root.factory()()
    with torch.random.fork_rng([]):
        return settings.experiment(Context(settings.seed, spec=json.loads(state["spec"])))


def _distractors(experiment: Any) -> set[str]:
    """A task that did not draw its own objects showed every shape in every color."""
    if not hasattr(experiment, "world"):
        return set()
    with contextlib.closing(experiment.world(1, "train")) as world:
        task = getattr(world, "task", None)
    tasks = [] if task is None else list(task.members.values()) or [task]
    plain = [task for task in tasks if type(task).things is Task.things]
    return {f"{color} {shape}" for task in plain for color in task.colors for shape in task.shapes}
