"""Encoders that start from published weights. They need the extra `pretrained`."""

from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from registry import ConfigError, Count, register
from zoo._vocabulary import Vocabulary
from zoo.components._frames import levels
from zoo.components.language import Language, texts_of
from zoo.components.vision import Vision
from zoo.errors import import_extra

_REMEMBERED_INSTRUCTIONS = 10_000


class _Backbone(nn.Module):
    """Holds a published network, which stays in evaluation mode: no dropout, and fixed batch statistics."""

    def __init__(self, network: nn.Module, frozen: bool) -> None:
        super().__init__()
        self.network = network.requires_grad_(not frozen).eval()

    def train(self, mode: bool = True) -> Self:
        return self

    def forward(self, *inputs: Any, **named: Any) -> Any:
        return self.network(*inputs, **named)


def _cannot_load(name: str, error: Exception) -> ConfigError:
    return ConfigError(f"cannot load the model {name!r}: {str(error).strip().splitlines()[0]}")


@register("vision", "timm")
class TimmVision(Vision):
    """A feature map of any timm model, with a 1x1 convolution on top.

    Frames are resized for a model that takes only one size, such as Swin.

    Args:
        model: Its name in timm.
        pretrained: Whether to start from its published weights.
        frozen: Whether those weights stay fixed. The convolution on top always trains.
        stage: Which of its feature maps to take, counted from 0. Later ones are coarser.
        size: The channels of the result.
    """

    mean: Tensor
    deviation: Tensor

    def __init__(
        self,
        height: int,
        width: int,
        atlas: np.ndarray | None = None,
        *,
        model: str = "resnet18.a1_in1k",
        pretrained: bool = True,
        frozen: bool = True,
        stage: int = 2,
        size: Count = 32,
    ) -> None:
        super().__init__()
        timm = import_extra("timm", "pretrained")
        try:
            network = timm.create_model(model, pretrained=pretrained, features_only=True, out_indices=[stage])
            self.backbone = _Backbone(network, frozen)
            self._channels_last = getattr(network, "output_fmt", "NCHW") == "NHWC"
            fixed = network.pretrained_cfg.get("fixed_input_size")
            self._input_size = tuple(network.pretrained_cfg["input_size"][1:]) if fixed else None
            with torch.no_grad():
                _, rows, columns, channels = self._maps(torch.zeros(1, 3, height, width)).shape
        except (RuntimeError, OSError, IndexError, AssertionError) as error:
            raise _cannot_load(model, error) from None
        for name, key in (("mean", "mean"), ("deviation", "std")):
            self.register_buffer(name, 255 * torch.tensor(network.pretrained_cfg[key]), persistent=False)
        self.output = nn.Linear(channels, size)
        self.shape = (rows, columns, size)

    def forward(self, image: Tensor) -> Tensor:
        pixels = (levels(image) - self.mean) / self.deviation
        return self.output(self._maps(pixels.permute(0, 3, 1, 2))).relu()

    def _maps(self, pixels: Tensor) -> Tensor:
        """`[batch, rows, columns, channels]`."""
        if self._input_size is not None:
            pixels = nn.functional.interpolate(pixels, self._input_size, mode="bilinear")
        (maps,) = self.backbone(pixels)
        return maps if self._channels_last else maps.permute(0, 2, 3, 1)


@register("language", "pretrained")
class PretrainedLanguage(Language):
    """The final state of an LSTM over the word vectors that a Hugging Face text encoder gives an instruction.

    An agent gives it the instruction's own text, so any words will do. Called alone, it also takes token ids.

    Args:
        model: The encoder's name on the Hugging Face Hub, or its folder.
        frozen: Whether its weights stay fixed. The LSTM always trains.
        size: The size of the LSTM, and so of the result.
    """

    row_wise = takes_text = True

    def __init__(
        self,
        vocabulary: int,
        *,
        model: str = "sentence-transformers/all-MiniLM-L6-v2",
        frozen: bool = True,
        size: Count = 128,
    ) -> None:
        super().__init__()
        if not isinstance(vocabulary, Vocabulary):
            raise ConfigError(
                "language.pretrained needs the words themselves: give it a Vocabulary, not a count"
            )
        transformers = import_extra("transformers", "pretrained")
        try:
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(model, trust_remote_code=False)
            network = transformers.AutoModel.from_pretrained(
                model, dtype=torch.float32, trust_remote_code=False
            )
        except (OSError, ValueError, TypeError, ImportError) as error:
            raise _cannot_load(model, error) from None
        if set(self._tokenizer.get_vocab()) <= set(self._tokenizer.all_special_tokens):
            raise ConfigError(
                f"cannot load the model {model!r}: it has no tokenizer, so it would know no word"
            )
        network = getattr(network, "text_model", network)  # CLIP and its kin also have a model of images.
        self.size, self._words = size, vocabulary.words
        self.backbone = _Backbone(
            network.get_encoder() if network.config.is_encoder_decoder else network, frozen
        )
        self.norm = nn.LayerNorm(network.config.hidden_size)
        self.lstm = nn.LSTM(network.config.hidden_size, size, batch_first=True)
        self._vectors: dict[str, Tensor] = {}  # Of each instruction, while the encoder is frozen.
        self.register_load_state_dict_post_hook(_forget_vectors)

    def forward(self, words: Tensor) -> Tensor:
        if torch.jit.is_tracing():
            raise RuntimeError("language.pretrained reads its words in Python, so it cannot be traced")
        if words.dtype == torch.uint8:
            texts = texts_of(words)
        else:
            texts = [" ".join(self._words[token - 1] for token in row if token) for row in words.tolist()]
        vectors = [self._encode(text, words.device) for text in texts]
        states, _ = self.lstm(self.norm(pad_sequence(vectors, batch_first=True)))
        return states[torch.arange(len(texts)), torch.tensor([len(pieces) - 1 for pieces in vectors])]

    def _encode(self, text: str, device: torch.device) -> Tensor:
        """`[word pieces, features]`."""
        frozen = not next(self.backbone.parameters()).requires_grad
        if frozen and text in self._vectors:
            return self._vectors[text].to(device)
        pieces = torch.tensor([self._tokenizer.encode(text or ".")], device=device)
        vectors = self.backbone(input_ids=pieces).last_hidden_state[0]
        if frozen and len(self._vectors) < _REMEMBERED_INSTRUCTIONS and not vectors.is_inference():
            self._vectors[text] = vectors
        return vectors


def _forget_vectors(encoder: PretrainedLanguage, keys: Any) -> None:
    encoder._vectors.clear()
