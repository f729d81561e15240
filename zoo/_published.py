"""The published figures that a run or a table may quote, by key."""

import functools
import json
from pathlib import Path
from typing import Any

from registry import ConfigError, suggest


@functools.cache
def published() -> dict[str, dict[str, Any]]:
    """Each row has a `label`, a `source`, the `part` that a run must have to be set beside it, and metrics."""
    return json.loads(Path(__file__).with_name("published.json").read_bytes())


def check_quoted(key: str | None, where: str) -> None:
    if key is not None and key not in published():
        raise ConfigError(f"{where}: there are no published figures named {key!r}{suggest(key, published())}")
