"""A sheet of sample episodes, with a row for each split."""

import itertools
import textwrap
from collections.abc import Sequence
from pathlib import Path

from PIL import Image, ImageDraw, PngImagePlugin

from zoo._outputs import MAKER, require_replaceable, starts_with
from zoo._storage import atomic
from zoo.drawing._frames import INK, Sample, font
from zoo.errors import ZooError

_WIDTH, _GAP, _LINE, _HEADING = 256, 12, 16, 26


def require_free_for_sheet(path: Path) -> None:
    if path.suffix.lower() != ".png":
        raise ZooError(f"{path}: the sheet is a PNG, so its name must end in .png")
    require_replaceable(path, starts_with(rb".{0,100}Title\0Splits, by " + MAKER.encode()))


def write_sheet(path: Path, samples: Sequence[Sample]) -> None:
    rows = [_row(split, list(own)) for split, own in itertools.groupby(samples, lambda sample: sample.split)]
    sheet, top = (
        Image.new("RGB", (max(row.width for row in rows), sum(row.height for row in rows)), "white"),
        0,
    )
    for row in rows:
        sheet.paste(row, (0, top))
        top += row.height
    title = PngImagePlugin.PngInfo()
    title.add_text("Title", f"Splits, by {MAKER}")
    with atomic(path) as file:
        sheet.save(file, "PNG", pnginfo=title)


def _row(split: str, samples: Sequence[Sample]) -> Image.Image:
    height = _WIDTH * samples[0].image.shape[0] // samples[0].image.shape[1]
    captions = [textwrap.wrap(sample.text, 38) or ["(no instruction)"] for sample in samples]
    size = (_GAP + len(samples) * (_WIDTH + _GAP), _HEADING + height + _LINE * max(map(len, captions)) + _GAP)
    draw = ImageDraw.Draw(row := Image.new("RGB", size, "white"))
    draw.text((_GAP, 4), split, INK, font(16))
    for number, (sample, lines) in enumerate(zip(samples, captions, strict=True)):
        left = _GAP + number * (_WIDTH + _GAP)
        smooth = Image.Resampling.LANCZOS if sample.image.shape[1] > _WIDTH else Image.Resampling.NEAREST
        row.paste(Image.fromarray(sample.image).resize((_WIDTH, height), smooth), (left, _HEADING))
        draw.multiline_text((left, _HEADING + height + 3), "\n".join(lines), INK, font(12))
    return row
