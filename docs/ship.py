"""Makes a finished run of a bundled config a pretrained model: `python docs/ship.py RUN NAME`."""

import shutil
import sys

from zoo._pretrained import FOLDER
from zoo.experiments.folder import RunFolder

KEPT = ("step", "steps", "spec", "inheritance", "history", "model")

if __name__ == "__main__":
    run, shipped = RunFolder(sys.argv[1]), RunFolder(FOLDER / sys.argv[2])
    state = run.load_checkpoint()
    # The digests of a data set's examples take megabytes, and the config generates them again.
    if "history" in state and len(state["history"]["examples"]):
        del state["history"]
    shutil.rmtree(shipped.path, ignore_errors=True)
    shipped.save_checkpoint({name: state[name] for name in KEPT if name in state})
    for file in (run.config, run.results):
        shutil.copy(file, shipped.path)
