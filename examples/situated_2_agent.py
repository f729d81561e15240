"""Hill et al., section 2: the agent assembled from plain modules and trained by V-trace, with no gin file."""

import argparse
from functools import partial

from zoo.components.fusion import FiLM
from zoo.components.memory import LSTMMemory
from zoo.components.vision import TileVision
from zoo.learning.actors import Arena
from zoo.learning.reinforcement import VTrace
from zoo.models.agent import Agent
from zoo.worlds.grid.world import GridWorld
from zoo.worlds.tasks import PutFew

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--quick", action="store_true")
stretch = 320 if parser.parse_args().quick else 200_000

world = partial(GridWorld, task=PutFew, view="scrolling")
build = partial(Agent, vision=TileVision, fusion=FiLM, memory=partial(LSTMMemory, skip=True))
agent = build(world().spaces)
learner = VTrace(agent, Arena(world, build, steps=5 * stretch), envs=32, unroll=10)
for start in range(0, 5 * stretch, stretch):
    mean = learner.train(start, start + stretch).get("return", 0.0)
    print(f"{start + stretch:>9,} frames  {mean:.1%} of episodes rewarded")
