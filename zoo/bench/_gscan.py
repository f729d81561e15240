"""The gSCAN model's update, the reader and the generator."""

import json
import multiprocessing
import os
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from zoo._storage import user_path
from zoo.bench._timing import Figure, megabytes, rates, seconds
from zoo.worlds.gscan._containers import locate, text_chunks
from zoo.worlds.gscan.generator import Generated
from zoo.worlds.gscan.reader import load_dataset
from zoo.worlds.gscan.writer import write_dataset


def update(quick: bool, compiled: bool = False) -> Iterator[Figure]:
    """Whole updates of the main job: the same batches, loss and clipping on both sides.

    The literal model is timed twice: with torch's default Adam, and with the fused one that ours uses.
    """
    import torch

    from zoo.bench._literal import LiteralModel
    from zoo.learning.optimizers import Adam
    from zoo.learning.protocols.assisted import Assisted
    from zoo.learning.samplers import Uniform
    from zoo.learning.supervised import Supervised
    from zoo.worlds.gscan.lexicon import Lexicon

    dataset = Generated(resampling=1, grid_size=4 if quick else 6).generate()
    fast, plain = (Assisted(Lexicon.of(dataset), dataset.rules) for _ in range(2))
    literal = plain.model = LiteralModel(fast.model)  # type: ignore[assignment]
    training_set = plain.training_set(dataset, dataset.split("train"))
    sampler, optimizer = Uniform(training_set.labels), Adam(literal.parameters())

    stock = torch.optim.Adam(literal.parameters())

    def literal_loss() -> torch.Tensor:
        loss = training_set.loss(sampler.draw(256))
        return sum(literal.regularization, loss)

    def with_stock_adam() -> int:
        stock.zero_grad()
        literal_loss().backward()
        torch.nn.utils.clip_grad_norm_(literal.parameters(), 1.0)
        stock.step()
        return 1

    def with_fused_adam() -> int:
        optimizer.step(literal_loss())
        return 1

    def stacked(protocol: Assisted) -> Callable[[], int]:
        learner = Supervised(protocol.model, protocol.training_set(dataset, dataset.split("train")))

        def stretch() -> int:
            learner.train(0, updates := 2 if quick else 50)
            return updates

        return stretch

    works = [stacked(fast), with_stock_adam, with_fused_adam]
    if compiled:
        traced = Assisted(Lexicon.of(dataset), dataset.rules)
        traced.model = torch.compile(traced.model)  # type: ignore[assignment]
        works.append(stacked(traced))
    ours, theirs, fused, *others = rates(*works, budget=0.1 if quick else 5)
    yield Figure("gSCAN update", "updates/s", ours, theirs, "literal Algorithm 1, default Adam", 4)
    yield Figure("gSCAN update", "updates/s", ours, fused, "literal Algorithm 1, fused Adam", 4)
    yield from (Figure("gSCAN update, torch.compile", "updates/s", rate, ours, "eager") for rate in others)


def data(quick: bool, path: str | None) -> Iterator[Figure]:
    """Each part runs in a new process, so that its peak memory is its own."""
    generator = Generated(resampling=1, grid_size=4, colors=["red"], adverbs=[]) if quick else Generated()
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "dataset.txt")
        if path is None:
            write_dataset(generator.generate(), file)
        else:
            with file.open("wb") as plain:  # json.load gets plain text, so the reader does too.
                plain.writelines(text_chunks(locate(user_path(path))))
        first, again, peak = _apart(_read, file, scratch)
        whole, their_peak = _apart(_json_load, file)
        size = f"{file.stat().st_size / 1e9:.2f} GB"
    yield Figure(f"first read of {size}", "s", first, whole, "json.load", 0.7, at_most=True)
    yield Figure("peak memory of that read", "MB", peak, their_peak, "json.load")
    yield Figure("opening it again", "s", again, first, "first read", 0.02, at_most=True)
    yield Figure(
        "generating the full set", "s", seconds(generator.generate), whole, "json.load", 0.2, at_most=True
    )


def _apart(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _read(file: Path, cache: str) -> tuple[float, float, float]:
    os.environ["ZOO_CACHE"] = cache
    return seconds(lambda: load_dataset(file)), seconds(lambda: load_dataset(file)), megabytes(peak=True)


def _json_load(file: Path) -> tuple[float, float]:
    kept = []  # Freeing the result is not part of loading it.
    with file.open(encoding="utf-8") as text:
        return seconds(lambda: kept.append(json.load(text))), megabytes(peak=True)
