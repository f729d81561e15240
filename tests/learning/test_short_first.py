"""The curriculum that starts a supervised run on the shortest answers."""

import numpy as np
import pytest
import torch

from registry import ConfigError
from support import config, experiment
from zoo.learning.supervised import Supervised, TrainingSet


def test_only_the_first_updates_keep_to_the_shortest_quarter_even_after_a_resume():
    model, lengths, seen = torch.nn.Linear(1, 1), np.arange(100, 0, -1), []

    def loss(draw):
        seen.append(lengths[draw.rows].max())
        return model.weight.sum()

    torch.manual_seed(0)
    for start in (0, 2):
        Supervised(model, TrainingSet(np.zeros((100, 1), int), loss, lengths), short_first=3).train(
            start, start + 2
        )
    assert seen[:3] == [25] * 3
    assert seen[3] > 90


@pytest.mark.parametrize("recipe", ["gin/gscan_semantic.gin", "gin/gscan_seq2seq_cpu.gin"])
def test_both_baselines_take_it(recipe):
    built = experiment(recipe, "gin/parts/quick_gscan.gin", "learner.supervised.short_first = 1")
    lengths = built.dataset.lengths(built.dataset.split("train"))
    assert lengths[built.learner(2)._draw(0).rows].max() <= np.quantile(lengths, 0.25) < lengths.max()


@pytest.mark.parametrize("recipe", ["gscan_semantic", "gscan_seq2seq_cpu", "gscan_first_scene"])
def test_it_can_keep_to_the_scenes_with_the_fewest_objects(recipe):
    lines = ["learner.supervised.short_first = 1", "learner.supervised.fewest_objects = True"]
    lines += ["learner.supervised.sampler = @sampler.uniform", "learner.supervised.batch_size = 200"]
    built = experiment(f"gin/{recipe}.gin", "gin/parts/quick_gscan.gin", *lines)
    learner, train = built.learner(2), built.dataset.split("train")
    first, later = (train[learner._draw(update).rows] for update in (0, 1))
    assert set(first.object_counts()) == {1} < set(later.object_counts())
    lengths = built.dataset.lengths(train[train.object_counts() == 1])
    assert built.dataset.lengths(first).max() == np.quantile(lengths, 0.25, method="lower")


@pytest.mark.parametrize(("share", "rows"), [(0.25, 10), (1.0, 40)])
def test_one_nearly_empty_scene_is_not_the_whole_curriculum(share, rows):
    objects = np.array([1] + [2] * 39 + [12] * 60)
    training_set = TrainingSet(np.zeros((100, 1), int), None, np.arange(100), objects)
    torch.manual_seed(0)
    settings = {"short_first": 1, "short_share": share, "fewest_objects": True, "batch_size": 1000}
    learner = Supervised(torch.nn.Linear(1, 1), training_set, **settings)
    assert set(learner._draw(0).rows) == set(range(rows))


def test_rows_that_are_not_whole_answers_are_refused():
    with pytest.raises(ConfigError, match="short_first needs"):
        Supervised(torch.nn.Linear(1, 1), TrainingSet(np.zeros((4, 1), int), None), short_first=1)


@pytest.mark.parametrize("recipe", ["gin/gscan.gin", "gin/gscan_unaided.gin"])
def test_protocols_that_teach_single_moves_refuse_it_when_the_config_is_read(recipe):
    with pytest.raises(ConfigError, match=r"(?s)short_first.*needs a training set of whole answers"):
        config(recipe, "learner.supervised.short_first = 10")
