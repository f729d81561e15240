"""Score a finished run, and break its errors down."""

import argparse
import json

from zoo.cli import _options


def configure(parser: argparse.ArgumentParser) -> None:
    _options.add_finished_run(parser, "episodes for each split (default: as in the run)")
    parser.add_argument(
        "--predictions",
        metavar="FILE",
        help="also write each episode's outcome; for gSCAN, in the benchmark's format",
    )
    parser.add_argument("--all", action="store_true", help="list every group that has errors")
    parser.add_argument("--json", action="store_true", help="print the metrics as JSON")


def execute(arguments: argparse.Namespace) -> None:
    from zoo._progress import say
    from zoo.reports.terminal import _scores_text

    experiment, selection = _options.open_run(arguments), _options.selection(arguments)
    if arguments.predictions:
        say(
            f"wrote {experiment.export(arguments.predictions, selection):,} predictions to {arguments.predictions}"
        )
    metrics = experiment.evaluate(selection, breakdown=True)
    if arguments.json:
        print(json.dumps({"metrics": metrics}))
    else:
        print(_scores_text(metrics, experiment.split_labels(selection), arguments.all))
