"""Exports a study's predictions for outside files, and scores them as `zoo score` does.

Run it as `python docs/measure_files.py STUDY FILE...`. It adds to `results/first_scene_files.json`.
"""

import sys
import tempfile
from pathlib import Path

import zoo
from zoo._storage import read_document, write_document
from zoo.experiments._score_file import score_file
from zoo.experiments.base import Selection
from zoo.worlds.gscan.reader import File

RECORD = Path(__file__).parents[1] / "results" / "first_scene_files.json"


def scored(run: Path, file: str) -> dict[str, dict[str, float]]:
    with tempfile.TemporaryDirectory() as folder:
        zoo.load(run).export(predictions := Path(folder, "predictions.json"), Selection(data=file))
        metrics, faults = score_file(predictions, File(path=file).load())
    if faults:
        raise SystemExit(faults[0])
    return {
        split: {name: found[name] for name in ("accuracy", "episodes")} for split, found in metrics.items()
    }


if __name__ == "__main__":
    scores = read_document(RECORD, 1)["scores"] if RECORD.exists() else {}
    runs = sorted(path.parent for path in Path(sys.argv[1]).glob("*/seed-*/results.json"))
    for file in sys.argv[2:]:
        scores[Path(file).name] = {run.name.removeprefix("seed-"): scored(run, file) for run in runs}
    write_document(RECORD, 1, {"scores": scores})
