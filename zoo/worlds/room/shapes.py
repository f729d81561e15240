"""Objects composed from primitives, read from JSON files, or from triangles, read from OBJ files."""

import functools
import hashlib
import json
import os
import random
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import msgspec
import numpy as np

from registry import ConfigError, suggest
from zoo._storage import user_path
from zoo.worlds import things
from zoo.worlds.room._obj import read_triangles

MAX_FILE_BYTES = 4 * 2**20
MAX_PARTS = 64
SOLIDS = ("box", "ball", "cylinder", "tube", "wedge", "triangle")
TONES = ("plain", "dark", "light")
_THINNEST_COLLIDER = 0.08  # Half of it, in metres. A thinner object could not stand.

_Place = Annotated[float, msgspec.Meta(ge=-1e4, le=1e4)]
_Length = Annotated[float, msgspec.Meta(ge=1e-3, le=1e4)]


class Primitive(msgspec.Struct, forbid_unknown_fields=True, frozen=True):
    """One primitive. x points right, y away from the viewer and z up. `turn` is in degrees about each."""

    solid: Literal["box", "ball", "cylinder", "tube", "wedge"]
    at: tuple[_Place, _Place, _Place]
    size: tuple[_Length, _Length, _Length]
    turn: tuple[_Place, _Place, _Place] = (0, 0, 0)
    tone: Literal["plain", "dark", "light"] = "plain"
    top: Annotated[float, msgspec.Meta(ge=0, le=1)] = 1  # A cylinder's top over its bottom. 0 is a cone.
    hole: Annotated[float, msgspec.Meta(gt=0, lt=1)] = 0.5  # A tube's inner width over its outer one.


class Design(msgspec.Struct, forbid_unknown_fields=True, frozen=True):
    """Parts in any unit. The whole is scaled so that its longest side is `extent` metres."""

    parts: Annotated[list[Primitive], msgspec.Meta(min_length=1, max_length=MAX_PARTS)]
    extent: Annotated[float, msgspec.Meta(ge=0.2, le=1.0)] = 0.9
    rolls: bool = False  # Collides as a ball, and not as its bounding box.


class Shape(NamedTuple):
    """A design in metres, about the centre of its bounding box. Each solid fills the cube from -1 to 1."""

    solids: np.ndarray  # [parts], index into SOLIDS
    tones: np.ndarray  # [parts], index into TONES
    ratios: np.ndarray  # [parts]: `top` or `hole`
    axes: np.ndarray  # [parts, 3, 3]: from that cube to the object's frame
    centres: np.ndarray  # [parts, 3]
    half: np.ndarray  # [3], of the collider
    rolls: bool = False


def _rotations(turns: Sequence[tuple[float, float, float]]) -> np.ndarray:
    # The furniture, which every command builds, is not turned. Scipy takes half a second to import.
    if not np.any(turns):
        return np.eye(3)
    from scipy.spatial.transform import Rotation

    return Rotation.from_euler("xyz", turns, degrees=True).as_matrix()


def assemble(parts: Sequence[Primitive], extent: float | None = None, rolls: bool = False) -> Shape:
    """With no `extent`, the parts' units are metres."""
    solids = np.array([SOLIDS.index(part.solid) for part in parts])
    axes = _rotations([part.turn for part in parts]) * np.array([part.size for part in parts])[:, None] / 2
    centres = np.array([part.at for part in parts], dtype=float)
    reach = np.select(
        [solids[:, None] == SOLIDS.index("ball"), np.isin(solids, [2, 3])[:, None]],
        [np.linalg.norm(axes, axis=2), np.linalg.norm(axes[..., :2], axis=2) + abs(axes[..., 2])],
        abs(axes).sum(2),
    )
    low, high = (centres - reach).min(0), (centres + reach).max(0)
    scale = extent / (high - low).max() if extent else 1.0
    half = (high - low) * scale / 2
    half[:2] = half[:2].clip(min=_THINNEST_COLLIDER)
    return Shape(
        solids,
        np.array([TONES.index(part.tone) for part in parts]),
        np.array([part.hole if part.solid == "tube" else part.top for part in parts], dtype=float),
        axes * scale,
        (centres - (low + high) / 2) * scale,
        np.full(3, half.max()) if rolls else half,
        rolls,
    )


