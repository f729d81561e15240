"""gSCAN paper, section 4.1: EntReg and ERL in a plain torch model, with no gin file.

The label is the sign of the first input. In training the second input mostly agrees with it, and at test
it never does. The penalty makes each input's channel cost something, so the one that adds nothing narrows.
"""

import argparse

import torch
from torch import nn

from zoo.components.regularizers import ERL, EntReg, penalties

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--quick", action="store_true")
updates = 20 if parser.parse_args().quick else 3000


def batch(agreement: float) -> tuple[torch.Tensor, torch.Tensor]:
    signs = torch.randint(2, (256, 1)) * 2.0 - 1
    decoy = torch.where(torch.rand(256, 1) < agreement, signs, -signs)
    return torch.cat([signs * (0.1 + torch.rand(256, 1)), 3 * decoy * torch.rand(256, 1)], dim=1), signs[
        :, 0
    ] > 0


for name in ("plain", "regularized"):
    torch.manual_seed(0)
    first, middle = (ERL(2, hidden=16), EntReg()) if name == "regularized" else (nn.Identity(), nn.Identity())
    model = nn.Sequential(first, nn.Linear(2, 16), nn.ReLU(), middle, nn.Linear(16, 2))
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(updates):
        inputs, labels = batch(agreement=0.99)
        with penalties(model) as charges:
            loss = nn.functional.cross_entropy(model(inputs), labels.long())
        optimizer.zero_grad()
        (loss + sum(charges)).backward()
        optimizer.step()
    inputs, labels = batch(agreement=0.0)
    accuracy = (model.eval()(inputs).argmax(1) == labels).float().mean()
    needed, decoy = first(inputs).std(0).tolist()
    print(
        f"{name:12} test accuracy {accuracy:.1%}  spread of the inputs passed on: {needed:.2f} and {decoy:.2f}"
    )
