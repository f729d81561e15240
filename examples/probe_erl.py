"""What does ERL remove? A probe reads the target's distance, and its side, before and after the layer.

In training, the next network sees ERL's output under EntReg's noise. So the probe is given that noise too.
"""

import argparse

import numpy as np

import zoo

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--quick", action="store_true")
count = 200 if parser.parse_args().quick else 4000

run = zoo.load("pretrained:gscan_one_shot")
activations, _, labels = run.probe(["prediction.regularizer:input", "prediction.regularizer"], "test", count)
noise = run.model.prediction.regularizer.output.noise


def readable(features: np.ndarray, label: np.ndarray) -> float:
    """The accuracy of a nearest-mean classifier that is fitted on one half, and scored on the other."""
    noisy = features + noise * np.random.default_rng(0).standard_normal(features.shape)
    classes = np.unique(label[::2])
    means = np.stack([noisy[::2][label[::2] == value].mean(0) for value in classes])
    return float(np.mean(classes[np.square(noisy[1::2, None] - means).sum(2).argmin(1)] == label[1::2]))


ahead = labels["ahead"]
questions = {
    "whether the target is ahead, level or behind": (np.sign(ahead), np.ones(count, dtype=bool)),
    "how far ahead it is, when it is": (ahead, ahead > 0),
}
for question, (label, rows) in questions.items():
    before, after = (readable(features[rows], label[rows]) for features in activations.values())
    commonest = np.unique(label[rows], return_counts=True)[1].max() / rows.sum()
    print(
        f"{question:46} before {before:.1%}  after {after:.1%}  always guessing the commonest {commonest:.1%}"
    )
