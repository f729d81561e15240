"""Interchangeable components for research on how language-grounded agents generalise."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import os

    from zoo.experiments.base import Experiment

__version__ = "0.1.0"
__all__ = ["__version__", "load"]


def load(run: str | os.PathLike[str], *, device: str = "cpu") -> Experiment:
    """Open a finished run. The trained network is the result's `model`, in evaluation mode."""
    from zoo.experiments.runner import load_run

    return load_run(run, device=device)
