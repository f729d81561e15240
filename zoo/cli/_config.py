"""Show the operative config, or how it differs from another, without training."""

import argparse
import json

from zoo.cli import _options


def configure(parser: argparse.ArgumentParser) -> None:
    _options.add_training(parser)
    parser.add_argument(
        "--against",
        action="extend",
        nargs="+",
        metavar="FILE",
        help="the gin files of a config to compare with",
    )
    parser.add_argument("--json", action="store_true", help="print JSON in place of gin")


def execute(arguments: argparse.Namespace) -> None:
    from zoo._progress import say
    from zoo.config import load_config
    from zoo.experiments.settings import _changes, overrides

    config = load_config(
        [*arguments.gin, *overrides(arguments.bind, data=arguments.data, steps=arguments.steps)]
    )
    if not arguments.against:
        print(json.dumps(config.bindings(), indent=1) if arguments.json else config.text().rstrip())
        return
    changes = _changes(load_config(arguments.against).bindings(), config.bindings())
    if arguments.json:
        print(
            json.dumps(
                {name: {"against": old, "value": new} for name, (old, new) in changes.items()}, indent=1
            )
        )
        return
    for name, values in changes.items():
        for sign, value in zip("-+", values, strict=True):
            if value is not None:
                print(f"{sign} {name} = {value}")
    if not changes:
        say("the two configs are the same")
