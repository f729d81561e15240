"""A run's learning curves, as a TensorBoard log and a picture."""

import time
from collections.abc import Mapping
from pathlib import Path

from zoo._storage import atomic

Curves = dict[str, list[list[float]]]  # name -> [step, value] pairs
ACCURACY = "accuracy/"
_RECORDED_POINTS = 25


class CurveLog:
    """Keeps the curves and mirrors them to TensorBoard.

    A resumed run rewrites the log from its checkpoint, so no step appears twice. Writes are
    synchronous, so a full disk surfaces as an error here and not in a thread.
    """

    def __init__(self, folder: Path, curves: Curves) -> None:
        self.curves: Curves = {}
        self._path = folder / "tensorboard" / "events.out.tfevents.0"
        self._path.parent.mkdir(exist_ok=True)
        self._path.write_bytes(b"")
        for name, points in curves.items():
            for step, value in points:
                self.add(int(step), {name: value})

    def add(self, step: int, values: Mapping[str, float]) -> None:
        from tensorboard.compat.proto.event_pb2 import Event
        from tensorboard.summary.writer.record_writer import RecordWriter

        event = Event(wall_time=time.time(), step=step)
        for name, value in values.items():
            self.curves.setdefault(name, []).append([step, float(f"{value:.4g}")])
            event.summary.value.add(tag=name, simple_value=value)
        with self._path.open("ab") as file:
            RecordWriter(file).write(event.SerializeToString())

    def thinned(self) -> Curves:
        """Few enough points to commit. The last is always among them."""
        return {
            name: points[:: -(len(points) // _RECORDED_POINTS or 1)][::-1]
            for name, points in self.curves.items()
        }

    def draw(self, path: Path, unit: str) -> None:
        from matplotlib.figure import Figure

        figure = Figure(figsize=(9, 3.4), layout="constrained")
        losses, scores = figure.subplots(1, 2)
        for name, points in self.curves.items():
            steps, values = zip(*points, strict=True)
            if name.startswith(ACCURACY):
                scores.plot(steps, values, marker="o", markersize=3, label=name.removeprefix(ACCURACY))
            elif any(values):
                losses.plot(steps, values, label=name)
        losses.set_yscale("symlog", linthresh=0.01)
        scores.set(ylabel="accuracy", ylim=(-0.02, 1.02))
        for axes in (losses, scores):
            axes.set_xlabel(unit)
            axes.grid(alpha=0.3)
            if axes.lines:
                axes.legend(fontsize=8)
        with atomic(path) as file:
            figure.savefig(file, format="png", dpi=110)
