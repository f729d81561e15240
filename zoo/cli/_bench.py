"""Measure speed and memory against plain alternatives."""

import argparse

from zoo._outputs import require_replaceable, starts_with
from zoo._storage import user_path
from zoo.errors import ZooError

_PARTS = ("peer", "update", "data", "grid", "training", "actors", "room", "adapters", "runs")
_FORMAT = 1


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--only",
        nargs="+",
        choices=[*_PARTS, "grid_learning", "room_learning"],
        default=_PARTS,
        help="the parts to run; the last two take about an hour each, and run only if named",
    )
    parser.add_argument("--data", metavar="PATH", help="the gSCAN file to read (default: a generated one)")
    parser.add_argument("--compile", action="store_true", help="also time the update under torch.compile")
    parser.add_argument("--quick", action="store_true", help="tiny sizes: shows that it runs, not how fast")
    parser.add_argument("--out", metavar="FILE", help="also write the figures as JSON")


def execute(arguments: argparse.Namespace) -> None:
    from zoo._progress import say
    from zoo._storage import write_document
    from zoo.bench import _adapters, _agent, _gscan, _learning, _peer, _whole_runs
    from zoo.bench._timing import footnotes, rows
    from zoo.experiments._machine import machine, torch_settings
    from zoo.reports.terminal import aligned
    from zoo.worlds.gscan._containers import locate

    if arguments.out:
        require_replaceable(user_path(arguments.out), starts_with(rb'\{\s+"format": \d+,\s+"quick"'))
    if arguments.data:
        locate(user_path(arguments.data))
    quick, figures = arguments.quick, []
    parts = {
        "update": _gscan.update(quick, arguments.compile),
        "data": _gscan.data(quick, arguments.data),
        "peer": _peer.peer(quick),
        "runs": _whole_runs.runs(quick),
        "grid_learning": _learning.learning("grid", quick),
        "room_learning": _learning.learning("room", quick),
        "adapters": _adapters.adapters(quick),
        **{name: getattr(_agent, name)(quick) for name in ("grid", "training", "actors", "room")},
    }
    with torch_settings(threads=1):
        for name in arguments.only:
            say(f"measuring: {name}")
            try:
                figures += parts[name]
            except ZooError as error:
                if name == "data":
                    raise
                say(f"skipped {name}: {error}")
    print(aligned(rows(figures), left=2), *footnotes(figures), sep="\n\n")
    if arguments.out:
        content = {"quick": quick, "machine": machine(), "figures": [figure._asdict() for figure in figures]}
        write_document(user_path(arguments.out), _FORMAT, content)
