"""Progress on standard error: a bar on a terminal, and plain lines elsewhere."""

import sys
import time
from typing import Self

from tqdm import tqdm

_SECONDS_BETWEEN_LINES = 10.0


def say(message: str) -> None:
    """Print a line without breaking a bar."""
    tqdm.write(message, file=sys.stderr)


class Progress:
    """Reports how far a piece of work has come. Short work prints nothing."""

    def __init__(self, label: str, total: int | None, unit: str, start: int = 0) -> None:
        self._label, self._total, self._unit = label, total, unit
        self._spoke = time.monotonic()
        self._bar = None
        if sys.stderr.isatty():
            self._bar = tqdm(
                desc=label, total=total, initial=start, unit=f" {unit}", unit_scale=True, delay=0.5
            )

    def update(self, done: int, note: str = "") -> None:
        if self._bar is not None:
            self._bar.set_postfix_str(note, refresh=False)
            self._bar.update(done - self._bar.n)
        elif time.monotonic() - self._spoke >= _SECONDS_BETWEEN_LINES:
            self._spoke = time.monotonic()
            whole = "" if self._total is None else f"/{self._total:,}"
            say(f"{self._label}: {done:,}{whole} {self._unit}  {note}".rstrip())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._bar.close()
