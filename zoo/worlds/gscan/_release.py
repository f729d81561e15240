"""ReaSCAN's release, which has a folder for each split, as one data set."""

import contextlib
import re
import zipfile
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from zoo.errors import DataError
from zoo.worlds.gscan._containers import split_member
from zoo.worlds.gscan.dataset import _REASCAN_LABELS, COLOR, SHAPE, SIZE, Dataset, Split

FOLDER, FILE = "ReaSCAN-compositional", "data-compositional-splits.txt"
_MEMBER = re.compile(rf"(.*/|){FOLDER}(?:-([abc]\d))?/{FILE}(?:\.gz|\.xz)?", re.IGNORECASE)
_HELD_OUT_FOLDER = re.compile(rf"{FOLDER}-([abc]\d?)(?=/.)", re.IGNORECASE)


def release_files(path: Path) -> dict[str, Path]:
    """Each held-out split's file, and under `''` that of training. Empty unless `path` holds several of them."""
    names = []
    if path.is_dir():
        names = [file.relative_to(path).as_posix() for depth in ("*/*", "*/*/*") for file in path.glob(depth)]
    else:
        archive, inside = split_member(path)
        with contextlib.suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(archive) as opened:
            prefix = f"{inside}/" if inside else ""
            names = [name.removeprefix(prefix) for name in opened.namelist() if name.startswith(prefix)]
    matches = [
        found for name in sorted(names) if (found := _MEMBER.fullmatch(name)) and "__MACOSX" not in name
    ]
    if len(releases := sorted({found[1] for found in matches})) > 1:
        raise DataError(f"{path} holds several releases of ReaSCAN; name one, as in {path / releases[-1]}")
    files = {(found[2] or "").lower(): path / found[0] for found in matches}
    files = {name: files[name] for name in ("", *_REASCAN_LABELS) if name in files}
    folders = {found for name in names if "__MACOSX" not in name for found in _HELD_OUT_FOLDER.findall(name)}
    if "" in files and (unread := sorted(name for name in folders if name.lower() not in files)):
        raise DataError(
            f"{path}: {FOLDER}-{unread[0]} is not laid out as in ReaSCAN 1.1, whose folders end in -a1 to -c2 and "
            f"each hold {FILE}; rename it, or name one folder or file"
        )
    return files if len(files) > 1 else {}


def merge(parts: Mapping[str, Dataset], origin: str) -> Dataset:
    """The splits of the part named `''`, and the `test` of each other part under that part's name."""
    first = next(iter(parts.values()))
    shapes = tuple(sorted({shape for part in parts.values() for shape in part.shapes}))
    colors = tuple(sorted({color for part in parts.values() for color in part.colors}))
    phrases = {phrase: None for part in parts.values() for phrase in part.phrases}
    sequences = {tokens: None for part in parts.values() for tokens in part.sequences}
    splits = {}
    for name, part in parts.items():
        if (part.grid_size, part.rules) != (first.grid_size, first.rules):
            raise DataError(f"{part.origin}: its grid or its rules differ from those of {first.origin}")
        phrase, sequence = _renumbering(part.phrases, phrases), _renumbering(part.sequences, sequences)
        for own, split in ({name: part.split("test")} if name else part.splits).items():
            objects = split.objects.copy()
            for column, ids in (
                (SHAPE, _renumbering(part.shapes, shapes)),
                (COLOR, _renumbering(part.colors, colors)),
            ):
                objects[..., column] = ids[objects[..., column]] * (objects[..., SIZE] > 0)
            splits[own] = Split(
                phrase[split.phrase], sequence[split.sequence], split.agent, objects, split.target
            )
    tables = {"shapes": shapes, "colors": colors, "phrases": tuple(phrases), "sequences": tuple(sequences)}
    return replace(first, splits=splits, origin=origin, **tables)  # type: ignore[arg-type]


def _renumbering(old: Sequence[Hashable], new: Iterable[Hashable]) -> np.ndarray:
    position = {item: index for index, item in enumerate(new)}
    return np.array([position[item] for item in old], dtype=np.int32)
