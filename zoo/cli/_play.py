"""Play a world from the keyboard, to see what the agent faces."""

import argparse
import contextlib

from registry import suggest
from zoo.cli import _options
from zoo.errors import ConfigError


def configure(parser: argparse.ArgumentParser) -> None:
    _options.add_config(parser)
    parser.add_argument("--split", default="train", metavar="NAME")
    parser.add_argument("--seed", type=int, default=0, metavar="N")


def execute(arguments: argparse.Namespace) -> None:
    from zoo.config import Bind, load_config
    from zoo.drawing._keyboard import play
    from zoo.experiments.policies import world_of

    config = load_config([*arguments.gin, *map(Bind, arguments.bind)])
    part = world_of(config)
    with config._active(), contextlib.closing(part.factory()(1, arguments.split)) as world:
        if arguments.split not in world.splits:
            raise ConfigError(f"unknown split {arguments.split!r}{suggest(arguments.split, world.splits)}")
        world.seed(arguments.seed)
        results = play(world)
    print(f"{sum(results)} of {len(results)} episodes solved")
