"""A model of your own on gSCAN, with a plain DataLoader: a network that predicts an answer's first token."""

import argparse
import itertools

import torch
from torch import nn
from torch.utils.data import DataLoader

from zoo.learning.datasets import Example, GscanDataset
from zoo.worlds.gscan.generator import Generated
from zoo.worlds.gscan.rules import TOKENS

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--quick", action="store_true")
quick = parser.parse_args().quick
data = (Generated(grid_size=4, resampling=1, colors=["red"]) if quick else Generated()).load()
train = GscanDataset("train", data, grid=True)

words = nn.EmbeddingBag(train.lexicon.vocabulary, 32, mode="sum", padding_idx=0)
network = nn.Sequential(nn.Linear(32 + train[0].grid.numel(), 256), nn.ReLU(), nn.Linear(256, len(TOKENS)))
optimizer = torch.optim.Adam([*words.parameters(), *network.parameters()])


def logits(batch: Example) -> torch.Tensor:
    return network(torch.cat([words(batch.command), batch.grid.flatten(1)], dim=1))


for batch in itertools.islice(DataLoader(train, batch_size=256, shuffle=True), 5 if quick else None):
    optimizer.zero_grad()
    nn.functional.cross_entropy(logits(batch), batch.answer[:, 0]).backward()
    optimizer.step()
for split in ("A", "D"):
    batch = next(iter(DataLoader(GscanDataset(split, data, grid=True), batch_size=2000, shuffle=True)))
    print(
        f"split {split}: first token right in {(logits(batch).argmax(1) == batch.answer[:, 0]).float().mean():.1%}"
    )
