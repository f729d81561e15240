"""Flags that several commands share."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from zoo.experiments.base import Experiment, Selection


def count(text: str) -> int:
    """Such as `500`, `1_000` or `1e6`."""
    try:
        number = float(text)
    except ValueError:
        number = 0
    if not (1 <= number <= 1e15 and number.is_integer()):
        raise argparse.ArgumentTypeError(f"expected a whole number of at least 1, got {text!r}")
    return int(number)


def add_config(parser: argparse.ArgumentParser, *, required: bool = True) -> None:
    parser.add_argument(
        "--gin",
        action="append",
        default=[],
        required=required,
        metavar="FILE",
        help="a gin file; later ones win",
    )
    parser.add_argument(
        "--bind", action="append", default=[], metavar="'NAME = VALUE'", help="one more binding"
    )


def add_trust(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--trust-code",
        action="store_true",
        help="let a stored run import code that came with it, or has changed",
    )


def add_training(parser: argparse.ArgumentParser) -> None:
    add_config(parser)
    parser.add_argument(
        "--data", metavar="PATH", help="a gSCAN file, folder or archive, in place of generated data"
    )
    parser.add_argument(
        "--steps", type=count, metavar="N", help="the budget: updates, frames for RL, or episodes for cloning"
    )


def add_finished_run(parser: argparse.ArgumentParser, episodes: str) -> None:
    parser.add_argument("run", metavar="RUN", help="a run folder, or pretrained:NAME")
    add_config(parser, required=False)
    parser.add_argument(
        "--data", metavar="PATH", help="a gSCAN file, folder or archive, in place of the run's data"
    )
    parser.add_argument(
        "--split", action="append", default=[], metavar="NAME", help="only this split; may repeat"
    )
    parser.add_argument("--episodes", type=count, metavar="N", help=episodes)
    parser.add_argument("--device", default="auto", help="a torch device (default: a GPU if there is one)")
    parser.add_argument("--greedy", action="store_true", help="an agent takes its most likely action")
    add_trust(parser)


def open_run(arguments: argparse.Namespace) -> Experiment:
    from zoo.config import Bind
    from zoo.experiments.runner import load_run

    return load_run(
        arguments.run,
        device=arguments.device,
        changes=[*arguments.gin, *map(Bind, arguments.bind)],
        trust_code=arguments.trust_code,
    )


def selection(arguments: argparse.Namespace) -> Selection:
    from zoo.experiments.base import Selection

    return Selection(arguments.split, arguments.episodes, arguments.data, arguments.greedy)
