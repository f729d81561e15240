"""`python -m zoo.run`, the same command as `python -m zoo run`."""

import sys

from zoo.cli import main

if __name__ == "__main__":
    sys.exit(main(["run", *sys.argv[1:]]))
