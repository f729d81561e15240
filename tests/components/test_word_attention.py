"""The per-word encoder, and the fusion that attends to its words."""

import copy

import pytest
import torch

from zoo.components.shared_rows import SharedRows
from zoo.components.vision import SymbolVision
from zoo.components.word_attention import PerWordLSTM, WordAttention
from zoo.errors import ConfigError

WORDS = torch.tensor([[1, 2, 3, 0, 0], [1, 2, 4, 0, 0], [5, 4, 3, 2, 1]])


def parts(length=6, **settings):
    torch.manual_seed(0)
    language = PerWordLSTM(6, size=4, length=length)
    return language, WordAttention((3, 4, 8), language.size, **settings)


def test_a_word_knows_those_after_it():
    first_words = parts()[0](WORDS)[:, :12]
    assert not torch.allclose(first_words[0], first_words[1], atol=1e-4)


def test_padding_changes_nothing():
    (short, narrow), (long, wide), cells = parts(3), parts(9), torch.randn(2, 3, 4, 8)
    torch.testing.assert_close(narrow(cells, short(WORDS[:2, :3])), wide(cells, long(WORDS[:2])))


def test_too_many_words_are_refused():
    with pytest.raises(ConfigError, match="length to 5"):
        parts(4)[0](WORDS)


def test_a_copy_of_the_size_keeps_its_words():
    assert copy.deepcopy(parts()[0]).size.words == 6


@pytest.mark.parametrize("symbols", [3, 256])
def test_the_fast_path_equals_the_plain_one(symbols):
    (language, fusion), vision = parts(), SymbolVision(3, 4, size=8)
    frames, which = torch.randint(symbols, (5, 3, 4, 3), dtype=torch.uint8), torch.tensor([2, 0, 0, 1, 2])
    weights, direction = (
        [p for part in (vision, language, fusion) for p in part.parameters()],
        torch.randn(5, 128),
    )
    fast = fusion.from_shared_rows(vision.shared_cells(frames), SharedRows(language(WORDS), which))
    plain = fusion(vision(frames), language(WORDS[which]))
    torch.testing.assert_close(
        *((result, torch.autograd.grad(result, weights, direction)) for result in (fast, plain)),
        atol=1e-4,
        rtol=1e-4,
    )


def test_bfloat16_stays_close_to_full_precision():
    (language, half), full, cells = parts(bfloat16=True), parts()[1], torch.randn(3, 3, 4, 8)
    results = [fusion(cells, language(WORDS)) for fusion in (half, full)]
    assert not torch.equal(*results)
    torch.testing.assert_close(*results, atol=0.05, rtol=0.05)
