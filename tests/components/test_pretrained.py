"""Encoders with published weights, on the smallest real models."""

import pickle

import pytest
import torch

from support import QUICK_AGENT, SMALL_BATCH, experiment
from zoo.components.language import Vocabulary
from zoo.components.pretrained import PretrainedLanguage, TimmVision
from zoo.errors import ConfigError


def test_parts_are_given_the_words_themselves(small):
    vocabulary = experiment(*QUICK_AGENT).model.spaces.vocabulary
    assert (vocabulary, vocabulary.words[0]) == (len(vocabulary.words) + 1, "a")
    assert pickle.loads(pickle.dumps(vocabulary)).words == vocabulary.words


@pytest.mark.parametrize("frozen", [True, False])
@pytest.mark.parametrize(
    ("slot", "name", "library"), [("language", "pretrained", "transformers"), ("vision", "timm", "timm")]
)
def test_a_published_encoder_trains_frozen_or_tuned(slot, name, library, frozen):
    pytest.importorskip(library)
    lines = [f"agent.situated.{slot} = @{slot}.{name}", f"{slot}.{name}.frozen = {frozen}"]
    built = experiment(*QUICK_AGENT, *SMALL_BATCH, *lines)
    part = getattr(built.model, slot)
    before = {key: tensor.clone() for key, tensor in part.state_dict().items()}
    built.learner(100).train(0, 40)
    moved = {
        key.partition(".")[0] for key, tensor in part.state_dict().items() if not tensor.equal(before[key])
    }
    assert ("backbone" in moved, len(moved - {"backbone"}) > 0) == (not frozen, True)


def test_pretrained_words_mean_the_same_under_any_numbering():
    pytest.importorskip("transformers")
    results = []
    for words, ids in ((["lift", "mug"], [1, 2, 0]), (["a", "mug", "lift"], [3, 2])):
        torch.manual_seed(0)
        results.append(PretrainedLanguage(Vocabulary(words))(torch.tensor([ids, ids[::-1]])))
    torch.testing.assert_close(results[0][0], results[1][0])
    assert not torch.allclose(*results[0])
    with pytest.raises(ConfigError, match="needs the words themselves"):
        PretrainedLanguage(3)


@pytest.mark.parametrize("family", ["CLIP", "Siglip"])
def test_a_model_of_text_and_images_gives_its_text_half_and_needs_a_tokenizer(family, tmp_path):
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = getattr(transformers, f"{family}Config")(text_config=sizes, vision_config=sizes)
    getattr(transformers, f"{family}Model")(config).save_pretrained(tmp_path)
    with pytest.raises(ConfigError, match="cannot load the model"):
        PretrainedLanguage(Vocabulary(["lift", "mug"]), model=str(tmp_path))
    transformers.AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2").save_pretrained(
        tmp_path
    )
    first, second = PretrainedLanguage(Vocabulary(["lift", "mug"]), model=str(tmp_path))(
        torch.tensor([[1, 2], [2, 0]])
    )
    assert not torch.allclose(first, second)


def test_a_channels_last_model_keeps_its_map():
    pytest.importorskip("timm")
    vision = TimmVision(48, 64, model="swin_tiny_patch4_window7_224", pretrained=False, stage=1)
    assert (vision.shape, vision.output.in_features) == ((28, 28, 32), 192)
    assert vision(torch.zeros(1, 48, 64, 3, dtype=torch.uint8)).shape[1:] == vision.shape
