import pygame
import pytest

from zoo.drawing._keyboard import key_map
from zoo.worlds.grid import world as grid
from zoo.worlds.gscan.rules import TOKENS
from zoo.worlds.room import world as room


@pytest.mark.parametrize("actions", [grid.ACTIONS, room.ACTIONS, (*TOKENS, "stop"), ("action 0", "action 1")])
def test_every_action_has_a_key_of_its_own(actions):
    assert sorted(key_map(actions).values()) == list(range(len(actions)))


@pytest.mark.parametrize("name", ["grid_put_fixed", "room_lift"])
def test_keys_drive_the_world(cli, monkeypatch, name):
    keys = [pygame.K_LEFT, pygame.K_F1, *[pygame.K_TAB] * 35, pygame.K_RETURN, pygame.K_ESCAPE]
    events = (pygame.event.Event(pygame.KEYDOWN, key=key, mod=0) for key in keys)
    monkeypatch.setattr(pygame.event, "wait", lambda timeout: next(events))
    assert cli("play", "--gin", f"gin/{name}.gin") == "1 of 1 episodes solved\n"
