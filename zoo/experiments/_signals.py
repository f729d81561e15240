"""Lets a run finish its update, and save it, before a signal ends it."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from typing import Any, NoReturn


class Terminated(SystemExit):
    """SIGTERM has ended a run or a study, in good order."""

    def __init__(self) -> None:
        super().__init__(128 + signal.SIGTERM)


@contextlib.contextmanager
def handling(handler: Any, *numbers: signal.Signals) -> Iterator[None]:
    """Only the main thread can catch signals. One that the caller ignores stays ignored."""
    before = {}
    for number in numbers if threading.current_thread() is threading.main_thread() else ():
        if signal.getsignal(number) is not signal.SIG_IGN:
            before[number] = signal.signal(number, handler)
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier or signal.SIG_DFL)


@contextlib.contextmanager
def deferred() -> Iterator[list[int]]:
    """Collect SIGTERM and Ctrl-C in a list, for the caller to pass to `stop`. A second Ctrl-C does not wait."""
    received: list[int] = []

    def note(number: int, frame: Any) -> None:
        if number == signal.SIGINT and number in received:
            stop(number)
        received.append(number)

    with handling(note, signal.SIGINT, signal.SIGTERM):
        yield received
    if received:
        stop(received[0])


def stop(number: int, frame: Any = None) -> NoReturn:
    raise KeyboardInterrupt if number == signal.SIGINT else Terminated
