"""The command line. Each command is a private module with `configure(parser)` and `execute(arguments)`."""

import argparse
import gc
import io
import os
import re
import sys
from collections.abc import Sequence

from zoo._version import __version__
from zoo.cli import (
    _bench,
    _config,
    _data,
    _demos,
    _device,
    _evaluate,
    _list,
    _play,
    _report,
    _run,
    _score,
    _splits,
    _study,
    _watch,
)
from zoo.errors import ConfigError, ZooError

__all__ = ["main", "program"]

_DESCRIPTION = "Interchangeable components for research on how language-grounded agents generalise."
_COMMANDS = (
    _run,
    _config,
    _splits,
    _list,
    _data,
    _demos,
    _evaluate,
    _score,
    _watch,
    _play,
    _study,
    _report,
    _bench,
    _device,
)


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status: 2 for a user's mistake, 130 after Ctrl-C.

    SIGTERM ends a run or a study with a `SystemExit` of 143.
    """
    parser = argparse.ArgumentParser(prog="zoo", description=_DESCRIPTION)
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in _COMMANDS:
        name = module.__name__.rpartition("._")[2]
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.configure(command)
        command.set_defaults(execute=module.execute)
    if isinstance(sys.stdout, io.TextIOWrapper):  # An ASCII terminal cannot show a plus-minus sign.
        sys.stdout.reconfigure(errors="replace")
    arguments = parser.parse_args(argv)
    try:
        status = arguments.execute(arguments) or 0
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or Python complains as it exits.
        return 141
    except (ZooError, ConfigError) as error:
        print(f"error: {error}", file=sys.stderr)
    except OSError as error:
        print(
            f"error: {f'{error.filename}: ' if error.filename else ''}{error.strerror or error}",
            file=sys.stderr,
        )
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and not re.search(
            "can't allocate memory|out of memory", str(error)
        ):
            raise
        print("error: out of memory; lower the batch or the model's sizes", file=sys.stderr)
    except KeyboardInterrupt:
        print("interrupted; a run or study carries on if you give the same command again", file=sys.stderr)
        return 130
    return 2


def program(*command: str) -> int:
    """`main`, in a process of its own. It spares the seconds of searching torch's modules for garbage."""
    gc.set_threshold(5000, 10, 100)
    try:
        return main([*command, *sys.argv[1:]])
    finally:
        gc.freeze()
