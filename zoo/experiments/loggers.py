"""Where a run sends its learning curves as it trains."""

import os
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from registry import Kind, register
from zoo.errors import ZooError, import_extra


class Logger:
    """Built from `(folder, config, step)`: the run's folder, its bindings, and the step that it starts from.

    A resumed run sends again any step after `step` that was logged before it broke off.
    """

    def log(self, step: int, values: Mapping[str, float]) -> None:
        raise NotImplementedError

    def close(self) -> None:
        """The run has ended, or stopped."""


LoggerFactory = Annotated[Callable[[Path, Mapping[str, str], int], Logger], Kind("logger")]


@register("logger", "tensorboard")
class TensorBoard(Logger):
    """Writes event files in the run's `tensorboard` folder.

    Each start has a file of its own, so a TensorBoard that is watching goes on. Writes are synchronous, so
    a full disk surfaces as an error here and not in a thread.
    """

    def __init__(self, folder: Path, config: Mapping[str, str], step: int) -> None:
        from tensorboard.compat.proto.event_pb2 import SessionLog

        (folder := folder / "tensorboard").mkdir(exist_ok=True)
        earlier = [path.suffix[1:] for path in folder.glob("events.out.tfevents.*")]
        number = max((int(suffix) + 1 for suffix in earlier if suffix.isdecimal()), default=0)
        self._path = folder / f"events.out.tfevents.{number:06}"
        self._write(file_version="brain.Event:2")
        # TensorBoard drops the points from this step on, which no checkpoint kept.
        self._write(step=step + 1, session_log=SessionLog(status=SessionLog.START))

    def log(self, step: int, values: Mapping[str, float]) -> None:
        scalars = [{"tag": name, "simple_value": value} for name, value in values.items()]
        self._write(step=step, summary={"value": scalars})

    def _write(self, **fields: Any) -> None:
        from tensorboard.compat.proto.event_pb2 import Event
        from tensorboard.summary.writer.record_writer import RecordWriter

        with self._path.open("ab") as file:
            RecordWriter(file).write(Event(wall_time=time.time(), **fields).SerializeToString())


@register("logger", "wandb")
class WeightsAndBiases(Logger):
    """Logs to Weights & Biases. Needs the extra `wandb`.

    Each start is a run of its own there, in a group that is named after the run's folder.

    Args:
        project: The project to log to.
        entity: The user or team that owns it. None takes the account's default.
        mode: `'offline'` keeps the log in the run's folder, for `wandb sync`. `'online'` sends it at once.
    """

    def __init__(
        self,
        folder: Path,
        config: Mapping[str, str],
        step: int,
        *,
        project: str = "grounded-zoo",
        entity: str | None = None,
        mode: Literal["offline", "online"] = "offline",
    ) -> None:
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")  # Or it reports to a third party.
        wandb = import_extra("wandb", "wandb")
        group = "/".join(folder.resolve().parts[-2:])
        try:
            self._run = wandb.init(
                project=project,
                entity=entity,
                mode=mode,
                dir=str(folder),
                group=group,
                config=dict(config),
                reinit="create_new",  # Leaves a run of the caller's own alone.
            )
        except wandb.Error as error:
            raise ZooError(f"Weights & Biases: {error}") from None

    def log(self, step: int, values: Mapping[str, float]) -> None:
        self._run.log(dict(values), step=step)

    def close(self) -> None:
        self._run.finish()
