"""Synchronous data parallelism on one machine: forked copies of a learner, each with its share of the episodes.

Each copy steps and draws its own worlds, acts, and works out its gradient. The first process averages the
gradients and updates the weights, which are in shared memory, while the others wait. So there is no policy lag.
Threads would not do: pybullet holds the interpreter's lock, and most of an agent's operations are small.
"""

import atexit
import contextlib
import multiprocessing
import signal
import statistics
import sys
import time
import traceback
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection
from typing import Any

import torch
from torch import Tensor, nn

from zoo.errors import ZooError

_LEAST_SHARE = 8  # With fewer episodes, a copy's fixed costs outweigh what it saves.
_Train = Callable[[int, int], dict[str, float]]


def replica_count(threads: int, envs: int, device: torch.device) -> int:
    """As many equal shares as there are threads for. Only Linux forks safely, and only a CPU's tensors."""
    if sys.platform != "linux" or device.type != "cpu" or multiprocessing.current_process().daemon:
        return 1
    return max(
        count for count in range(1, max(1, min(threads, envs // _LEAST_SHARE)) + 1) if envs % count == 0
    )


class Replicas:
    """Runs `train` in `count` processes, counting this one. Each update must go through `algorithm._optimize`."""

    def __init__(self, count: int, train: _Train, algorithm: Any, parameters: Sequence[nn.Parameter]) -> None:
        self._count, self._train, self._algorithm, self._parameters = count, train, algorithm, parameters
        self._optimize = algorithm._optimize
        self._pipes: list[Connection] = []
        self._processes: list[Any] = []
        self.cpu_seconds = 0.0  # Of the other processes.

    def train(self, start: int, stop: int) -> dict[str, float]:
        if not self._processes:  # Not before, so that the copies get what a checkpoint has restored.
            self._fork()
        try:
            self._send((start, stop))
            found = [self._train(start, stop)]
            reports = self._receive()
        except BaseException:
            self.close()
            raise
        found += [values for values, _ in reports]
        self.cpu_seconds += sum(seconds for _, seconds in reports)
        names = dict.fromkeys(name for values in found for name in values)
        return {name: statistics.fmean(values[name] for values in found if name in values) for name in names}

    def close(self) -> None:
        if self._processes:
            torch.set_num_threads(self._threads)
            atexit.unregister(self.close)
        for process, pipe in zip(self._processes, self._pipes, strict=True):
            process.kill()
            process.join()
            pipe.close()
        self._processes, self._pipes = [], []

    def _fork(self) -> None:
        self._threads = torch.get_num_threads()
        torch.set_num_threads(1)
        for parameter in self._parameters:
            parameter.share_memory_()
        self._sizes = [parameter.numel() for parameter in self._parameters]
        self._gradients = torch.zeros(self._count, sum(self._sizes)).share_memory_()
        self._algorithm._optimize, context = self._apply_mean, multiprocessing.get_context("fork")
        for rank, seed in enumerate(torch.randint(2**62, (self._count - 1,)).tolist(), 1):
            ours, theirs = context.Pipe()
            self._pipes.append(ours)
            self._processes.append(
                context.Process(target=self._serve, args=(rank, seed, theirs), daemon=True)
            )
            self._processes[-1].start()
            theirs.close()
        atexit.register(self.close)  # Multiprocessing would wait for ever on a copy that ignores SIGTERM.

    def _share_gradient(self, rank: int, loss: Tensor) -> list[bool]:
        """Returns which parameters the loss reaches."""
        gradients = torch.autograd.grad(loss, self._parameters, allow_unused=True)
        for shared, gradient in zip(self._gradients[rank].split(self._sizes), gradients, strict=True):
            if gradient is None:
                shared.zero_()
            else:
                shared.view(gradient.shape).copy_(gradient)
        return [gradient is not None for gradient in gradients]

    def _apply_mean(self, loss: Tensor) -> None:
        """An optimizer takes a loss, so it is given one whose gradient is the mean."""
        reached = map(any, zip(self._share_gradient(0, loss), *self._receive(), strict=True))
        means = zip(self._parameters, self._gradients.mean(0).split(self._sizes), reached, strict=True)
        self._optimize(sum((p.flatten() @ mean for p, mean, used in means if used), 0 * loss.detach()))
        self._send(None)

    def _send(self, message: Any) -> None:
        for pipe in self._pipes:
            with contextlib.suppress(ConnectionError):  # The next `_receive` says why.
                pipe.send(message)

    def _receive(self) -> list[Any]:
        try:
            messages = [pipe.recv() for pipe in self._pipes]
        except (EOFError, ConnectionError):
            raise ZooError("one of the run's processes has died; the same command resumes") from None
        for message in messages:
            if isinstance(message, Exception):
                raise message
        return messages

    def _serve(self, rank: int, seed: int, pipe: Connection) -> None:
        """A copy's life. It leaves signals to the first process, and ends when that one does."""

        def apply(loss: Tensor) -> None:
            pipe.send(self._share_gradient(rank, loss))
            pipe.recv()

        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)
        for inherited in self._pipes:
            inherited.close()
        torch.manual_seed(seed)
        self._algorithm._optimize = apply
        try:
            while True:
                started = time.process_time()
                pipe.send((self._train(*pipe.recv()), time.process_time() - started))
        except (EOFError, ConnectionError):
            return
        except Exception as error:
            error.add_note(f"In process {rank} of the run:\n{traceback.format_exc()}")
            pipe.send(error)
