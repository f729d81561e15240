"""Draw a finished run's episodes as GIFs."""

import argparse
import re
from pathlib import Path

from zoo._pretrained import PREFIX
from zoo._storage import user_path
from zoo.cli import _options


def configure(parser: argparse.ArgumentParser) -> None:
    _options.add_finished_run(parser, "GIFs for each split (default: 1)")
    parser.add_argument("--failures", action="store_true", help="only episodes that went wrong")
    parser.add_argument("--command", metavar="TEXT", help="your own command, such as 'push a red circle'")
    parser.add_argument("--out", metavar="DIR", help="where the GIFs go (default: RUN/watch)")


def execute(arguments: argparse.Namespace) -> None:
    from zoo.drawing._frames import write_gif

    experiment = _options.open_run(arguments)
    run = (
        Path("runs", arguments.run.replace(":", "-"))
        if arguments.run.startswith(PREFIX)
        else Path(arguments.run)
    )
    out, path = user_path(arguments.out or run / "watch"), None
    for clip in experiment.watch(
        _options.selection(arguments), failures=arguments.failures, command=arguments.command
    ):
        name = re.sub(r"[^\w-]+", "_", clip.name)[:150]
        write_gif(path := out / f"{name}.gif", clip.frames)
        print(path)
    if path is None:
        print("no failures to draw" if arguments.failures else "no episodes to draw")
