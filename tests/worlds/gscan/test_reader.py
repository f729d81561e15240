import contextlib
import cProfile
import gzip
import json
import lzma
import os
import pstats
import tracemalloc
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import examples
from zoo.errors import DataError
from zoo.worlds.gscan import _cache, _containers, reader
from zoo.worlds.gscan.reader import load_dataset, read_dataset
from zoo.worlds.gscan.simulator import mismatches
from zoo.worlds.gscan.writer import write_dataset


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ZOO_CACHE", str(folder := tmp_path / "cache"))
    return folder


@pytest.mark.parametrize("name", ["dataset.txt", "a b.gz", "é.xz", "d.zip"])
def test_what_is_written_is_read_back(tiny, tmp_path, name):
    write_dataset(tiny, tmp_path / name)
    assert (
        examples(load_dataset(tmp_path / name)) == examples(load_dataset(tmp_path / name)) == examples(tiny)
    )


def test_the_data_is_found_among_other_files(tiny, tiny_file, tmp_path):
    (tmp_path / "dataset_stats.txt").write_text("notes")
    with zipfile.ZipFile(tmp_path / "splits.zip", "w") as archive:
        archive.writestr("__MACOSX/splits/._dataset.txt", "junk")
        archive.writestr("splits/training_input_vocab.txt", "{}")
        archive.write(tiny_file, "splits/dataset.txt")
    assert (
        examples(read_dataset(tmp_path)) == examples(read_dataset(tmp_path / "splits.zip")) == examples(tiny)
    )


def rebuilt(value, leaf=lambda x: x, order=list):
    if isinstance(value, dict):
        return {key: rebuilt(value[key], leaf, order) for key in order(value)}
    return [rebuilt(item, leaf, order) for item in value] if isinstance(value, list) else leaf(value)


SAVED = {
    "bom": lambda d: json.dumps(d).encode("utf-8-sig"),
    "utf-16": lambda d: json.dumps(d).encode("utf-16"),
    "utf-16 with no bom": lambda d: json.dumps(d).encode("utf-16-be"),
    "crlf": lambda d: json.dumps(d, indent="\t").replace("\n", "\r\n").encode() + b"\r\n\r\n",
    "key order": lambda d: json.dumps(rebuilt(d, order=lambda keys: list(keys)[::-1])).encode(),
    "numbers": lambda d: json.dumps(
        rebuilt(d, lambda x: int(x) if str(x).isdigit() and len(str(x)) < 3 else x)
    ).encode(),
    "strings": lambda d: json.dumps(rebuilt(d, lambda x: str(x) if isinstance(x, int) else x)).encode(),
    "brackets in text": lambda d: json.dumps({'a"]}': 'x\\", [{:', **d}).encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_how_a_file_was_saved_changes_nothing(tiny, tiny_file, form, monkeypatch):
    monkeypatch.setattr(_containers, "_CHUNK", 997)
    tiny_file.write_bytes(SAVED[form](json.loads(tiny_file.read_text())))
    assert examples(read_dataset(tiny_file)) == examples(tiny)


@pytest.mark.parametrize(
    ("path", "value", "field"),
    [
        (["situation", "agent_position", "row"], "x", "situation.agent_position.row"),
        (["situation", "agent_position", "row"], "9", "situation.agent_position"),
        (["situation", "agent_direction"], 7, "situation.agent_direction"),
        (
            ["situation", "placed_objects", "1", "object", "size"],
            None,
            "situation.placed_objects.1.object.size",
        ),
        (["situation", "grid_size"], 9, "situation.grid_size"),
        (["target_commands"], "walk,jump", "target_commands"),
        (["command"], "", "command"),
    ],
)
def test_a_fault_names_file_split_example_and_field(tiny_file, cache, path, value, field):
    content = json.loads(tiny_file.read_text())
    holder = content["examples"]["dev"][2]
    for key in path[:-1]:
        holder = holder[key]
    holder[path[-1]] = value
    tiny_file.write_text(json.dumps(content))
    with pytest.raises(DataError) as error:
        load_dataset(tiny_file)
    assert f"{tiny_file}: split 'dev', example 2: {field}" in str(error.value)
    assert [file.suffix for file in cache.iterdir() if file.suffix != ".lock"] == []


@pytest.mark.parametrize("pack", [bytes, gzip.compress, lzma.compress])
def test_a_truncated_file_says_so(tiny_file, pack):
    packed = pack(tiny_file.read_bytes())
    tiny_file.write_bytes(packed[: len(packed) // 2])
    with pytest.raises(
        DataError, match=r"split '\w+', example \d+: .*truncated.* field" if pack is bytes else "truncated"
    ):
        load_dataset(tiny_file)


@pytest.mark.parametrize(
    "content",
    [
        lambda: b'{"examples": ' + b"[" * 10**6,
        lambda: b'{"examples": {"train": [{"command": "' + b"a" * 2**25,
        lambda: b"{" + b'"key": 1, ' * 2**21,
        lambda: gzip.compress(b"{" + b" " * 2**26),
    ],
)
def test_files_past_the_limits_are_refused_in_bounded_memory(tiny_file, content):
    read_dataset(tiny_file)
    tiny_file.write_bytes(content())
    tracemalloc.start()
    try:
        with pytest.raises(DataError, match=r"limit|must map"):
            read_dataset(tiny_file)
        assert tracemalloc.get_traced_memory()[1] < 48 * 2**20
    finally:
        tracemalloc.stop()


def read_or_refuse(path):
    """Any error but a DataError fails the test."""
    with contextlib.suppress(DataError):
        dataset = read_dataset(path)
        parsed = json.loads(path.read_text(errors="replace"))["examples"]
        assert {name: len(rows) for name, rows in parsed.items() if rows} == {
            name: len(split) for name, split in dataset.splits.items() if len(split)
        }
        for name in dataset.splits:
            mismatches(dataset, name)


@settings(max_examples=150)
@given(
    st.lists(
        st.tuples(
            st.floats(0, 1), st.integers(0, 8), st.binary(max_size=3) | st.sampled_from([b'"', b"]", b"},"])
        ),
        max_size=3,
    )
)
def test_fuzzed_bytes_are_read_or_refused(tiny_file, tmp_path, edits):
    content, path = bytearray(tiny_file.read_bytes()), tmp_path / "fuzzed.txt"
    for place, length, new in edits:
        content[int(place * len(content)) : int(place * len(content)) + length] = new
    path.write_bytes(content)
    read_or_refuse(path)


JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 300) | st.floats(allow_nan=False) | st.text(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["row", "manners", "after", "x"]), inner, max_size=2)
    ),
    max_leaves=4,
)


