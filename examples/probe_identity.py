"""Does an agent's memory hold which object it was asked for? A linear probe reads the name from each step's state.

Each agent plays the same training episodes. The probe is fitted on half of them, and scored on the rest.
"""

import argparse

import numpy as np

import zoo

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("runs", nargs="*", default=["pretrained:room_put", "pretrained:room_put_modular"])
parser.add_argument("--quick", action="store_true")
flags = parser.parse_args()


def readable(states: np.ndarray, label: np.ndarray, fitted: np.ndarray) -> float:
    """The accuracy of ridge regression onto one-hot labels, on the rows that it was not fitted on."""
    x = np.column_stack([(states - states.mean(0)) / (states.std(0) + 1e-6), np.ones(len(states))])
    y = np.eye(label.max() + 1)[label]
    weights = np.linalg.solve(x[fitted].T @ x[fitted] + np.eye(x.shape[1]), x[fitted].T @ y[fitted])
    return float(np.mean((x[~fitted] @ weights).argmax(1) == label[~fitted]))


for name in flags.runs:
    activations, _, labels = zoo.load(name).probe(["memory"], "train", 20 if flags.quick else 1000)
    shape, fitted = np.unique(labels["shape"], return_inverse=True)[1], labels["episode"] % 2 == 0
    # Some objects only ever follow one verb, so knowing the verb already beats chance.
    verb = np.unique(labels["verb"], return_inverse=True)[1]
    print(
        f"{name:32} from the memory {readable(activations['memory'], shape, fitted):.1%}"
        f"  from the verb alone {readable(np.eye(verb.max() + 1)[verb], shape, fitted):.1%}"
    )
