"""The Semantic baseline: its parse, and its batched modules beside a literal version."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from support import experiment
from zoo.errors import DataError
from zoo.learning.protocols import stepwise
from zoo.learning.samplers import Draw
from zoo.models.semantic import Semantic
from zoo.worlds.gscan.dataset import Phrase
from zoo.worlds.gscan.generator import Generated
from zoo.worlds.gscan.parsers import WordClassParser


def test_a_command_is_a_chain_from_its_adverb_down_to_its_noun(small):
    commands = [("walk", "to", "a", "red", "small", "circle", "while spinning"), ("push", "a", "square")]
    assert WordClassParser()(replace(small, phrases=tuple(map(Phrase, commands)))) == [
        (("while spinning", "walk", "red", "small", "circle"), ("small", "big")),
        (("push", "square"), ()),
    ]
    with pytest.raises(DataError, match="one verb and one noun"):
        WordClassParser()(replace(small, phrases=(Phrase(("push", "a", "square", "circle")),)))
    with pytest.raises(DataError, match="needs the header's"):
        WordClassParser()(replace(small, header={}))


def test_made_up_words_parse_as_english_ones_do():
    plain, spelt = (
        Generated(grid_size=4, resampling=1, shapes=["circle"], colors=["red"], made_up_words=b).generate()
        for b in (False, True)
    )
    english = {
        word: meaning for p in spelt.phrases for word, meaning in zip(p.command, p.meaning, strict=True)
    }
    translated = [
        tuple(tuple(map(english.get, part)) for part in parse) for parse in WordClassParser()(spelt)
    ]
    assert translated == WordClassParser()(plain)


def literal(model, chain, antonyms, grid):
    """One command, one word at a time, and torch's own GRU."""
    cells = torch.cat([one(grid.permute(2, 0, 1)) for one in model.convolutions]).relu().flatten(1).T

    def attend(word, child):
        hidden = (cells * child[:, None]) @ model.project.weight[word].T + model.project.bias[word]
        found = (hidden.relu() @ model.energy.weight[word, 0] + model.energy.bias[word]).softmax(0)
        return (found - found.min()) / (found.max() - found.min() + 1e-5) if word in antonyms else found

    attention, overlap = torch.ones(len(cells)), torch.tensor(0.0)
    for word in filter(None, chain):
        child, attention, root = attention, attend(word, attention), word
        if word == antonyms[0]:
            overlap = (attention * attend(antonyms[1], child)).mean()
    gru = torch.nn.GRU(cells.shape[1], model.size, 2)
    for layer in range(2):
        for name, part in (("ih", model.from_input[layer]), ("hh", model.from_state[layer])):
            getattr(gru, f"weight_{name}_l{layer}").data = part.weight[root].data
            getattr(gru, f"bias_{name}_l{layer}").data = part.bias[root].data
    outputs = gru((attention @ cells).expand(3, -1))[0]
    return outputs @ model.output.weight[root].T + model.output.bias[root], overlap


def test_a_batch_of_different_commands_is_each_command_alone():
    model, grids = Semantic(9, 4).eval(), (torch.rand(4, 4, 4, 9) < 0.2).float()
    model.project.weight.data *= 30
    chains = [[1, 2, 4, 5], [6, 7, 0, 0], [6, 7, 0, 0], [1, 8, 3, 7]]
    antonyms = [[2, 3], [0, 0], [0, 0], [3, 2]]
    read, _, overlaps = model.look(torch.tensor(chains), torch.tensor(antonyms), grids)
    logits, _ = model(torch.tensor([5, 7, 7, 7]), read[:, None].expand(-1, 3, -1))
    for row, example in enumerate(zip(chains, antonyms, grids, strict=True)):
        torch.testing.assert_close(
            (logits[row], overlaps[row]), literal(model, *example), atol=1e-4, rtol=1e-3
        )


def test_it_learns_a_few_examples_in_closed_loop():
    lines = ["gin/parts/subset.gin", "transform.subset.examples = 1", "learner.supervised.batch_size = 8"]
    lines += ["data.generated.adverbs = []", "optimizer.adam.learning_rate = 0.01"]
    lines += ["learner.supervised.short_first = 0"]
    built = experiment("gin/gscan_semantic.gin", "gin/parts/quick_gscan.gin", *lines)
    built.learner(200).train(0, 200)
    assert built.monitor()["train"] > 0.7


@pytest.mark.parametrize(("cells", "charge"), [(16, 0.0), (4, math.log(4)), (1, math.log(16))])
def test_the_nouns_map_is_charged_for_its_sharpness_as_a_share_of_the_error(cells, charge, monkeypatch):
    losses = []
    for weight in (0.0, 0.5):
        built = experiment(
            "gin/gscan_semantic.gin",
            "gin/parts/quick_gscan.gin",
            f"protocol.stepwise.entropy_weight = {weight}",
        )

        def look(chain, *unused):
            maps = torch.zeros(len(chain), 2, 16)
            maps[:, 0, :cells] = 1 / cells
            return torch.zeros(len(chain), 150), maps, torch.zeros(len(chain))

        monkeypatch.setattr(built.model, "look", look)
        for parameter in built.model.output.parameters():
            torch.nn.init.zeros_(parameter)
        training_set = built.protocol.training_set(built.dataset, built.dataset.split("train"))
        losses.append(training_set.loss(Draw(np.arange(3), None)).item())
    assert losses[1] - losses[0] == pytest.approx(0.5 * losses[0] * charge, abs=1e-5)


def test_playing_reads_each_scene_once_and_answers_as_if_it_read_every_one(monkeypatch):
    built = experiment(
        "gin/gscan_semantic.gin", "gin/parts/quick_gscan.gin", "protocol.stepwise.max_tokens = 20"
    )
    built.learner(30).train(0, 30)
    examples, look, counts = built.dataset.split("train")[::97][:64], built.model.look, []
    monkeypatch.setattr(built.model, "look", lambda *given: counts.append(len(given[0])) or look(*given))
    answers, remembering = built.predict(examples), sum(counts)
    monkeypatch.setattr(stepwise, "_scenes", lambda world, episodes: [object() for _ in episodes])
    counts.clear()
    assert built.predict(examples) == answers
    assert len(set(map(tuple, answers))) > 1
    assert remembering < sum(counts) - len(examples)
