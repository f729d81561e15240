"""`python -m zoo.run`, the same command as `python -m zoo run`."""

import sys

from zoo.cli import program

if __name__ == "__main__":
    sys.exit(program("run"))
