"""The time and the peak memory of whole runs, each in a process of its own."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator

from zoo.bench._timing import Figure
from zoo.errors import ZooError

_GIGABYTE = 1000
_MEASURED = (
    "import sys; from zoo.cli import program; from zoo.bench._timing import megabytes; "
    "status = program('run'); print(megabytes(peak=True)); sys.exit(status)"
)


def runs(quick: bool) -> Iterator[Figure]:
    seconds, peak = _run("--gin", "gin/gscan_no_erl.gin", *["--gin", "gin/parts/quick_gscan.gin"] * quick)
    note = f"It takes {seconds:.0f} s from an empty cache."
    yield Figure("the main job's peak memory", "MB", peak, _GIGABYTE, "1 GB", 1, at_most=True, note=note)
    for world, frames in () if quick else (("grid", 100_000), ("room", 40_000)):
        config = ("--gin", f"gin/{world}_color_shape.gin", "--steps")
        (_, short), (_, long) = (_run(*config, str(steps)) for steps in (frames, 10 * frames))
        name = f"peak memory of {10 * frames:,} {world} frames"
        yield Figure(name, "MB", long, _GIGABYTE, "1 GB", 1, at_most=True)
        yield Figure(name, "MB", long, short, "a tenth of the frames", 1.05, at_most=True)


def _run(*arguments: str) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-c", _MEASURED, *arguments, "--out", os.path.join(scratch, "run")]
        start = time.perf_counter()
        done = subprocess.run(
            command, env=os.environ | {"ZOO_CACHE": scratch}, capture_output=True, text=True
        )
        if done.returncode:
            raise ZooError(done.stderr.strip().splitlines()[-1])
        return time.perf_counter() - start, float(done.stdout.split()[-1])
