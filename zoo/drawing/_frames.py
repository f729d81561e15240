"""Type, captions and GIFs, for pictures of episodes."""

import functools
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageSequence

from zoo._outputs import require_replaceable
from zoo._storage import atomic

INK, FAINT, GOOD, BAD = (25, 25, 25), (150, 150, 150), (20, 130, 60), (205, 30, 30)
ATTENTION = (255, 150, 0)
_VIEW_WIDTH, _HEADS_SHOWN = 384, 4
_SLOW, _FAST, _HOLD = 300, 130, 2000  # Milliseconds a frame.


class Clip(NamedTuple):
    name: str
    frames: list[Image.Image]


class Sample(NamedTuple):
    split: str
    text: str
    image: np.ndarray


@functools.cache
def font(size: int) -> ImageFont.FreeTypeFont:
    from matplotlib import get_data_path  # Slow to import, and only a picture needs it.

    return ImageFont.truetype(str(Path(get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")), size)


def write_gif(path: Path, frames: Sequence[Image.Image]) -> None:
    """The last frame is held, so that the outcome can be read."""
    require_replaceable(path, is_our_gif)
    pace = _SLOW if len(frames) <= 30 else _FAST
    with atomic(path) as file:
        durations = [pace] * (len(frames) - 1) + [_HOLD]
        frames[0].save(file, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0)


def is_our_gif(path: Path) -> bool:
    try:
        with Image.open(path) as gif:
            first, *_, last = (frame.info.get("duration") for frame in ImageSequence.Iterator(gif))
    except (OSError, ValueError):
        return False
    return first in (_SLOW, _FAST) and last == _HOLD


def verdict(success: bool, timed_out: bool) -> str:
    return "success" if success else "failed: out of time" if timed_out else "failed"


def episode_frames(
    text: str,
    views: Sequence[np.ndarray],
    actions: Sequence[str],
    ending: str,
    *,
    numbered: bool = True,
    attention: Sequence[np.ndarray] = (),
) -> list[Image.Image]:
    """What an agent saw, enlarged, under its instruction and over the action that it then took.

    `attention` has `[heads, rows, columns]` for each action. The first heads are drawn in a strip under the view.
    """
    height, width, _ = views[0].shape
    scale = max(1, _VIEW_WIDTH // width)
    lines = textwrap.wrap(text, 42) or ["(no instruction)"]
    top, across, frames = 10 + 20 * len(lines), max(_VIEW_WIDTH, width * scale), []
    for step, (view, caption) in enumerate(zip(views, [*actions, ending], strict=True)):
        latest = min(step, len(attention) - 1)  # The last frame is not acted on.
        strip = _heads(views[latest], attention[latest], across) if attention else Image.new("RGB", (0, 0))
        frame = Image.new("RGB", (across, top + height * scale + strip.height + 28), "white")
        frame.paste(
            Image.fromarray(view.repeat(scale, 0).repeat(scale, 1)), ((across - width * scale) // 2, top)
        )
        frame.paste(strip, (0, top + height * scale))
        draw = ImageDraw.Draw(frame)
        draw.multiline_text((8, 5), "\n".join(lines), INK, font(16))
        color = GOOD if caption == "success" else BAD if caption.startswith("failed") else INK
        draw.text((8, frame.height - 23), f"{step}: {caption}" if numbered else caption, color, font(14))
        frames.append(frame)
    return frames


def _heads(view: np.ndarray, attention: np.ndarray, across: int) -> Image.Image:
    """The view once for each head, in grey, with the attention on it in orange."""
    pitch = across // _HEADS_SHOWN
    size = (pitch - 2, (pitch - 2) * view.shape[0] // view.shape[1])
    grey = Image.fromarray(view).convert("L").point(lambda level: level * 0.6).resize(size).convert("RGB")
    strip = Image.new("RGB", (across, size[1] + 19), "white")
    for number, weights in enumerate(attention[:_HEADS_SHOWN]):
        # The root lets attention that is spread over an object's few cells still show.
        mask = Image.fromarray((255 * np.sqrt(weights)).astype(np.uint8)).resize(
            size, Image.Resampling.NEAREST
        )
        strip.paste(Image.composite(Image.new("RGB", size, ATTENTION), grey, mask), (number * pitch + 1, 3))
        ImageDraw.Draw(strip).text(
            (number * pitch + 3, size[1] + 5), f"attention {number + 1}", INK, font(11)
        )
    return strip
