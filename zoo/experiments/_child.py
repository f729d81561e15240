"""`zoo run` as a study starts it. It stops when its input closes, so that it cannot outlive a killed study."""

import os
import runpy
import signal
import threading
import time

_SECONDS_TO_CHECKPOINT = 120


def _end_with_input() -> None:
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(_SECONDS_TO_CHECKPOINT)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_end_with_input, daemon=True).start()
    runpy.run_module("zoo.run", run_name="__main__")
