"""Worlds and their tasks, with no need of torch. Importing this registers the `zoo/...-v0` Gymnasium ids."""

from typing import Any

import gymnasium

_SHARED: dict[str, tuple[str, dict[str, Any]]] = {
    "ColorShape": ("color_shape", {}),
    "Lift": ("lift", {}),
    "LiftByColor": ("lift", {"by": "color"}),
    "Put": ("put", {}),
    "PutFew": ("put_few", {}),
    "Negation": ("negation", {}),
}
_GRID_ONLY = {"Collect": ("collect", {}), "CollectNoLanguage": ("collect", {"language": False})}

for _world, _tasks in (("grid", _SHARED | _GRID_ONLY), ("room", _SHARED)):
    for _name, (_task, _settings) in _tasks.items():
        gymnasium.register(
            f"zoo/{_world.title()}{_name}-v0",
            "zoo.worlds.env:make_env",
            vector_entry_point="zoo.worlds.vector:make_vector_env",
            kwargs={"world": _world, "task": _task, "id_settings": _settings},
        )
gymnasium.register("zoo/Gscan-v0", "zoo.worlds.gscan.env:GscanEnv")
