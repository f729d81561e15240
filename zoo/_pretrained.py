"""The trained models that ship with the package. `pretrained:NAME` stands for the folder of one."""

import json
import os
from pathlib import Path

from registry import suggest
from zoo._storage import user_path
from zoo.errors import ZooError

PREFIX = "pretrained:"
FOLDER = Path(__file__).with_name("pretrained")


def pretrained_names() -> list[str]:
    return sorted(path.parent.name for path in FOLDER.glob("*/config.gin"))


def run_path(run: str | os.PathLike[str]) -> Path:
    if not os.fspath(run).startswith(PREFIX):
        return user_path(run)
    name = os.fspath(run).removeprefix(PREFIX)
    if name not in pretrained_names():
        raise ZooError(f"there is no pretrained model {name!r}{suggest(name, pretrained_names())}")
    return FOLDER / name


def summaries() -> dict[str, str]:
    """Each model's recorded scores, in a line."""
    lines = {}
    for name in pretrained_names():
        results = json.loads((FOLDER / name / "results.json").read_bytes())
        scores = ", ".join(
            f"{split} {100 * found['accuracy']:.1f}" for split, found in results["metrics"].items()
        )
        lines[name] = f"gin/{name}.gin, seed {results['seed']}: {scores}"
    return lines
