"""The grid, the room, and an agent's training."""

import contextlib
import copy
import functools
import pickle
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium
import numpy as np
import torch

from zoo.bench._timing import Figure, megabytes, rates
from zoo.config import load_config
from zoo.errors import import_extra
from zoo.experiments.base import Context
from zoo.learning.onpolicy.unroll import Unroll
from zoo.models.base import Observation
from zoo.worlds.base import World
from zoo.worlds.env import WorldEnv
from zoo.worlds.grid.world import GridWorld
from zoo.worlds.room.renderers import TinyRenderer
from zoo.worlds.room.world import RoomWorld
from zoo.worlds.tasks import Negation, Put


def _stepper(world: World, expert_share: float = 0.0) -> Callable[[], int]:
    """Steps every episode, resets those that end, and reads each observation."""
    rng = np.random.default_rng(0)
    world.reset(world.rows)

    def step() -> int:
        actions = rng.integers(len(world.spaces.actions), size=world.count)
        if expert_share:
            actions = np.where(
                rng.random(world.count) < expert_share, world.advice(world.rows).argmax(1), actions
            )
        outcome = world.step(world.rows, actions)
        world.reset(np.flatnonzero(outcome.terminated | outcome.truncated))
        world.instructions(world.rows)
        return len(world.images(world.rows))

    return step


def grid(quick: bool) -> Iterator[Figure]:
    """Both sides draw 11x11 tiles of 9 pixels, and act at random."""
    wrappers = import_extra("minigrid.wrappers", "minigrid")
    env = wrappers.RGBImgObsWrapper(gymnasium.make("MiniGrid-Fetch-8x8-N3-v0", size=11), tile_size=9)
    env.reset(seed=0)

    def theirs() -> int:
        if any(env.step(env.action_space.sample())[2:4]):
            env.reset()
        return 1

    ours, baseline = rates(_stepper(GridWorld(64)), theirs, budget=0.1 if quick else 2)
    yield Figure("grid step with pixels", "steps/s", ours, baseline, "Minigrid RGBImgObsWrapper", 50)


def _learner(name: str) -> tuple[Any, Any]:
    settings = load_config([name]).root.factory()()
    experiment = settings.experiment(Context())
    return experiment, experiment.learner(settings.steps)


def training(quick: bool) -> Iterator[Figure]:
    """The same agent, V-trace update and batch, on the paper's 99x99 view."""
    from tianshou.data import Collector, VectorReplayBuffer
    from tianshou.env import DummyVectorEnv

    (experiment, learner), (_, other) = _learner("gin/grid_put_fixed.gin"), _learner("gin/grid_put_fixed.gin")
    size, envs = learner.steps_per_update, learner.collector.env_num
    stock = DummyVectorEnv([lambda: WorldEnv(experiment.world(1, "train"))] * envs)
    collector = Collector(other.algorithm.policy, stock, VectorReplayBuffer(size, envs))
    collector.reset()
    other.train(0, size)

    def ours() -> int:
        learner.train(0, size * (updates := 1 if quick else 5))
        return size * updates

    def theirs() -> int:
        collector.collect(n_step=size)
        other.algorithm.learn(_unroll(collector.buffer.sample(0)[0], envs))
        collector.reset_buffer(keep_statistics=True)
        return size

    fast, slow = rates(ours, theirs, budget=0 if quick else 5)
    yield Figure("grid training", "frames/s", fast, slow, "stock collector on pixels", 8)
    before, frames = megabytes(), size if quick else 500_000
    learner.train(0, frames)
    yield Figure(
        f"memory after {frames:,} more frames", "MB", megabytes(), before, "before", 1.05, at_most=True
    )


def _unroll(batch: Any, envs: int) -> Unroll:
    """The stock buffer's steps as sequences. Unlike our collector, it takes a time limit for an ending."""

    def field(array: Any) -> torch.Tensor:
        return torch.as_tensor(array).unflatten(0, (envs, -1)).transpose(0, 1)

    done, reward, logits, states = (
        field(batch.done),
        field(batch.rew).float(),
        field(batch.policy.logits),
        field(batch.policy.before),
    )
    starts, cut = done.roll(1, 0), torch.zeros_like(done)
    starts[0], cut[-1] = False, True
    observation = Observation(field(batch.obs.image), field(batch.obs.instruction), reward.roll(1, 0), starts)
    last = Observation(field(batch.obs_next.image)[-1], observation.instruction[-1], reward[-1], done[-1])
    return Unroll(
        states[0],
        observation,
        field(batch.act),
        logits.log_softmax(-1),
        reward,
        done,
        cut,
        last,
        states[-1],
        {},
    )


def actors(quick: bool) -> Iterator[Figure]:
    """What one unroll costs an actor, the learner and the transfer between them."""
    _, learner = _learner("gin/grid_put_scrolling.gin")
    learner.train(0, size := learner.steps_per_update)
    unroll, agent = learner.collector.gather()[0], learner.algorithm.policy.agent

    def transfer() -> bytes:
        weights = {name: tensor.numpy() for name, tensor in agent.state_dict().items()}
        message = pickle.dumps((weights, unroll.map(torch.Tensor.numpy)))
        pickle.loads(message)[1].map(torch.tensor)
        return message

    def counted(work: Callable[[], object]) -> int:
        work()
        return size

    works = (learner.collector.gather, lambda: learner.algorithm.learn(unroll), transfer)
    acting, learning, moving = rates(
        *(functools.partial(counted, work) for work in works), budget=0 if quick else 2
    )
    yield Figure("the learner alone", "frames/s", learning, acting, "one actor")
    yield Figure(f"packing {len(transfer()) / 1e6:.2f} MB an unroll", "frames/s", moving, acting, "one actor")


def room(quick: bool) -> Iterator[Figure]:
    """Putting at 96x72. The expert picks nine actions in ten, so objects are carried and dropped."""
    budget = 0.05 if quick else 3
    with (
        contextlib.closing(RoomWorld(16, task=Put)) as ours,
        contextlib.closing(RoomWorld(16, task=Put, renderer=TinyRenderer)) as tiny,
    ):
        fast, slow = rates(_stepper(ours, 0.9), _stepper(tiny, 0.9), budget=budget)
        caster = copy.copy(ours.renderer)
        caster.scene = tiny.scene
        drawn, rastered = rates(
            *(functools.partial(_frames, r, tiny.rows) for r in (caster, tiny.renderer)), budget=budget
        )
        agreed = float((caster.render(tiny.rows).labels == tiny.renderer.render(tiny.rows).labels).mean())
    yield Figure("room rendering", "frames/s", drawn, rastered, "TinyRenderer", 15)
    yield Figure("pixels on which they agree", "%", 100 * agreed, 100, "all", 0.97)
    yield Figure("room step with physics and resets", "steps/s", fast, slow, "TinyRenderer", 8)
    with contextlib.closing(RoomWorld(50, task=functools.partial(Negation, words=100))) as world:
        resets, sizes = 100 if quick else 20_000, []
        for count in (resets // 10, resets):
            for _ in range(max(1, count // world.count)):
                world.reset(world.rows)
                world.scene.bodies["moving"][:, 0] = True  # So that every episode goes through the physics.
                world.step(world.rows, np.zeros(world.count, dtype=np.int64))
                world.images(world.rows)
            sizes.append(megabytes())
    yield Figure(
        f"memory after {resets:,} more resets", "MB", sizes[1], sizes[0], "before", 1.05, at_most=True
    )


def _frames(renderer: Any, rows: np.ndarray) -> int:
    return len(renderer.render(rows).images)
