"""The transformer layers that commands, language and memory share."""

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from registry import ConfigError


class TransformerLayer(nn.Module):
    """Attention and then a feed-forward network, each after layer normalization and inside a residual."""

    def __init__(self, size: int, heads: int) -> None:
        super().__init__()
        if size % heads:
            raise ConfigError(f"a transformer of size {size} cannot be divided among {heads} heads")
        self.heads = heads
        self.norm = nn.LayerNorm(size)
        self.query = nn.Linear(size, size)
        self.key_value = nn.Linear(size, 2 * size, bias=False)
        self.output = nn.Linear(size, size)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(size), nn.Linear(size, 2 * size), nn.ReLU(), nn.Linear(2 * size, size)
        )

    def forward(self, x: Tensor, context: Tensor, mask: Tensor) -> Tensor:
        """`[batch, queries, size]` attends over `[batch, keys, size]`.

        `mask` broadcasts to `[batch, heads, queries, keys]`: true where to attend, or a bias on the scores.
        """
        parts = (self.query(self.norm(x)), *self.key_value(self.norm(context)).chunk(2, dim=-1))
        query, key, value = (part.unflatten(-1, (self.heads, -1)).transpose(1, 2) for part in parts)
        attended = scaled_dot_product_attention(query, key, value, mask)
        x = x + self.output(attended.transpose(1, 2).flatten(2))
        return x + self.feed_forward(x)


class WordTransformer(nn.Module):
    """`[batch, words]` of token ids, padded with 0 -> `[batch, words, size]`, with sinusoidal positions."""

    def __init__(self, vocabulary: int, size: int, layers: int, heads: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocabulary, size, padding_idx=0)
        self.layers = nn.ModuleList(TransformerLayer(size, heads) for _ in range(layers))
        self.norm = nn.LayerNorm(size)

    def forward(self, words: Tensor) -> Tensor:
        x = self.embedding(words)
        position, feature = (torch.arange(count, device=x.device) for count in x.shape[1:])
        angles = position[:, None] / 10_000 ** (feature // 2 * 2 / len(feature))
        x = x + torch.where(feature % 2 == 0, angles.sin(), angles.cos())
        visible = (words != 0) | (position == 0)  # So that an empty instruction has something to attend to.
        for layer in self.layers:
            x = layer(x, x, visible[:, None, None])
        return self.norm(x)
