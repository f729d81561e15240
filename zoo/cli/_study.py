"""Run conditions times seeds, and report on them. The same command resumes."""

import argparse
import sys
from dataclasses import replace

from zoo._storage import user_path
from zoo.cli import _options


def configure(parser: argparse.ArgumentParser) -> None:
    _options.add_training(parser)
    _options.add_trust(parser)
    parser.add_argument("--out", required=True, metavar="DIR", help="the study's folder")
    parser.add_argument(
        "--sweep", action="append", default=[], metavar="'NAME = [A, B]'", help="try each value"
    )
    parser.add_argument("--seeds", type=int, nargs="+", metavar="N", help="in place of the study's own")
    parser.add_argument(
        "--only", nargs="+", default=[], metavar="CONDITION", help="run these conditions alone"
    )
    parser.add_argument(
        "--workers", type=_options.count, metavar="N", help="runs at once (default: fill the cores)"
    )
    parser.add_argument(
        "--ray", metavar="ADDRESS", help="spread the runs over this Ray cluster, such as 'auto'"
    )


def execute(arguments: argparse.Namespace) -> int:
    from zoo.experiments.scheduler import run_study
    from zoo.experiments.study import load_study
    from zoo.reports.summary import require_room, write_report

    bindings = list(arguments.bind)
    bindings += [f"run.steps = {arguments.steps}"] if arguments.steps else []
    bindings += [f"study.seeds = {arguments.seeds}"] if arguments.seeds else []
    study = replace(load_study(arguments.gin, bindings, arguments.sweep), data=arguments.data)
    out = user_path(arguments.out)
    require_room(out)
    failures = run_study(
        study,
        out,
        workers=arguments.workers,
        only=arguments.only,
        ray=arguments.ray,
        trust_code=arguments.trust_code,
    )
    if any(out.glob("*/seed-*/results.json")):
        print(write_report(out, out))
    for job, reason in failures.items():
        print(
            f"failed: {job.condition}, seed {job.seed}: {reason} (see {job.folder(out) / 'log.txt'})",
            file=sys.stderr,
        )
    return int(bool(failures))
