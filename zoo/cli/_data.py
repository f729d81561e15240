"""Generate a gSCAN file, or check one against the rules."""

import argparse
import json
from pathlib import Path

from zoo.cli import _options
from zoo.errors import ConfigError, ZooError


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    generate = actions.add_parser("generate", help="write a data set in the benchmark's format")
    generate.add_argument(
        "--out", required=True, metavar="FILE", help="packed if it ends in .gz, .xz or .zip"
    )
    generate.add_argument("--seed", type=int, metavar="N")
    generate.add_argument("--force", action="store_true", help="replace the file if it exists")
    _options.add_config(generate, required=False)
    generate.set_defaults(action=_generate)
    check = actions.add_parser("check", help="replay a file through the rules; exits 1 on any mismatch")
    check.add_argument("path", metavar="PATH")
    check.add_argument("--json", action="store_true")
    check.set_defaults(action=_check)


def execute(arguments: argparse.Namespace) -> int:
    return arguments.action(arguments)


def _generate(arguments: argparse.Namespace) -> int:
    from zoo.config import Bind, load_config
    from zoo.experiments.settings import overrides
    from zoo.worlds.gscan.writer import write_dataset

    out = Path(arguments.out).expanduser()
    if out.is_dir():
        out /= "dataset.txt"
    if out.exists() and not arguments.force:
        raise ZooError(f"{out} exists; add --force to replace it")
    base = Bind("run.experiment = @experiment.gscan\nrun.steps = 1", "defaults")
    config = load_config([base, *arguments.gin, *overrides(arguments.bind, seed=arguments.seed)])
    if (source := config.find("data")) is None:
        raise ConfigError("this config has a world, not a data set; give a gSCAN config")
    with config._active():
        dataset = source.factory()(config.root.factory()().seed).load()
    write_dataset(dataset, out)
    print(f"wrote {sum(map(len, dataset.splits.values())):,} examples to {out}")
    return 0


def _check(arguments: argparse.Namespace) -> int:
    from zoo.worlds.gscan._audit import also_in_train
    from zoo.worlds.gscan.reader import File
    from zoo.worlds.gscan.simulator import mismatches

    dataset = File(path=arguments.path).load()
    repeated = also_in_train(dataset)
    wrong = {name: mismatches(dataset, name) for name in dataset.splits}
    counts = {
        name: {"examples": len(dataset.splits[name]), "mismatches": len(rows)} for name, rows in wrong.items()
    }
    if arguments.json:
        print(json.dumps({"splits": counts, "also_in_train": repeated}))
    else:
        for name, rows in wrong.items():
            first = f"  (the first is example {rows[0]})" if len(rows) else ""
            seen = f"  {repeated[name]:,} also in train" if repeated.get(name) else ""
            print(
                f"{name:16}{counts[name]['examples']:>10,} examples{len(rows):>10,} mismatches{first}{seen}"
            )
    return int(any(map(len, wrong.values())))
