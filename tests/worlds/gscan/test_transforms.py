from dataclasses import replace

import numpy as np

from support import examples
from zoo.worlds.gscan.geca import Geca, interchangeable
from zoo.worlds.gscan.simulator import mismatches
from zoo.worlds.gscan.transforms import Subset


def test_a_subset_keeps_the_single_example_and_the_other_splits(small):
    kept = Subset(examples=50)(small, np.random.default_rng(0))
    assert len(kept.splits["train"]) == 50
    assert sum(kept.phrases[phrase].adverb == "cautiously" for phrase in kept.splits["train"].phrase) == 1
    assert kept.splits["test"] is small.splits["test"]


def test_geca_swaps_words_and_attributes_together(small):
    pairs = interchangeable(small, small.splits["train"])
    assert {(a.word, b.word) for a, b in pairs} == {("circle", "square"), ("red", "yellow")}
    grown, before = Geca(amount=0.1)(small, np.random.default_rng(0)), len(small.splits["train"])
    added = replace(grown, splits={"new": grown.splits["train"][before:]})
    assert len(added.splits["new"]) == round(0.1 * before)
    assert len(mismatches(added, "new")) == 0
    targets = set()
    for phrase, _, _, objects, target in examples(added)["new"]:
        shape, color = objects[target][:2]
        assert shape in phrase.command
        assert set(phrase.command) & {"red", "yellow"} <= {color}
        targets.add((color, shape))
    assert ("red", "square") in targets, "no combination beyond those of the training split"
