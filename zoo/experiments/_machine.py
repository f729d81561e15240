"""The hardware and library versions behind a figure, and how torch uses that hardware."""

import contextlib
import ctypes
import importlib.metadata
import os
import platform
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import joblib
import torch

from zoo._version import __version__

_LIBRARIES = ("torch", "tianshou", "gin-config", "gymnasium", "numpy", "numba", "pybullet")


def cores() -> int:
    """The cores that this process may use, within its affinity, its container's quota and SLURM's share."""
    allocated = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE", "")
    return max(1, min([joblib.cpu_count(), *([int(allocated)] if allocated.isdecimal() else [])]))


def gpus() -> list[str]:
    """The GPUs that this process may use, as `CUDA_VISIBLE_DEVICES` would name them."""
    count, visible = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    return [name.strip() for name in visible.split(",")][:count] if visible else list(map(str, range(count)))


def machine() -> dict[str, Any]:
    processor = platform.processor() or platform.machine()
    with contextlib.suppress(OSError):
        if found := re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()):
            processor = found[1]
    versions = {"zoo": __version__, "python": platform.python_version()}
    for name in _LIBRARIES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[name] = importlib.metadata.version(name)
    return {"processor": processor, "cores": cores(), "versions": versions}


def _keep_freed_memory() -> None:
    """Glibc hands large blocks back to the system, so each update would fault the same pages in again.

    That costs an agent in the room up to a sixth of its time.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(trim_threshold, 256 * 2**20)
        ctypes.CDLL(None).mallopt(mmap_threshold, 32 * 2**20)


@contextlib.contextmanager
def torch_settings(threads: int) -> Iterator[None]:
    _keep_freed_memory()
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)  # Penalties drive many weights so near zero that the CPU slows down.
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(before)