def from_triangles(triangles: np.ndarray, extent: float = 0.9) -> Shape:
    """Each is a solid: the half of its cube's middle plane in which x + y is at most 0."""
    low, high = triangles.min((0, 1)), triangles.max((0, 1))
    scale = extent / (high - low).max()
    first, second, third = ((triangles - (low + high) / 2) * scale).swapaxes(0, 1)
    normals = np.cross(second - first, third - first)
    thickness = 1e-3 * normals / np.linalg.norm(normals, axis=1, keepdims=True)
    axes = np.stack([(second - first) / 2, (third - first) / 2, thickness], axis=2)
    half, count = ((high - low) * scale / 2).clip(min=_THINNEST_COLLIDER), len(triangles)
    solids = np.full(count, SOLIDS.index("triangle"))
    return Shape(solids, np.zeros(count, int), np.ones(count), axes, (second + third) / 2, half)


def _checked(path: str | os.PathLike[str]) -> Path:
    file = user_path(path)
    if not file.is_file() or file.stat().st_size > MAX_FILE_BYTES:
        raise ConfigError(f"{file}: expected a shapes file of at most {MAX_FILE_BYTES >> 20} MiB")
    return file


def _is_mesh(path: str | os.PathLike[str]) -> bool:
    return Path(path).suffix.lower() == ".obj"


def read_designs(path: str | os.PathLike[str]) -> dict[str, Design]:
    """A JSON object from each name to its design."""
    file = _checked(path)
    try:
        content = msgspec.convert(json.loads(file.read_bytes()), dict[str, object])
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{file}: not a JSON object of shapes: {error}") from None
    designs = {}
    for name, design in content.items():
        try:
            designs[name] = msgspec.convert(design, Design, strict=False)
        except msgspec.ValidationError as error:
            raise ConfigError(f"{file}: shape {name!r}: {error}") from None
    return designs


def _digest(path: str) -> str:
    """Of what a file describes, however it is spelt."""
    if _is_mesh(path):
        return hashlib.sha256(
            Path(path).stem.encode() + (read_triangles(_checked(path)) + 0.0).tobytes()
        ).hexdigest()[:16]
    designs = {name: msgspec.to_builtins(design) for name, design in read_designs(path).items()}
    content = json.loads(json.dumps(designs, sort_keys=True), parse_int=float)
    return hashlib.sha256(repr(content).encode()).hexdigest()[:16]


@functools.cache
def bundled_designs() -> dict[str, Design]:
    """The everyday objects, and a generated figure for each other name of the large negation set."""
    drawn = read_designs(Path(__file__).with_suffix(".json"))
    others = [name for name in things.NEGATED[100] if name not in drawn]
    return drawn | dict(zip(others, _figures(len(others)), strict=True))


def _figures(count: int) -> list[Design]:
    """Three pieces on top of each other. Any two figures differ in two of the three, or more."""
    pieces = [
        [Primitive("box", (0, 0, 0), (8, 4, 3))],
        [Primitive("box", (0, 0, 0), (1.4, 1.4, 3))],
        [Primitive("ball", (0, 0, 0), (4.4, 4.4, 3.4), tone="light")],
        [Primitive("cylinder", (0, 0, 0), (7, 7, 3), top=0.15)],
        [Primitive("cylinder", (0, 0, 0), (7, 7, 3), (180, 0, 0), "dark", top=0.15)],
        [Primitive("box", (x, 0, 0), (1.4, 2, 3)) for x in (-3, 3)]
        + [Primitive("box", (0, 0, 1.2), (7, 2, 0.6))],
        [Primitive("box", (2, 0, 0), (5, 2.4, 3), tone="light")],
        [Primitive("box", (-2, 0, 0), (5, 2.4, 3), tone="dark")],
        [Primitive("ball", (x, 0, 0), (3, 3, 3)) for x in (-3, 0, 3)],
        [Primitive("cylinder", (0, 0, 0), (3.6, 3.6, 3), tone="dark")],
    ]
    codes = [(a, b, (3 * a + b + 1) % len(pieces)) for a in range(len(pieces)) for b in range(len(pieces))]
    return [
        Design(
            [
                msgspec.structs.replace(part, at=(*part.at[:2], part.at[2] + 3 * level))
                for level, piece in enumerate(code)
                for part in pieces[piece]
            ]
        )
        for code in random.Random(0).sample(codes, count)
    ]


def load_shapes(names: Sequence[str], files: Sequence[str | os.PathLike[str]] = ()) -> list[Shape]:
    """The named shapes. Later files add to the bundled ones, or replace them. A mesh has its file's name."""
    known: dict[str, Design | Shape] = dict(bundled_designs())
    for file in files:
        if _is_mesh(file):
            known[Path(file).stem] = from_triangles(read_triangles(_checked(file)))
        else:
            known |= read_designs(file)
    if unknown := [name for name in names if name not in known]:
        raise ConfigError(f"the room has no shape {unknown[0]!r}{suggest(unknown[0], known)}")
    chosen = (known[name] for name in names)
    return [s if isinstance(s, Shape) else assemble(s.parts, s.extent, s.rolls) for s in chosen]
