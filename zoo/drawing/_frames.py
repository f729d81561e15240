"""Type, captions and GIFs, for pictures of episodes."""

import functools
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from zoo._storage import atomic

INK, FAINT, GOOD, BAD = (25, 25, 25), (150, 150, 150), (20, 130, 60), (205, 30, 30)
_VIEW_WIDTH = 384


class Clip(NamedTuple):
    name: str
    frames: list[Image.Image]


@functools.cache
def font(size: int) -> ImageFont.FreeTypeFont:
    from matplotlib import get_data_path  # Slow to import, and only a picture needs it.

    return ImageFont.truetype(str(Path(get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")), size)


def write_gif(path: Path, frames: Sequence[Image.Image]) -> None:
    """The last frame is held, so that the outcome can be read."""
    pace = 300 if len(frames) <= 30 else 130
    with atomic(path) as file:
        durations = [pace] * (len(frames) - 1) + [2000]
        frames[0].save(file, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0)


def verdict(success: bool, timed_out: bool) -> str:
    return "success" if success else "failed: out of time" if timed_out else "failed"


def episode_frames(
    text: str, views: Sequence[np.ndarray], actions: Sequence[str], ending: str, *, numbered: bool = True
) -> list[Image.Image]:
    """What an agent saw, enlarged, under its instruction and over the action that it then took."""
    height, width, _ = views[0].shape
    scale = max(1, _VIEW_WIDTH // width)
    lines = textwrap.wrap(text, 42) or ["(no instruction)"]
    top, frames = 10 + 20 * len(lines), []
    for step, (view, caption) in enumerate(zip(views, [*actions, ending], strict=True)):
        frame = Image.new("RGB", (max(_VIEW_WIDTH, width * scale), top + height * scale + 28), "white")
        frame.paste(
            Image.fromarray(view.repeat(scale, 0).repeat(scale, 1)), ((frame.width - width * scale) // 2, top)
        )
        draw = ImageDraw.Draw(frame)
        draw.multiline_text((8, 5), "\n".join(lines), INK, font(16))
        color = GOOD if caption == "success" else BAD if caption.startswith("failed") else INK
        draw.text((8, frame.height - 23), f"{step}: " * numbered + caption, color, font(14))
        frames.append(frame)
    return frames
