"""Runs a study's jobs on a Ray cluster whose nodes share the study's folder."""

import contextlib
import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from zoo._ray import connected
from zoo.config import Config
from zoo.errors import ZooError
from zoo.experiments.study import MANIFEST

_Run = Callable[[str, int, Path, threading.Event], str | None]


def _job(run: _Run, config: str, threads: int, folder: Path, working: str) -> str | None:
    if not (folder.parents[1] / MANIFEST).exists():
        return f"a node cannot see {folder.parents[1]}; put --out on a disk that all nodes share"
    with contextlib.suppress(OSError):
        os.chdir(working)
    return run(config, threads, folder, threading.Event())


class Cluster:
    def __init__(self, address: str, run: _Run) -> None:
        self._run = run
        self._connection = connected(address)
        self._tasks: list[Any] = []

    def __enter__(self) -> Self:
        self._ray = self._connection.__enter__()
        self._resources = self._ray.cluster_resources()
        return self

    def __exit__(self, *exception: Any) -> None:
        self._connection.__exit__(*exception)

    def check(self, device: str) -> None:
        """A cluster that scales up from nothing cannot say whether its workers will have GPUs."""
        if device == "auto" and not self._resources.get("CPU"):
            raise ZooError(
                "the Ray cluster has no workers yet, so run.device = 'auto' cannot be resolved; "
                "bind it to 'cpu' or 'cuda'"
            )

    def launch(self, config: Config, folder: Path) -> str | None:
        """Ray retries a job whose node dies, and the job resumes from its checkpoint."""
        settings = config.root.factory()()
        has_gpus = self._resources.get("GPU", 0) > 0
        wants_gpu = settings.device.startswith("cuda") or (settings.device == "auto" and has_gpus)
        remote = self._ray.remote(num_cpus=settings.threads, num_gpus=int(wants_gpu))(_job)
        self._tasks.append(
            task := remote.remote(self._run, config.text(), settings.threads, folder, os.getcwd())
        )
        try:
            return self._ray.get(task)
        except self._ray.exceptions.RayError as error:
            return str(error).strip().splitlines()[-1]

    def stop(self) -> None:
        for task in self._tasks:
            self._ray.cancel(task)
