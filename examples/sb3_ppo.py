"""Stable-baselines3's PPO, trained in a config's world and scored on its held-out episodes. Needs the extra `bench`."""

import torch
from _script import Script
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv

import zoo

torch.set_num_threads(1)  # More would only wait for each other, on one frame at a time.
script = Script(__doc__)
quick = script.flags.quick
config, bindings = "gin/grid_put_scrolling.gin", [f"run.seed = {script.flags.seed}"]
envs = DummyVecEnv([lambda: zoo.make_env(config, bindings=bindings)] * (1 if quick else 16))
model = PPO("MultiInputPolicy", envs, n_steps=64, n_epochs=2, seed=script.flags.seed)
model.learn(64 if quick else 200_000)


def ppo(observation: dict, info: dict, state: None) -> tuple:
    return model.predict(observation, state)


out = script.folder("sb3_ppo")
record = zoo.evaluate_policy(ppo, config, bindings=bindings, episodes=2 if quick else 200, out=out)
for split, scores in record["metrics"].items():
    print(f"{split}: {scores['accuracy']:.1%}, where chance is {scores['chance']:.1%}")
print(f"To compare: zoo report RUN {out} --out runs/compared")
