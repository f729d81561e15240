"""What does ERL remove? A probe reads how far ahead the target is, before and after each output node's ERL.

In training, a node sees its ERL's output under EntReg's noise. So the probe is given that noise too.
"""

import argparse

import numpy as np

import zoo

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--quick", action="store_true")
count = 200 if parser.parse_args().quick else 4000

run = zoo.load("pretrained:gscan_one_shot")
activations, _, labels = run.probe(["prediction.regularizer:input", "prediction.regularizer"], "test", count)
# Each node has its own copy of (ahead, right). Four nodes each serve the direction, the action and the manner.
before, after = (features[:, ::2].T.reshape(3, 4, count) for features in activations.values())
noise = run.model.prediction.regularizer.output.noise * np.random.default_rng(0).standard_normal(count)


def readable(feature: np.ndarray, label: np.ndarray) -> float:
    """The accuracy of a vote among 15 nearest neighbours, fitted on one half and scored on the other."""
    nearest = np.abs(feature[1::2, None] - feature[::2]).argsort(axis=1)[:, :15]
    votes = [np.bincount(row).argmax() for row in label[::2][nearest]]
    return float(np.mean(votes == label[1::2]))


ahead = labels["ahead"].astype(int)
questions = {
    "Is the target ahead, level or behind?": (np.sign(ahead) + 1, np.ones(count, dtype=bool)),
    "If it is ahead, how far?": (ahead, ahead > 0),
}
for question, (label, rows) in questions.items():
    print(f"{question}  The commonest answer scores {np.bincount(label[rows]).max() / rows.sum():.1%}")
    stages = {"before ERL": before[0, :1], **dict(zip(("direction", "action", "manner"), after, strict=True))}
    for name, nodes in stages.items():
        print(f"  {name:12}{np.mean([readable((node + noise)[rows], label[rows]) for node in nodes]):7.1%}")
