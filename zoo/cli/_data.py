"""Generate gSCAN or ReaSCAN data, check it against the rules, or write it as prompts."""

import argparse
import json
from pathlib import Path

from zoo._outputs import require_not_an_input
from zoo._storage import user_path
from zoo.cli import _options
from zoo.errors import ConfigError, ZooError


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    generate = actions.add_parser("generate", help="write a data set in the benchmark's format")
    generate.add_argument(
        "--out",
        required=True,
        metavar="PATH",
        help="packed if it ends in .gz, .xz or .zip; a folder or zip of ReaSCAN has a folder a split",
    )
    generate.add_argument("--seed", type=int, metavar="N")
    generate.add_argument("--force", action="store_true", help="replace the file if it exists")
    _options.add_config(generate, required=False)
    generate.set_defaults(action=_generate)
    check = actions.add_parser(
        "check", help="replay a file through the rules, and check its referents; exits 1 on any mismatch"
    )
    check.add_argument("path", metavar="PATH")
    check.add_argument("--json", action="store_true")
    check.set_defaults(action=_check)
    prompts = actions.add_parser(
        "prompts", help="write a JSON line for each example, to ask a language model"
    )
    prompts.add_argument("--data", required=True, metavar="PATH", help="the gSCAN file, folder or archive")
    prompts.add_argument("--out", required=True, metavar="FILE")
    prompts.add_argument(
        "--split", action="append", default=[], metavar="NAME", help="may repeat (default: all but train)"
    )
    prompts.add_argument("--episodes", type=_options.count, metavar="N", help="a seeded sample of each split")
    prompts.set_defaults(action=_prompts)


def execute(arguments: argparse.Namespace) -> int:
    return arguments.action(arguments)


def _generate(arguments: argparse.Namespace) -> int:
    from zoo.config import Bind, load_config
    from zoo.experiments._inputs import input_paths
    from zoo.experiments.settings import overrides
    from zoo.worlds.gscan.writer import write_dataset
    from zoo.worlds.reascan._writer import release_parts, write_reascan

    base = Bind("run.experiment = @experiment.gscan\nrun.steps = 1", "defaults")
    config = load_config([base, *arguments.gin, *overrides(arguments.bind, seed=arguments.seed)])
    if (source := config.find("data")) is None:
        raise ConfigError("this config has a world, not a data set; give a gSCAN config")
    out, inputs = user_path(arguments.out), input_paths(config)
    require_not_an_input(out, inputs)
    _refuse_to_replace([out / "dataset.txt" if out.is_dir() else out], arguments.force, inputs)
    with config._active():
        dataset = source.factory()(config.root.factory()().seed).load()
    if dataset._is_reascan():
        _refuse_to_replace([out / name for name in release_parts(dataset)], arguments.force, inputs)
        write_reascan(dataset, out)
    else:
        write_dataset(dataset, out := out / "dataset.txt" if out.is_dir() else out)
    print(f"wrote {sum(map(len, dataset.splits.values())):,} examples to {out}")
    return 0


def _refuse_to_replace(files: list[Path], force: bool, inputs: list[Path]) -> None:
    for file in files:
        require_not_an_input(file, inputs)
    if not force and (existing := [file for file in files if file.exists()]):
        raise ZooError(f"{existing[0]} exists; add --force to replace it")


def _prompts(arguments: argparse.Namespace) -> int:
    from zoo.experiments._examples import chosen_splits
    from zoo.worlds.gscan.prompts import write_prompts
    from zoo.worlds.gscan.reader import File

    dataset = File(path=arguments.data).load()
    splits = chosen_splits(dataset, arguments.split, arguments.episodes)
    print(f"wrote {write_prompts(dataset, splits, user_path(arguments.out)):,} prompts to {arguments.out}")
    return 0


def _check(arguments: argparse.Namespace) -> int:
    import numpy as np

    from zoo.worlds.gscan._audit import also_in_train
    from zoo.worlds.gscan.reader import File
    from zoo.worlds.gscan.simulator import mismatches
    from zoo.worlds.reascan._parser import check_referents

    dataset = File(path=arguments.path).load()
    repeated = also_in_train(dataset)
    wrong = {name: mismatches(dataset, name) for name in dataset.splits}
    referents = check_referents(dataset)
    ambiguous = {name: len(rows) for name, (rows, _) in referents.items() if len(rows)}
    unparsed = {name: count for name, (_, count) in referents.items() if count}
    if "location_preps" not in dataset.header:  # The generator of Qiu et al. leaves some commands ambiguous.
        wrong = {name: np.union1d(rows, referents[name][0]) for name, rows in wrong.items()}
    counts = {
        name: {"examples": len(dataset.splits[name]), "mismatches": len(rows)} for name, rows in wrong.items()
    }
    if arguments.json:
        print(
            json.dumps(
                {
                    "splits": counts,
                    "also_in_train": repeated,
                    "not_only_referent": ambiguous,
                    "unparsed": unparsed,
                }
            )
        )
    else:
        for name, rows in wrong.items():
            first = f"  (the first is example {rows[0]})" if len(rows) else ""
            notes = {
                "also in train": repeated,
                "whose target is not the only referent": ambiguous,
                "of another grammar, with referents unchecked": unparsed,
            }
            seen = "".join(f"  {found[name]:,} {note}" for note, found in notes.items() if found.get(name))
            print(
                f"{name:16}{counts[name]['examples']:>10,} examples{len(rows):>10,} mismatches{first}{seen}"
            )
    return int(any(map(len, wrong.values())))
