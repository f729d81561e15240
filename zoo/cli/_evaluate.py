"""Score a finished run, and break its errors down."""

import argparse
import json

from zoo.cli import _options


def configure(parser: argparse.ArgumentParser) -> None:
    _options.add_finished_run(parser, "episodes for each split (default: as in the run)")
    parser.add_argument(
        "--predictions", metavar="FILE", help="also write gSCAN predictions in the benchmark's format"
    )
    parser.add_argument("--json", action="store_true", help="print the metrics as JSON")


def execute(arguments: argparse.Namespace) -> None:
    from zoo._progress import say
    from zoo.experiments.runner import load_run
    from zoo.reports.terminal import breakdown_table, run_table

    experiment, selection = load_run(arguments.run, device=arguments.device), _options.selection(arguments)
    if arguments.predictions:
        say(
            f"wrote {experiment.export(arguments.predictions, selection):,} predictions to {arguments.predictions}"
        )
    metrics = experiment.evaluate(selection, breakdown=True)
    if arguments.json:
        print(json.dumps({"metrics": metrics}))
    else:
        print(
            run_table(metrics, labels=experiment.split_labels(selection)),
            breakdown_table(metrics),
            sep="\n\n",
        )
