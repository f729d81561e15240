"""Carry a lifting agent to the putting task: score it there as it is, then tune it with its vision frozen."""

from _script import Script

import zoo
from zoo.experiments.base import Selection

script = Script(__doc__)
quick = ["gin/parts/quick_agent.gin"] if script.flags.quick else []

# Words are matched by their spelling. Those that the agent has never heard, such as "put", are named.
agent = zoo.load("pretrained:room_lift", bindings=["world.room.task = @task.put"])
groups = agent.evaluate(Selection(["train"], 8 if quick else 200), breakdown=True)["train"]["by"][
    "first word"
]
for verb, found in groups.items():
    print(f"before tuning, {verb}: {found['accuracy']:.1%}")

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
