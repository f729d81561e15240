"""Scores ReaSCAN runs on the benchmark's own examples: `python docs/measure_reascan.py STUDY FILE...`."""

import sys
from pathlib import Path

import zoo
from zoo._storage import write_document
from zoo.experiments.base import Selection

if __name__ == "__main__":
    runs = {
        folder.name.removeprefix("seed-"): zoo.load(folder)
        for folder in sorted(Path(sys.argv[1]).glob("*/seed-*"))
    }
    scores = {
        Path(file).name: {seed: run.evaluate(Selection(data=file)) for seed, run in runs.items()}
        for file in sys.argv[2:]
    }
    write_document(Path(__file__).parents[1] / "results" / "reascan_files.json", 1, {"scores": scores})
