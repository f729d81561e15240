"""Gives a component its gin name, so that plain gin configures it as the zoo does."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any

import gin


@contextlib.contextmanager
def unlocked() -> Iterator[None]:
    """A host project may have finalized its own config before it imports any component."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(gin.unlock_config())
        try:
            yield
        finally:
            stack.close()  # Gin's own manager would stay unlocked after an error.


def register_with_gin(kind: str, name: str, target: Callable[..., Any], defaults: dict[str, Any]) -> None:
    """`defaults` are the settings whose default is a component, or a sequence of them.

    Gin configures only what a reference names, so a Python default such as `output=EntReg` would ignore
    EntReg's bindings. Under gin, such a default is replaced by its configurable.
    """
    with unlocked():
        gin.register(name, module=kind)(target)  # Lets `gin.get_configurable(target)` find the name.
        if not defaults:
            return

        @functools.wraps(target, updated=())
        def build(*arguments: Any, **settings: Any) -> Any:
            unset = {key: _configured(value) for key, value in defaults.items() if key not in settings}
            return target(*arguments, **unset, **settings)

        build.__signature__ = inspect.signature(target)  # type: ignore[attr-defined]
        with _replacing():
            gin.register(name, module=kind)(build)


def _replacing() -> contextlib.AbstractContextManager[Any]:
    """Interactive mode allows a second registration. Leaving it would also end a host's."""
    return contextlib.nullcontext() if gin.config._INTERACTIVE_MODE else gin.config.interactive_mode()


def _configured(default: Any) -> Any:
    if isinstance(default, list | tuple):
        return [gin.get_configurable(item) for item in default]
    return gin.get_configurable(default)
