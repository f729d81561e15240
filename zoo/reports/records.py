"""The `results.json` files of a study."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from zoo._outputs import require_replaceable, starts_with
from zoo._storage import write_text
from zoo.errors import ZooError
from zoo.experiments.folder import read_results
from zoo.experiments.settings import _record_differences
from zoo.experiments.study import MANIFEST, Job, Study

_FINISHED = ("results.json", "seed-*/results.json", "*/seed-*/results.json")


class Records(NamedTuple):
    study: Study
    runs: dict[str, list[dict[str, Any]]]  # condition -> the results of its finished seeds


def read_records(*folders: Path) -> Records:
    """Read studies, runs, policies' records, or folders of those. Several are set side by side, as one study."""
    found = [records for folder in folders for records in _within(folder)]
    if len(found) == 1:
        return found[0]
    runs: dict[str, list[dict[str, Any]]] = {}
    conditions = {}
    for records in found:
        for name, own in records.runs.items():
            label = f"{records.study.title}/{name}" if name in runs else name
            if label in runs:
                raise ZooError(f"two of the folders have the name {name!r}; rename one")
            runs[label], conditions[label] = own, records.study.conditions[name]
    first = found[0].study
    return Records(
        Study(
            conditions,
            title=", ".join(folder.resolve().name for folder in folders),
            tests=first.tests,
            learned=first.learned,
        ),
        runs,
    )


def _within(folder: Path) -> list[Records]:
    """A folder without a manifest holds one run, or the seeds of one condition, or folders that do."""
    name = folder.resolve().name
    if (folder / MANIFEST).is_file():
        study = Study.open(folder)
        runs = {
            condition: _seeds([Job(condition, seed).folder(folder) for seed in dict.fromkeys(study.seeds)])
            for condition in study.conditions
        }
        if not any(runs.values()):
            raise ZooError(f"{folder}: no run of this study has finished yet")
        return [Records(study, runs)]
    if own := _seeds([folder]) or _seeds(sorted(folder.glob("seed-*"))):
        return [Records(Study({name: []}, title=name, seeds=[run["seed"] for run in own]), {name: own})]
    finished = [path for path in sorted(folder.glob("*/")) if any(map(any, map(path.glob, _FINISHED)))]
    if not finished:
        raise ZooError(f"{folder} holds neither a study ({MANIFEST}) nor a finished run (results.json)")
    return [records for path in finished for records in _within(path)]


def _seeds(folders: Sequence[Path]) -> list[dict[str, Any]]:
    found: dict[int, dict[str, Any]] = {}
    for folder in folders:
        if (path := folder / "results.json").is_file():
            results = read_results(path)
            first = next(iter(found.values()), results)
            if changes := _record_differences(first, results):
                raise ZooError(
                    f"{folder.parent}: seeds {first['seed']} and {results['seed']} are different runs, which a "
                    f"report does not pool: {'; '.join(changes[:3])}"
                )
            if "policy" in results and results["seed"] in found:
                raise ZooError(f"{path} repeats the seed {results['seed']}; bind run.seed in evaluate_policy")
            found.setdefault(results["seed"], results)  # A copied folder counts once.
    return list(found.values())


def copy_records(folder: Path, destination: Path) -> None:
    """Copy all that a report needs, and no checkpoint or log."""
    copies = {
        destination / path.relative_to(folder): path.read_text(encoding="utf-8-sig")
        for pattern in (MANIFEST, *_FINISHED)
        for path in folder.glob(pattern)
    }
    if folder.resolve() == destination.resolve():
        return
    if any(destination.glob("checkpoint.pt")) or any(destination.glob("*/seed-*/checkpoint.pt")):
        raise ZooError(f"{destination} holds other runs, whose records these would replace")
    for path in copies:
        require_replaceable(path, starts_with(rb'\{\s+"format": \d+,\s+"(seed|conditions|title)"'))
    for path, text in copies.items():
        write_text(path, text)
