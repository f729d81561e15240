"""Demonstrations as a local Minari data set: a folder that holds `data/metadata.json` and the episodes."""

import hashlib
import itertools
import json
import os
import re
import shutil
import string
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock
import numpy as np
from gymnasium import spaces

from zoo._storage import check_version, user_path
from zoo.errors import Damaged, DataError, ZooError, import_extra
from zoo.worlds.base import MAX_TEXT_BYTES, Demonstration, World

FORMAT = 1
_OURS = "grounded_zoo"  # The metadata's key for what Minari has no field for.
_METADATA = "metadata.json"
_WRITTEN_AT_ONCE = 100


def _data_folder(path: str | os.PathLike[str]) -> Path:
    for folder in (user_path(path) / "data", user_path(path)):
        if (folder / _METADATA).is_file():
            return folder
    raise DataError(f"{path} is not a whole Minari data set: it has no data/{_METADATA}")


def digest(path: str | os.PathLike[str]) -> str:
    """Of the episodes' files."""
    return _digest(_data_folder(path))


def _digest(folder: Path) -> str:
    whole = hashlib.sha256()
    for path in sorted(path for path in folder.rglob("*") if path.suffix in (".hdf5", ".arrow", ".parquet")):
        with path.open("rb") as file:
            whole.update(hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()[:16]


def write(out: Path, world: World, episodes: Iterable[Demonstration], config: Mapping[str, str]) -> None:
    """The folder appears only once it is whole. `config` has the bindings that made it."""
    out, minari = out.absolute(), import_extra("minari", "demos")
    out.parent.mkdir(parents=True, exist_ok=True)
    partial, lock = (
        out.with_name(f".{out.name}.partial"),
        filelock.FileLock(out.with_name(f".{out.name}.lock")),
    )
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise ZooError(f"another process is writing {out}") from None
    try:
        if os.path.lexists(out) and not (out.is_dir() and not any(out.iterdir())):
            raise ZooError(f"{out} exists; move it, or choose another --out")
        shutil.rmtree(partial, ignore_errors=True)  # A killed writer's.
        partial.mkdir()
        storage = _write_episodes(partial / "data", world, episodes)
        name = re.sub(r"[^\w-]", "_", out.name, flags=re.ASCII)
        storage.update_metadata(
            {
                "dataset_id": name if re.search(r".-v\d+$", name) else f"{name}-v0",
                "minari_version": minari.__version__,
                "algorithm_name": "scripted expert",
                _OURS: storage.metadata[_OURS]
                | {"config": dict(config), "digest": _digest(partial / "data")},
            }
        )
        partial.replace(out)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
        lock.release()
        Path(lock.lock_file).unlink(missing_ok=True)


def _write_episodes(folder: Path, world: World, episodes: Iterable[Demonstration]) -> Any:
    from minari.data_collector import EpisodeBuffer
    from minari.dataset.minari_storage import MinariStorage

    sizes, objects, meanings, count = world.spaces, set[str](), set[str](), 0
    letters = set(string.printable).union(*sizes.words)
    observations = spaces.Dict(
        image=spaces.Box(0, 255, (sizes.height, sizes.width, 3), np.uint8),
        mission=spaces.Text(MAX_TEXT_BYTES, min_length=0, charset="".join(sorted(letters))),
    )
    storage = MinariStorage.new(
        folder, observations, spaces.Discrete(len(sizes.actions)), jpeg_encoding=False
    )
    episodes = iter(episodes)
    while batch := list(itertools.islice(episodes, _WRITTEN_AT_ONCE)):
        storage.update_episodes(
            EpisodeBuffer(
                observations={"image": episode.frames, "mission": [episode.text] * len(episode.frames)},
                actions=episode.actions,
                rewards=episode.rewards.tolist(),
                terminations=[False] * (len(episode.actions) - 1) + [True],
                truncations=[False] * len(episode.actions),
                infos={},
            )
            for episode in batch
        )
        objects.update(*(episode.objects for episode in batch))
        meanings.update(episode.meaning for episode in batch if not episode.text)
        count += len(batch)
    described = {
        "actions": sizes.actions,
        "glyphs": world.glyphs,
        "objects": sorted(objects),
        "meanings": sorted(meanings),
    }
    storage.update_metadata({_OURS: {"format": FORMAT, "episodes": count, **described}})
    return storage


def read(path: str, world: World) -> Iterator[Demonstration]:
    """A set's episodes, if they fit the world. The world is told what the set as a whole holds."""
    folder, minari = _data_folder(path), import_extra("minari", "demos")
    try:
        metadata = json.loads((folder / _METADATA).read_bytes())
        if not {"observation_space", "action_space"} <= metadata.keys():  # Or Minari would import its code.
            raise DataError(f"{path} does not state its observation and action spaces")
        if not isinstance(metadata["total_episodes"], int):
            raise ValueError(f"total_episodes in {_METADATA} is not a whole number")
        data, ours = minari.MinariDataset(folder), metadata.get(_OURS)
        if ours is not None:
            check_version(folder / _METADATA, ours, FORMAT)
            if (ours["digest"], ours["episodes"]) != (_digest(folder), len(data)):
                raise ValueError("its episodes have changed since they were written")
        _require_fit(path, data, ours, world)
        if ours is None:
            world.demonstrated(gap="which objects and episodes its demonstrations show")
        else:
            world.demonstrated(objects=ours["objects"], meanings=ours["meanings"])
        for episode in data:
            yield _episode(f"{path}, episode {episode.id}", episode, world)
    except ImportError as error:
        raise DataError(f"{path}: {error}") from None
    except AssertionError:  # Minari's checks of types have no message.
        raise Damaged(f"{path} is damaged: {_METADATA} or an episode has a field of the wrong type") from None
    except (ValueError, KeyError, TypeError, AttributeError, OSError, RecursionError) as error:
        raise Damaged(f"{path} is damaged: {type(error).__name__}: {error}") from None


def _require_fit(path: str, data: Any, ours: Mapping[str, Any] | None, world: World) -> None:
    sizes, observed = world.spaces, getattr(data.observation_space, "spaces", {})
    if not (
        isinstance(observed, dict)
        and "image" in observed
        and isinstance(observed.get("mission"), spaces.Text)
    ):
        raise DataError(f"{path} needs observations with an 'image' and a 'mission' that is text")
    if not len(data):
        raise DataError(f"{path} has no episodes")
    pairs = {
        "frames of": (observed["image"].shape, (sizes.height, sizes.width, 3)),
        "the actions": (data.action_space, spaces.Discrete(len(sizes.actions))),
    }
    if ours is not None:
        pairs["actions called"] = (tuple(ours["actions"]), sizes.actions)
        shared = min(len(ours["glyphs"]), len(world.glyphs))
        pairs["glyphs for"] = (tuple(ours["glyphs"][:shared]), world.glyphs[:shared])
    for name, (theirs, wanted) in pairs.items():
        if theirs != wanted:
            raise DataError(f"{path} has {name} {theirs}, and this world has {wanted}")


def _episode(name: str, episode: Any, world: World) -> Demonstration:
    frames, actions = np.asarray(episode.observations["image"]), np.asarray(episode.actions).ravel()
    texts, rewards = set(episode.observations["mission"]), np.asarray(episode.rewards, np.float32)
    sizes = world.spaces
    if frames.shape != (len(actions) + 1, sizes.height, sizes.width, 3) or not 0 < len(actions) == len(
        rewards
    ):
        raise Damaged(f"{name}: its frames, actions and rewards do not go together")
    if (frames != frames.astype(np.uint8)).any() or not np.isfinite(rewards).all():
        raise DataError(f"{name}: frames must be whole numbers from 0 to 255, and rewards finite")
    if not np.isin(actions, range(len(sizes.actions))).all():
        raise Damaged(f"{name}: it has an action that is not one of the {len(sizes.actions)}")
    if len(texts) > 1:
        raise DataError(f"{name}: its mission changes within the episode")
    try:
        sizes.encode(text := texts.pop())
    except ZooError as error:
        raise DataError(f"{name}: {error}") from None
    return Demonstration(text, frames.astype(np.uint8), actions.astype(np.int64), rewards)
