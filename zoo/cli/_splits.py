"""Audit a config's splits before any training."""

import argparse
import json
from pathlib import Path

from zoo._storage import user_path
from zoo.cli import _options


def configure(parser: argparse.ArgumentParser) -> None:
    _options.add_training(parser)
    _options.add_trust(parser)
    parser.add_argument("--init", metavar="RUN", help="count what these weights were trained on, too")
    parser.add_argument("--all", action="store_true", help="list every instruction")
    parser.add_argument("--json", action="store_true", help="print the audit as JSON")
    parser.add_argument(
        "--sheet", metavar="FILE", help="the PNG of sample episodes (default: under runs/; none with --json)"
    )


def execute(arguments: argparse.Namespace) -> None:
    from zoo._progress import say
    from zoo.config import load_config
    from zoo.config._trust import trusting
    from zoo.drawing._sheet import require_free_for_sheet, write_sheet
    from zoo.experiments.runner import untrained
    from zoo.experiments.settings import overrides
    from zoo.reports.audit import audit_text

    flags = overrides(arguments.bind, data=arguments.data, steps=arguments.steps, init=arguments.init)
    config = load_config([*arguments.gin, *flags])
    usual = None if arguments.json else Path("runs", f"{Path(arguments.gin[0]).stem}-splits.png")
    if sheet := user_path(arguments.sheet) if arguments.sheet else usual:
        require_free_for_sheet(sheet)
    with trusting(arguments.trust_code), config._active():
        experiment = untrained(config)
        splits = experiment.audit()
        if sheet:
            write_sheet(sheet, list(experiment.samples(5)))
            say(f"drew sample episodes in {sheet}")
    print(json.dumps({"splits": splits}) if arguments.json else audit_text(splits, arguments.all))
