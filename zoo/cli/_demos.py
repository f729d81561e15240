"""Write the expert's training episodes as a Minari data set."""

import argparse

from zoo._storage import user_path
from zoo.cli import _options


def configure(parser: argparse.ArgumentParser) -> None:
    _options.add_config(parser)
    parser.add_argument("--episodes", type=_options.count, required=True, metavar="N")
    parser.add_argument("--out", required=True, metavar="DIR", help="the data set's folder")
    parser.add_argument(
        "--workers", type=_options.count, metavar="N", help="processes (default: fill the cores)"
    )


def execute(arguments: argparse.Namespace) -> None:
    from zoo.experiments.demos import write_demos

    write_demos(
        arguments.gin, arguments.bind, arguments.episodes, user_path(arguments.out), arguments.workers
    )
    print(f"wrote {arguments.episodes:,} episodes to {arguments.out}")
