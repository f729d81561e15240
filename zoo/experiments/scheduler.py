"""Runs a study's jobs, each in a process of its own, on this machine or on a Ray cluster."""

import functools
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from zoo._progress import Progress, say
from zoo._storage import user_path, write_text
from zoo.config import Config
from zoo.config._trust import trusting
from zoo.errors import ConfigError
from zoo.experiments import _signals
from zoo.experiments._cluster import Cluster
from zoo.experiments._machine import cores, gpus
from zoo.experiments.folder import RunFolder, exclusive
from zoo.experiments.study import Job, Study, with_seed

_MAX_QUEUED_ON_RAY = 512
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS")


def run_study(
    study: Study,
    out: str | os.PathLike[str],
    *,
    workers: int | None = None,
    only: Sequence[str] = (),
    ray: str | None = None,
    trust_code: bool = False,
) -> dict[Job, str]:
    """Run what is not finished yet, and return the last words of each run that failed.

    `only` limits the work to some conditions. `ray` is a cluster's address.
    """
    root = user_path(out).resolve()
    if unknown := set(only) - set(study.conditions):
        raise ConfigError(
            f"the study has no condition {min(unknown)!r}; it has {', '.join(study.conditions)}"
        )
    with trusting(trust_code), exclusive(root), _signals.handling(_signals.stop, signal.SIGTERM):
        configs = study.check(root)
        study = study._with_names_checked(configs)
        study.save(root)
        wanted = [job for job in study.jobs() if not only or job.condition in only]
        jobs = [job for job in wanted if RunFolder(job.folder(root)).finished(steps=0) is None]
        say(f"{study.title}: {len(wanted) - len(jobs)} of {len(wanted)} runs are finished")
        if not jobs:
            return {}
        threads = max(configs[job.condition].root.factory()().threads for job in jobs)
        run_one = functools.partial(run_in_process, trust_code=True) if trust_code else run_in_process
        if ray is None:
            processes = _Processes(run_one)
            return _drive(
                jobs, configs, root, workers or max(1, cores() // threads), processes.launch, processes.stop
            )
        with Cluster(ray, run_one) as cluster:
            for config in configs.values():
                cluster.check(config.root.factory()().device)
            # Ray queues what it cannot place, and an autoscaler adds workers for that queue.
            queued = workers or min(len(jobs), _MAX_QUEUED_ON_RAY)
            return _drive(jobs, configs, root, queued, cluster.launch, cluster.stop)


def _drive(
    jobs: Sequence[Job],
    configs: dict[str, Config],
    root: Path,
    workers: int,
    launch: Callable[[Config, Path], str | None],
    stop: Callable[[], None],
) -> dict[Job, str]:
    failures = {}
    with ThreadPoolExecutor(workers) as pool, Progress("study", len(jobs), "runs") as progress:
        futures = {
            pool.submit(launch, with_seed(configs[job.condition], job.seed), job.folder(root)): job
            for job in jobs
        }
        try:
            for done, future in enumerate(as_completed(futures), 1):
                job = futures[future]
                if (failure := future.result()) is not None:
                    failures[job] = failure
                say(
                    f"{job.condition}, seed {job.seed}: {'finished' if failure is None else f'FAILED: {failure}'}"
                )
                progress.update(done)
        except BaseException:
            pool.shutdown(wait=False, cancel_futures=True)
            stop()
            raise
    return failures


class _Processes:
    """A run that leaves the choice of GPU open gets the one with the fewest runs."""

    def __init__(self, run_one: Callable[..., str | None]) -> None:
        self._run_one = run_one
        self._stopping, self._lock = threading.Event(), threading.Lock()
        self._runs = dict.fromkeys(gpus(), 0)

    def launch(self, config: Config, folder: Path) -> str | None:
        settings = config.root.factory()()
        arguments = (config.text(), settings.threads, folder, self._stopping)
        if not self._runs or settings.device not in ("auto", "cuda"):
            return self._run_one(*arguments)
        with self._lock:
            gpu = min(self._runs, key=self._runs.__getitem__)
            self._runs[gpu] += 1
        try:
            return self._run_one(*arguments, gpu)
        finally:
            with self._lock:
                self._runs[gpu] -= 1

    def stop(self) -> None:
        self._stopping.set()


def run_in_process(
    config: str,
    threads: int,
    folder: Path,
    stopping: threading.Event,
    gpu: str | None = None,
    trust_code: bool = False,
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
        command += ["--trust-code"] * trust_code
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
