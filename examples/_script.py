"""The flags that the example scripts share."""

import argparse
import re
from pathlib import Path
from typing import Any

import zoo


class Script:
    """Trains configs into one folder. A finished run is not repeated."""

    def __init__(self, description: str | None) -> None:
        parser = argparse.ArgumentParser(description=description)
        parser.add_argument("--quick", action="store_true", help="seconds, not minutes; learns nothing")
        parser.add_argument("--seed", type=int, default=0)
        parser.add_argument("--out", type=Path, default=Path("runs/examples"))
        self.flags = parser.parse_args()

    def folder(self, name: str) -> Path:
        return self.flags.out / f"{name}-seed-{self.flags.seed}{'-quick' * self.flags.quick}"

    def train(self, name: str, *bindings: str) -> dict[str, dict[str, Any]]:
        """Run `gin/NAME.gin`, and return each split's scores."""
        overlay = [
            f"gin/parts/quick_{'gscan' if name.startswith('gscan') else 'agent'}.gin"
        ] * self.flags.quick
        folder = self.folder("-".join([name, *(re.sub(r"\W+", "_", line) for line in bindings)]))
        return zoo.train(f"gin/{name}.gin", *overlay, bindings=bindings, seed=self.flags.seed, out=folder)[
            "metrics"
        ]

    def compare(self, *names: str, metric: str = "accuracy") -> None:
        """Print each agent's training and test score."""
        for name in names:
            scores = self.train(name)
            print(f"{name:28} train {scores['train'][metric]:.1%}  test {scores['test'][metric]:.1%}")
