"""Algorithm 1 as the paper writes it: one module, one query and one output node at a time.

It runs on the weights of the fast model, so it is both the benchmark's baseline and the tests' oracle.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear


def _own(weight: Tensor) -> nn.Parameter:
    return nn.Parameter(weight.detach().clone().contiguous())


class _EntReg(nn.Module):
    def __init__(self, fast: Any, regularization: list[Tensor]) -> None:
        super().__init__()
        self.noise, self.penalty, self.regularization = fast.noise, fast.penalty, regularization

    def forward(self, x: Tensor, present: Tensor | None = None) -> Tensor:
        self.regularization.append(self.penalty * (x if present is None else x[present]).square().mean())
        return x + self.noise * torch.randn_like(x) if self.training else x


class _ERL(nn.Module):
    def __init__(self, fast: Any, site: int, regularization: list[Tensor]) -> None:
        super().__init__()
        weights = (fast.expand, fast.expand_bias, fast.contract, fast.contract_bias)
        self.weights = nn.ParameterList(_own(weight.chunk(fast.sites, -1)[site]) for weight in weights)
        self.entreg = _EntReg(fast.output, regularization)

    def forward(self, x: Tensor, present: Tensor | None = None) -> Tensor:
        expand, expand_bias, contract, contract_bias = self.weights
        hidden = (x.unsqueeze(-2) * expand + expand_bias).relu()
        return self.entreg((hidden * contract).sum(-2) + contract_bias, present)


class _Command(nn.Module):
    def __init__(self, fast: Any, copy: int, regularization: list[Tensor]) -> None:
        super().__init__()
        self.types, self.values = (
            _own(table.chunk(fast.copies, 1)[copy]) for table in (fast.types, fast.values)
        )
        self.query, self.temperature = _own(fast.query[copy]), fast.temperature
        self.weight, self.bias = _own(fast.output.weight[copy]), _own(fast.output.bias[copy, :, 0])
        self.entreg = _EntReg(fast.type_regularizer, regularization)

    def forward(self, words: Tensor) -> Tensor:
        present = words != 0
        types, values = (
            self.entreg(nn.functional.embedding(words, t), present) for t in (self.types, self.values)
        )
        attention = (types @ self.query / self.temperature).masked_fill(~present, -torch.inf).softmax(1)
        return linear((attention.unsqueeze(-1) * values).sum(1), self.weight, self.bias)


def _network(fast: Any, node: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for stacked in fast[::2]:
        layer = nn.Linear(stacked.weight.shape[2], stacked.weight.shape[1])
        layer.weight, layer.bias = _own(stacked.weight[node]), _own(stacked.bias[node, :, 0])
        layers += [layer, nn.ReLU()]
    return nn.Sequential(*layers[:-1])


class LiteralModel(nn.Module):
    """A copy of an `AssistedModel` with the paper's parts. After a call, `regularization` holds each site's penalty."""

    def __init__(self, fast: Any) -> None:
        super().__init__()
        self.regularization: list[Tensor] = []
        grounding, prediction, regularization = fast.grounding, fast.prediction, self.regularization
        self.temperature, self.classes = grounding.temperature, prediction.classes
        queries, kinds, nodes = range(grounding.queries), range(len(self.classes)), range(sum(self.classes))
        self.queries = nn.ModuleList(_Command(grounding.command, query, regularization) for query in queries)
        self.keys = nn.ModuleList(_ERL(grounding.regularizer, query, regularization) for query in queries)
        self.keywords = nn.ModuleList(_Command(prediction.command, kind, regularization) for kind in kinds)
        self.inputs = nn.ModuleList(_ERL(prediction.regularizer, node, regularization) for node in nodes)
        self.networks = nn.ModuleList(_network(prediction.networks, node) for node in nodes)

    def forward(
        self, words: Tensor, attributes: Tensor, present: Tensor, positions: Tensor, first: Tensor
    ) -> tuple[Tensor, ...]:
        self.regularization.clear()
        scores = positions.new_zeros(present.shape)
        for query, keys in zip(self.queries, self.keys, strict=True):
            scores = scores + (keys(attributes.float(), present) * query(words).unsqueeze(1)).sum(-1)
        attention = (scores / self.temperature).masked_fill(~present, -torch.inf).softmax(1)
        target = (attention.unsqueeze(-1) * positions).sum(1)
        nodes, logits = zip(self.inputs, self.networks, strict=True), []
        for command, count in zip(self.keywords, self.classes, strict=True):
            keyword, outputs = command(words), []
            for _ in range(count):
                erl, network = next(nodes)
                outputs.append(network(torch.cat([keyword, erl(target), first], dim=1)))
            logits.append(torch.cat(outputs, dim=1))
        return tuple(logits)
