"""Score anyone's gSCAN predictions. Exits 1 if rows are missing or extra."""

import argparse
import json


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "predictions", metavar="PREDICTIONS", help="JSON lines, or a JSON list in the benchmark's format"
    )
    parser.add_argument("--data", required=True, metavar="PATH", help="the gSCAN file, folder or archive")
    parser.add_argument(
        "--split", action="append", default=[], metavar="NAME", help="only this split; may repeat"
    )
    parser.add_argument("--partial", action="store_true", help="score only the examples that have a row")
    parser.add_argument("--all", action="store_true", help="list every group that has errors")
    parser.add_argument("--json", action="store_true", help="print the metrics as JSON")


def execute(arguments: argparse.Namespace) -> int:
    from zoo._progress import say
    from zoo.experiments._score_file import score_file
    from zoo.reports.terminal import _scores_text
    from zoo.worlds.gscan.reader import File

    dataset = File(path=arguments.data).load()
    splits = [dataset.own_name(name) for name in arguments.split]
    metrics, faults = score_file(arguments.predictions, dataset, splits, arguments.partial)
    for fault in faults:
        say(f"mismatch: {fault}")
    print(
        json.dumps({"metrics": metrics})
        if arguments.json
        else _scores_text(metrics, dataset.labels(), arguments.all)
    )
    return 1 if faults else 0
