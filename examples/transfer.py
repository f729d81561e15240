"""Carry a lifting agent to other held-out objects, then tune it on putting with its vision frozen."""

from _script import Script

import zoo
from zoo.experiments.base import Selection

script = Script(__doc__)
quick = ["gin/parts/quick_agent.gin"] if script.flags.quick else []

# Most of these objects were lifted in training, so they leave `test` and are scored as `test_seen`.
agent = zoo.load("pretrained:room_lift", bindings=["task.lift.split_seed = 1"])
for split, found in agent.evaluate(Selection(["test"], 8 if quick else 200)).items():
    print(f"before tuning, {split}: {found['accuracy']:.1%}")

results = zoo.train(
    "gin/room_put_few.gin",
    *quick,
    init="pretrained:room_lift",
    bindings=["run.freeze = ['vision']"],
    steps=None if quick else 200_000,
    seed=script.flags.seed,
    out=script.folder("transfer"),
)
for split, found in results["metrics"].items():
    print(f"after tuning, {split}: {found['accuracy']:.1%}")