@settings(max_examples=150)
@given(st.data())
def test_fuzzed_values_are_read_or_refused(tiny_file, tmp_path, data):
    content = holder = json.loads(tiny_file.read_text()) | {"rules": {}}
    key = data.draw(st.sampled_from(["examples", *holder]))
    while isinstance(holder[key], dict | list) and holder[key] and data.draw(st.integers(0, 5)):
        holder = holder[key]
        key = data.draw(st.sampled_from(list(holder) if isinstance(holder, dict) else range(len(holder))))
    holder[key] = data.draw(JSON)
    (path := tmp_path / "fuzzed.txt").write_text(json.dumps(content))
    read_or_refuse(path)


@pytest.mark.parametrize("hashed", [True, False])
def test_a_changed_file_is_never_served_stale(tiny_file, monkeypatch, hashed):
    monkeypatch.setattr(reader, "_ALWAYS_HASH_BYTES", 2**30 * hashed)
    status = tiny_file.stat()
    assert "red" in load_dataset(tiny_file).colors
    tiny_file.write_bytes(tiny_file.read_bytes().replace(b'"red"', b'"tan"'))
    os.utime(tiny_file, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert "tan" in load_dataset(tiny_file).colors


@pytest.mark.parametrize(
    "damage", [lambda b: b[:100], lambda b: b"", lambda b: b[:400] + b"\xff" * 9 + b[409:]]
)
def test_a_damaged_cache_is_rebuilt(tiny, tiny_file, cache, capsys, damage):
    load_dataset(tiny_file)
    (stored,) = cache.glob("*.npz")
    stored.write_bytes(damage(stored.read_bytes()))
    assert examples(load_dataset(tiny_file)) == examples(load_dataset(tiny_file)) == examples(tiny)
    assert examples(_cache._load(stored)) == examples(tiny)
    assert not capsys.readouterr().err


def test_a_cold_cache_is_built_once_for_many_readers(tiny):
    builds = []
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda _: _cache.cached("key", lambda: builds.append(1) or tiny), range(4)))
    assert len(builds) == 1
    assert all(examples(dataset) == examples(tiny) for dataset in found)


def test_a_cache_that_cannot_be_written_is_done_without(tiny, tiny_file, cache, capsys):
    cache.write_text("a file in the folder's place")
    assert examples(load_dataset(tiny_file)) == examples(tiny)
    assert not capsys.readouterr().err


def test_ten_times_the_data_is_ten_times_the_work(small, tmp_path):
    """Counted in function calls, which no other load on the machine changes."""
    calls = []
    for count in (300, 3000):
        write_dataset(
            replace(small, splits={"train": small.splits["train"][:count]}), path := tmp_path / "d.txt"
        )
        read_dataset(path)
        with cProfile.Profile() as profile:
            read_dataset(path)
        calls.append(pstats.Stats(profile).total_calls)
    assert 3 * calls[0] < calls[1] <= 10 * calls[0]
