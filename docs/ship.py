"""Makes a finished run of a bundled config a pretrained model: `python docs/ship.py RUN NAME`."""

import shutil
import sys

from zoo._pretrained import FOLDER
from zoo.experiments.folder import RunFolder

if __name__ == "__main__":
    run, shipped = RunFolder(sys.argv[1]), RunFolder(FOLDER / sys.argv[2])
    shutil.rmtree(shipped.path, ignore_errors=True)
    state = run.load_checkpoint()
    shipped.save_checkpoint({name: state[name] for name in ("step", "spec", "model")})
    for file in (run.config, run.results):
        shutil.copy(file, shipped.path)
