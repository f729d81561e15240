"""A policy that reads the grid as text and answers in words, as a language model would. It needs no network."""

import re

from _script import Script

import zoo

MOVES = {"UP": (-1, 0), "DOWN": (1, 0), "LEFT": (0, -1), "RIGHT": (0, 1)}


def reply(prompt: str) -> str:
    """Call your language model here. This steps towards the first shape that is named, and around the others."""
    instruction, lines = (
        prompt.partition("\n")[0],
        re.findall(r"^.: (.+), row (\d+), column (\d+)", prompt, re.M),
    )
    places = {(int(row), int(column)): name.split()[-1] for name, row, column in lines}
    here = next((place for place, name in places.items() if name == "you"), (8, 8))
    named = [place for place in places if place != here and re.search(rf"\b{places[place]}\b", instruction)]
    goal = min(named, key=lambda place: instruction.find(places[place]), default=here)

    def cost(move: str) -> tuple[bool, int]:
        place = (here[0] + MOVES[move][0], here[1] + MOVES[move][1])
        return place in places and place != goal, (place[0] - goal[0]) ** 2 + (place[1] - goal[1]) ** 2

    return min(MOVES, key=cost)


def policy(observation: dict, info: dict, state: None) -> tuple[str, None]:
    return reply(f"{info['ansi']}Answer with one of: {', '.join(info['actions'])}"), None


script = Script(__doc__)
episodes = 4 if script.flags.quick else None
record = zoo.evaluate_policy(
    policy, "gin/grid_sequence.gin", episodes=episodes, out=script.folder("text_policy")
)
for split, scores in record["metrics"].items():
    print(f"{split}: {scores['accuracy']:.1%}, where chance is {scores['chance']:.1%}")
