"""One run of a study, in a process of its own."""

import os
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from zoo._storage import write_text

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS")


def run_in_process(
    config: str, threads: int, folder: Path, stopping: threading.Event, gpu: str | None = None
) -> str | None:
    """Run a config's text, with its output in the folder's `log.txt`. Returns why it failed, if it did."""
    folder.mkdir(parents=True, exist_ok=True)
    log = folder / "log.txt"
    environment = os.environ | dict.fromkeys(_THREAD_VARIABLES, str(threads))
    if gpu is not None:
        environment["CUDA_VISIBLE_DEVICES"] = gpu
    with tempfile.TemporaryDirectory() as scratch, log.open("ab") as output:
        write_text(file := Path(scratch, "run.gin"), config)
        command = [sys.executable, "-m", "zoo.experiments._child", "--gin", str(file), "--out", str(folder)]
        process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=output, stderr=output, env=environment
        )
        try:
            while process.poll() is None and not stopping.wait(0.1):
                pass
        finally:
            process.communicate()  # Closes its input, at which it checkpoints and ends.
    if (status := process.returncode) < 0:
        return f"killed by signal {-status}"
    return (
        None if status == 0 else (log.read_text(errors="replace").strip().splitlines() or ["no output"])[-1]
    )
