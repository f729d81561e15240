"""Keeps a program that was written against the first release from meeting a name that the zoo took later."""

from registry import Entry

LATER_NAMES = {
    "command": ("lstm", "transformer"),
    "data": ("reascan",),
    "fusion": ("modular",),
    "grounding": ("additive", "relational", "transformer"),
    "head": ("dueling",),
    "language": ("pretrained", "slots", "transformer"),
    "learner": ("tianshou_a2c", "tianshou_dqn", "tianshou_ppo"),
    "logger": ("tensorboard", "wandb"),
    "loss": ("cooccurrence", "pointing", "reward_prediction"),
    "memory": ("stack", "transformer"),
    "model": ("semantic",),
    "optimizer": ("adamw",),
    "parser": ("word_classes",),
    "protocol": ("stepwise",),
    "starts": ("full", "receding"),
    "task": ("curriculum", "mixture"),
    "vision": ("symbols", "timm"),
}


def gives_way(entry: Entry) -> bool:
    """Whether a user's component of the same name takes this one's place."""
    return entry.target.__module__.startswith("zoo.") and entry.name in LATER_NAMES.get(entry.kind, ())
