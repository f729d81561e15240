import json

import numpy as np
import pytest
from scipy import stats

from support import examples, shared
from zoo.errors import ConfigError
from zoo.worlds.gscan.dataset import COLOR, COLUMN, ROW, SHAPE, SIZE
from zoo.worlds.gscan.generator import Generated
from zoo.worlds.gscan.reader import load_dataset
from zoo.worlds.gscan.writer import Formatter

SMALL = {"grid_size": 4, "resampling": 1, "colors": ["red"], "sizes": []}


@pytest.fixture(scope="module")
def full():
    return Generated(seed=7).generate()


def test_split_sizes_are_the_benchmarks(full):
    sizes = {name: len(split) for name, split in full.splits.items()}
    assert 19_000 < sizes.pop("test") < 19_800
    assert list(sizes.values()) == [
        367_933,
        3_716,
        18_718,
        37_436,
        88_642,
        16_808,
        11_460,
        112_880,
        38_582,
        0,
    ]
    assert len(full.phrases) == 675
    means = [full.lengths(split).mean() for split in full.splits.values() if len(split)]
    assert means == pytest.approx([13.3, 13.4, 12.5, 12.9, 13.1, 17.0, 12.3, 15.6, 32.4, 42.1], rel=0.05)


def test_nothing_held_out_is_in_training(full):
    train, target = full.splits["train"], full.splits["train"].targets()
    square, circle = (target[:, SHAPE] == full.shapes.index(name) for name in ("square", "circle"))

    def says(word):
        return np.array([word in phrase.command for phrase in full.phrases])[train.phrase]

    assert says("cautiously").sum() == 1
    assert not (square & says("yellow")).any()
    assert not (square & (target[:, COLOR] == full.colors.index("red"))).any()
    assert not ((target[:, ROW] > train.agent[:, 0]) & (target[:, COLUMN] < train.agent[:, 1])).any()
    assert not (circle & (target[:, SIZE] == 2) & says("small")).any()
    assert not (square & (target[:, SIZE] == 3) & says("push")).any()
    assert not (says("pull") & says("while spinning")).any()


def test_each_command_means_its_target_and_no_other_object(full):
    for phrase, _, agent, objects, target in examples(
        type(full)(**vars(full) | {"splits": {"s": full.splits["train"][::150]}})
    )["s"]:
        colors = set(phrase.command) & set(full.colors) or full.colors
        named = [item for item in objects if item[0] in phrase.command and item[1] in colors]
        if {"big", "small"} & set(phrase.command):
            assert len(named) > 1
            extreme = (max if "big" in phrase.command else min)(item[2] for item in named)
            named = [item for item in named if item[2] == extreme]
        assert named == [objects[target]]
        assert len({tuple(agent[:2]), *(item[3:] for item in objects)}) == len(objects) + 1


def test_distributions_match_the_benchmarks_generator(full):
    theirs = load_dataset(shared("compositional_sample.txt.xz"))
    for feature in (
        lambda s: (s.objects[..., SIZE] > 0).sum(1),
        lambda s: s.targets()[:, SIZE],
        lambda s: s.agent[:, 0],
        lambda s: abs(s.targets()[:, ROW:].astype(int) - s.agent[:, :2]).sum(1),
        lambda s: s.objects[..., SIZE].sum(1),
    ):
        assert stats.ks_2samp(feature(full.splits["train"]), feature(theirs.splits["train"])).pvalue > 0.001


def test_the_header_and_every_field_are_the_benchmarks(full):
    path = shared("compositional_tiny.txt")
    raw, theirs = json.loads(path.read_text()), load_dataset(path)
    assert full.header == theirs.header
    assert set(theirs.phrases) <= set(full.phrases)
    for row, expected in enumerate(raw["examples"]["train"]):
        written = Formatter(theirs).example(theirs.splits["train"], row)
        for example in (written, expected):
            first, *others = example["situation"]["placed_objects"].values()
            example["situation"]["placed_objects"] = [first, *sorted(others, key=json.dumps)]
        assert written == expected


def test_a_seed_fixes_the_data_and_its_single_example():
    first, again, other = (examples(Generated(seed=seed, **SMALL).load())["train"] for seed in (1, 1, 2))
    assert first == again
    assert [e for e in first if e[0].adverb == "cautiously"] != [
        e for e in other if e[0].adverb == "cautiously"
    ]


def test_k_and_the_length_task():
    assert (
        sum(e[0].adverb == "cautiously" for e in examples(Generated(k=5, **SMALL).generate())["train"]) == 5
    )
    data = Generated(max_train_length=6, adverbs=[], **SMALL).generate()
    assert data.lengths(data.splits["train"]).max() == 6
    assert data.lengths(data.splits["target_lengths"]).min() == 7


def test_made_up_words_change_only_the_spelling():
    plain, made_up = (Generated(made_up_words=flag, **SMALL).generate() for flag in (False, True))
    assert [e[1:] for e in examples(plain)["dev"]] == [e[1:] for e in examples(made_up)["dev"]]
    english = {word for phrase in plain.phrases for word in phrase.command}
    assert english & {word for phrase in made_up.phrases for word in phrase.command} == {"a", "to"}


@pytest.mark.parametrize(
    "settings", [{"grid_size": 200}, {"colors": []}, {"colors": ["red", "red"]}, SMALL | {"k": 10**6}]
)
def test_impossible_settings_are_refused(settings):
    with pytest.raises(ConfigError, match=r"data\.generated"):
        Generated(**settings).generate()
