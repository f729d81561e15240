"""gSCAN as a world for the situated agent, one token at a time."""

import itertools
from typing import Annotated

import numpy as np
from PIL import Image, ImageDraw

from registry import Range, register
from zoo.worlds.base import Endings, Outcome, Spaces, World, vocabulary_of
from zoo.worlds.gscan._audit import digests
from zoo.worlds.gscan.dataset import COLOR, SHAPE, SIZE, DataFactory, pad
from zoo.worlds.gscan.generator import Generated
from zoo.worlds.gscan.lexicon import Lexicon
from zoo.worlds.gscan.picture import draw_agent, draw_object
from zoo.worlds.gscan.rules import NORTH, TOKENS
from zoo.worlds.gscan.simulator import Simulator

STOP = len(TOKENS)
_FLOOR, _OUTSIDE, _FIRST_OBJECT = range(3)


@register("world", "gscan")
class GscanWorld(World):
    """gSCAN in the agent's frame. The actions are the six tokens and `stop`, and an exact match earns 1.

    An episode ends at `stop`, or at the first wrong token.

    Args:
        data: Where the examples come from.
        test_split: The split of the data that `test` means.
        tile: A cell's side in pixels.
    """

    has_expert = True

    def __init__(
        self,
        count: int = 1,
        split: str = "train",
        *,
        data: DataFactory = Generated,
        test_split: str = "test",
        tile: Annotated[int, Range(9, 64)] = 9,
    ) -> None:
        super().__init__(count, split)
        self.dataset = dataset = data(0).load()
        self._examples = dataset.split(test_split if split == "test" else split)
        self._texts = [" ".join(phrase.command) for phrase in dataset.phrases]
        self._kinds = (len(dataset.shapes), len(dataset.colors), Lexicon.of(dataset).sizes)
        self._window = 2 * dataset.grid_size - 1
        side = self._window * tile
        self.spaces = Spaces(side, side, *vocabulary_of(self._texts), (*TOKENS, "stop"), self._atlas(tile))
        self._encoded = np.array([self.spaces.encode(text) for text in self._texts])
        self._answers = pad(((*tokens, STOP) for tokens in dataset.sequences), STOP)
        self._chosen, self._time = np.zeros((2, count), dtype=np.int64)
        self._simulator, self._endings = Simulator(dataset, self._examples[self._chosen]), Endings(count)

    def _atlas(self, tile: int) -> np.ndarray:
        """The floor, the outside and each object, then the same again under the agent."""
        tiles = [Image.new("RGB", (8 * tile,) * 2, (grey,) * 3) for grey in (0, 70)]
        for shape, color, size in itertools.product(
            self.dataset.shapes, self.dataset.colors, range(self._kinds[2])
        ):
            tiles.append(tiles[_FLOOR].copy())
            radius = 4 * tile * (0.2 + 0.8 * (size + 1) / self._kinds[2])
            draw_object(ImageDraw.Draw(tiles[-1]), 4 * tile, 4 * tile, radius, shape, color)
        for ground in list(tiles):
            tiles.append(ground.copy())
            draw_agent(ImageDraw.Draw(tiles[-1]), 4 * tile, 4 * tile, 1.2 * tile, NORTH)
        return np.array([np.asarray(image.reduce(8)) for image in tiles])

    def reset(self, rows: np.ndarray) -> None:
        self._chosen[rows], self._time[rows] = [self.rng.randrange(len(self._examples)) for _ in rows], 0
        self._endings.clear(rows)
        examples = self._examples[self._chosen[rows]]
        self._simulator.restart(rows, Simulator(self.dataset, examples))
        for row, phrase in zip(rows, examples.phrase, strict=True):
            self.texts[row] = self._texts[phrase]

    def _expected(self, rows: np.ndarray) -> np.ndarray:
        time = self._time[rows].clip(max=self._answers.shape[1] - 1)
        return self._answers[self._examples.sequence[self._chosen[rows]], time]

    def step(self, rows: np.ndarray, actions: np.ndarray) -> Outcome:
        right, stopped = actions == self._expected(rows), actions == STOP
        self._simulator.step(rows, actions)
        self._time[rows] += 1
        won = right & stopped
        return self._endings.hold(
            rows, Outcome(won.astype(np.float32), stopped | ~right, np.zeros_like(won), won)
        )

    def replayed(self) -> float:
        trained = digests(self.dataset, self.dataset.split("train"))
        return float(np.isin(digests(self.dataset, self._examples), trained).mean())

    def training_texts(self) -> list[str]:
        return [self._texts[phrase] for phrase in np.unique(self.dataset.split("train").phrase)]

    def symbols(self, rows: np.ndarray) -> np.ndarray:
        """`[rows, window, window, 3]`: shape, color and size, counted from 1. The outside is -1 and up is ahead."""
        positions, walls = self._simulator.view(rows)
        centre, objects = self._window // 2, self._examples.objects[self._chosen[rows]].astype(np.int16)
        offsets, (ahead, right, behind, left) = np.arange(self._window) - centre, walls.T[..., None]
        inside = ((offsets >= -ahead) & (offsets <= behind))[:, :, None] & (
            (offsets >= -left) & (offsets <= right)
        )[:, None]
        grid = (inside.astype(np.int16) - 1)[..., None].repeat(3, axis=-1)
        row, slot = np.nonzero(objects[..., SIZE])
        forward, across = positions[row, slot].astype(np.int64).T
        grid[row, centre - forward, centre + across] = objects[row, slot][:, [SHAPE, COLOR, SIZE]] + (1, 1, 0)
        return grid

    def describe(self, row: int) -> str:
        grid, lines = self.symbols(np.array([row]))[0], []
        inside = np.argwhere(grid[..., 0] >= 0) - self._window // 2
        (ahead, left), (behind, right) = -inside.min(0), inside.max(0)
        for y, x in np.argwhere(grid[..., 2] > 0).tolist():
            shape, color, size = grid[y, x].tolist()
            name = f"{self.dataset.colors[color - 1]} {self.dataset.shapes[shape - 1]} of size {size}"
            lines.append(f"{name}: {self._window // 2 - y} ahead, {x - self._window // 2} right")
        return "\n".join(
            [f"Cells to the wall: {ahead} ahead, {right} right, {behind} behind, {left} left", *lines]
        )

    def tiles(self, rows: np.ndarray) -> np.ndarray:
        shape, color, size = np.moveaxis(self.symbols(rows), -1, 0)
        thing = _FIRST_OBJECT + np.ravel_multi_index(
            (shape - 1, color - 1, size - 1), self._kinds, mode="clip"
        )
        tiles = np.select([size > 0, size < 0], [thing, _OUTSIDE], _FLOOR)
        tiles[:, self._window // 2, self._window // 2] += _FIRST_OBJECT + np.prod(self._kinds)
        return tiles

    def instructions(self, rows: np.ndarray) -> np.ndarray:
        return self._encoded[self._examples.phrase[self._chosen[rows]]]

    def advice(self, rows: np.ndarray) -> np.ndarray:
        return self._expected(rows)[:, None] == np.arange(STOP + 1)
