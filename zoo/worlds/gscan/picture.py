"""Draws gSCAN's objects and agent."""

import zlib

from PIL import ImageColor, ImageDraw

from zoo.worlds.gscan.rules import OFFSETS

_PAINT = {"red": (215, 40, 40), "green": (40, 160, 70), "blue": (45, 90, 220), "yellow": (235, 195, 30)}


def paint(color: str) -> tuple[int, ...]:
    """A color's own paint if it has one, or else a hue that depends only on its name."""
    if color in _PAINT:
        return _PAINT[color]
    return ImageColor.getrgb(
        color if color in ImageColor.colormap else f"hsl({zlib.crc32(color.encode()) % 360},70%,50%)"
    )


def draw_object(draw: ImageDraw.ImageDraw, x: float, y: float, radius: float, shape: str, color: str) -> None:
    fill, box = paint(color), (x - radius, y - radius, x + radius, y + radius)
    if shape == "square":
        draw.rectangle(box, fill)
    elif shape == "circle":
        draw.ellipse(box, fill)
    elif shape == "cylinder":
        draw.rounded_rectangle((x - radius / 2, y - radius, x + radius / 2, y + radius), radius / 3, fill)
    elif shape == "box":
        draw.rectangle(box, outline=fill, width=max(1, round(radius / 6)))
    else:
        digest = zlib.crc32(shape.encode())
        draw.regular_polygon((x, y, radius), 3 + digest % 4, digest // 4 % 8 * 15 + 45, fill)


def draw_agent(draw: ImageDraw.ImageDraw, x: float, y: float, radius: float, heading: int) -> None:
    down, across = OFFSETS[heading]
    corners = [(1, 0), (-0.7, 0.75), (-0.7, -0.75)]
    points = [
        (x + radius * (a * across - b * down), y + radius * (a * down + b * across)) for a, b in corners
    ]
    draw.polygon(points, (255, 170, 200), (60, 20, 40))
