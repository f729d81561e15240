"""The `results.json` files of a study."""

from pathlib import Path
from typing import Any, NamedTuple

from zoo._outputs import require_replaceable, starts_with
from zoo._storage import write_text
from zoo.errors import ZooError
from zoo.experiments.folder import read_results
from zoo.experiments.settings import _record_differences
from zoo.experiments.study import MANIFEST, Study


class Records(NamedTuple):
    study: Study
    runs: dict[str, list[dict[str, Any]]]  # condition -> the results of its finished seeds


def read_records(folder: Path) -> Records:
    """Read a study's folder. One run's folder counts as a study of one."""
    if (folder / MANIFEST).is_file():
        study = Study.open(folder)
        runs: dict[str, list[dict[str, Any]]] = {name: [] for name in study.conditions}
        for job in dict.fromkeys(study.jobs()):
            if (path := job.folder(folder) / "results.json").is_file():
                results = read_results(path)
                if results["seed"] not in [run["seed"] for run in runs[job.condition]]:  # A copied folder.
                    runs[job.condition].append(results)
        for name, found in runs.items():
            for other in found[1:]:
                if changes := _record_differences(found[0], other):
                    raise ZooError(
                        f"{folder / name}: seeds {found[0]['seed']} and {other['seed']} are different runs, which "
                        f"a report does not pool: {'; '.join(changes[:3])}"
                    )
        if not any(runs.values()):
            raise ZooError(f"{folder}: no run of this study has finished yet")
        return Records(study, runs)
    if (folder / "results.json").is_file():
        results, name = read_results(folder / "results.json"), folder.resolve().name
        return Records(Study({name: []}, title=name, seeds=[results["seed"]]), {name: [results]})
    raise ZooError(f"{folder} holds neither a study ({MANIFEST}) nor a finished run (results.json)")


def copy_records(folder: Path, destination: Path) -> None:
    """Copy all that a report needs, and no checkpoint or log."""
    copies = {
        destination / path.relative_to(folder): path.read_text(encoding="utf-8-sig")
        for pattern in (MANIFEST, "results.json", "*/seed-*/results.json")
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
