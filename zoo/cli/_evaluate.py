"""Score a finished run, and break its errors down."""

import argparse
import json

import zoo
from zoo.cli import _options
from zoo.errors import ZooError


def configure(parser: argparse.ArgumentParser) -> None:
    _options.add_finished_run(parser, "episodes for each split (default: as in the run)")
    parser.add_argument(
        "--predictions", metavar="FILE", help="also write gSCAN predictions in the benchmark's format"
    )
    parser.add_argument("--json", action="store_true", help="print the metrics as JSON")


def execute(arguments: argparse.Namespace) -> None:
    from zoo._progress import say
    from zoo.experiments.gscan import GscanExperiment
    from zoo.reports.terminal import breakdown_table, run_table

    experiment, selection = zoo.load(arguments.run, device=arguments.device), _options.selection(arguments)
    if arguments.predictions:
        if not isinstance(experiment, GscanExperiment):
            raise ZooError("--predictions is for gSCAN runs")
        say(
            f"wrote {experiment.export(arguments.predictions, selection):,} predictions to {arguments.predictions}"
        )
    metrics = experiment.evaluate(selection, breakdown=True)
    if arguments.json:
        print(json.dumps({"metrics": metrics}))
    else:
        print(run_table(metrics), breakdown_table(metrics), sep="\n\n")
