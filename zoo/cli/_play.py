"""Play a world from the keyboard, to see what the agent faces."""

import argparse
import contextlib

from zoo.cli import _options
from zoo.errors import ConfigError


def configure(parser: argparse.ArgumentParser) -> None:
    _options.add_config(parser)
    parser.add_argument("--split", choices=("train", "test"), default="train")
    parser.add_argument("--seed", type=int, default=0, metavar="N")


def execute(arguments: argparse.Namespace) -> None:
    from zoo.config import Bind, load_config
    from zoo.experiments._keyboard import play

    experiment = load_config([*arguments.gin, *map(Bind, arguments.bind)]).root.settings["experiment"]
    if "world" not in experiment.settings:
        raise ConfigError(
            f"{experiment.name} has a data set, not a world; to play gSCAN, use gin/gscan_agent.gin"
        )
    with contextlib.closing(experiment.settings["world"].factory()(1, arguments.split)) as world:
        world.seed(arguments.seed)
        results = play(world)
    print(f"{sum(results)} of {len(results)} episodes solved")
