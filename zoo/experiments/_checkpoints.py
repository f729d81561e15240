"""Reads a checkpoint file."""

import hashlib
import zipfile
from pathlib import Path
from typing import Any

import torch

from zoo._pretrained import run_path
from zoo.errors import ZooError

CHECKPOINTS = ("checkpoint.pt", "checkpoint.previous.pt")


def read_checkpoint(path: Path) -> Any:
    """None if the file is missing or damaged."""
    try:
        with zipfile.ZipFile(path) as archive:  # torch does not verify its own checksums.
            return None if archive.testzip() else torch.load(path, map_location="cpu", weights_only=True)
    except Exception:  # Damage surfaces as many error types.
        return None


def weights_digest(run: str) -> str:
    """Identifies a run folder by its latest weights."""
    path = next(filter(Path.exists, (run_path(run) / name for name in CHECKPOINTS)), None)
    if path is None:
        raise ZooError(f"{run} is not a run folder with a checkpoint")
    if "model" not in (state := read_checkpoint(path) or {}):
        raise ZooError(f"{path} is damaged")
    digest = hashlib.sha256()
    for tensor in state["model"].values():
        digest.update(tensor.reshape(-1).contiguous().view(torch.uint8).numpy())
    return digest.hexdigest()[:16]
