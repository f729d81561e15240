"""Train and score one config. The same command resumes."""

import argparse
from pathlib import Path

from zoo.cli import _options


def configure(parser: argparse.ArgumentParser) -> None:
    _options.add_training(parser)
    _options.add_trust(parser)
    parser.add_argument(
        "--seed", type=int, metavar="N", help="seeds the weights, the batches and generated data"
    )
    parser.add_argument(
        "--init", metavar="RUN", help="start from the weights of a run folder, or pretrained:NAME"
    )
    parser.add_argument(
        "--out", metavar="DIR", help="the run folder (default: under runs/, named after the config)"
    )


def execute(arguments: argparse.Namespace) -> None:

    from zoo.config import load_config
    from zoo.experiments.folder import _default_folder
    from zoo.experiments.runner import run
    from zoo.experiments.settings import overrides
    from zoo.reports.terminal import run_table

    flags = overrides(
        arguments.bind, data=arguments.data, seed=arguments.seed, steps=arguments.steps, init=arguments.init
    )
    config = load_config([*arguments.gin, *flags])
    out = arguments.out or _default_folder(Path("runs", Path(arguments.gin[0]).stem), config)
    results = run(config, out, trust_code=arguments.trust_code)
    print(run_table(results["metrics"], results.get("quoted"), results["labels"]))
    print(
        f"\nseed {results['seed']}, {results['steps']:,} {results['unit']}, {results['seconds']:,.0f} s; saved in {out}"
    )
