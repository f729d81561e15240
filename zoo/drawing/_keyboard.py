"""A window in which a person plays a world. Each key press is one step."""

import os
import textwrap
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from zoo.drawing._frames import INK, episode_frames, font, verdict
from zoo.errors import ZooError, import_extra
from zoo.worlds.base import World

_KEYS = {
    "w": ("MOVE_FORWARD",),
    "s": ("MOVE_BACKWARD",),
    "a": ("MOVE_LEFT",),
    "d": ("MOVE_RIGHT",),
    "up": ("LOOK_UP", "UP", "walk", "forward"),
    "down": ("LOOK_DOWN", "DOWN", "stay"),
    "left": ("LOOK_LEFT", "LEFT", "turn left", "left"),
    "right": ("LOOK_RIGHT", "RIGHT", "turn right", "right"),
    "space": ("NOOP", "stop", "toggle"),
    "l": ("SPIN_OBJECT_RIGHT",),
    "j": ("SPIN_OBJECT_LEFT",),
    "i": ("SPIN_OBJECT_UP",),
    "k": ("SPIN_OBJECT_DOWN",),
    "o": ("SPIN_OBJECT_FORWARD",),
    "u": ("SPIN_OBJECT_BACKWARD",),
    "e": ("PUSH_OBJECT_AWAY", "push", "pickup"),
    "q": ("PULL_OBJECT_CLOSE", "pull", "drop"),
}
_SPARE_KEYS = "1234567890zxcvbnm"


def key_map(actions: Sequence[str]) -> dict[tuple[str, bool], int]:
    """(key, whether shift is down) -> action. Shift means GRAB, and other actions take the digits."""
    keys, spare = {}, iter(_SPARE_KEYS)
    for number, action in enumerate(actions):
        name = "NOOP" if action == "GRAB" else action.removeprefix("GRAB+")
        key = next((key for key, names in _KEYS.items() if name in names), None) or next(spare, None)
        if key is not None:
            keys[key, action.startswith("GRAB")] = number
    return keys


def _picture(world: World, caption: str, legend: str) -> Image.Image:
    (frame,) = episode_frames(world.texts[0], list(world.pictures(world.rows)), [], caption, numbered=False)
    picture = Image.new(
        "RGB", (frame.width + 330, max(frame.height + 20, 24 + 17 * legend.count("\n"))), "white"
    )
    picture.paste(frame)
    ImageDraw.Draw(picture).multiline_text((frame.width + 12, 6), legend, INK, font(13))
    return picture


def play(world: World) -> list[bool]:
    """Play until the window is closed. Returns each finished episode's success."""
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    pygame, actions = import_extra("pygame", "play"), world.spaces.actions
    results: list[bool] = []
    keys = key_map(actions)
    lines = [f"{'shift+' * shift}{key}: {actions[action]}" for (key, shift), action in keys.items()]
    lines += ["tab: the expert's step"] * world.has_expert + ["return: next episode", "escape: quit"]
    legend = "\n".join(textwrap.shorten(line, 48) for line in lines)
    try:
        pygame.display.init()
        if pygame.display.get_driver() == "offscreen" and "SDL_VIDEODRIVER" not in os.environ:
            raise ZooError("playing needs a display, and there is none")
        pygame.display.set_caption("zoo play")
        pygame.key.set_repeat(250, 100)
        world.reset(world.rows)
        caption, over, screen = "press a key", False, None
        while True:
            picture = _picture(world, caption, legend)
            screen = screen or pygame.display.set_mode(picture.size)
            screen.blit(pygame.image.frombytes(picture.tobytes(), picture.size, "RGB"), (0, 0))
            pygame.display.flip()
            event = pygame.event.wait(250)
            key = pygame.key.name(event.key) if event.type == pygame.KEYDOWN else None
            if event.type == pygame.QUIT or key == "escape":
                return results
            if key == "return":
                world.reset(world.rows)
                caption, over = "press a key", False
            elif key and not over:
                expert = key == "tab" and world.has_expert
                shift = bool(event.mod & pygame.KMOD_SHIFT)
                action = int(world.advice(world.rows)[0].argmax()) if expert else keys.get((key, shift))
                if action is not None:
                    _, terminated, truncated, success = (
                        x.item() for x in world.step(world.rows, np.array([action]))
                    )
                    over = terminated or truncated
                    caption = verdict(success, truncated) if over else actions[action]
                    results += [success] * over
    except pygame.error as error:
        raise ZooError(f"cannot open a window: {error}") from None
    finally:
        pygame.display.quit()
