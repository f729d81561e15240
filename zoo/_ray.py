"""Joins a Ray cluster, or starts a private one."""

import contextlib
import logging
import os
import site
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

from zoo.errors import ZooError, import_extra


@contextlib.contextmanager
def offline_environment(home: Path) -> Iterator[None]:
    """The environment in which to start a head node that contacts nothing beyond this machine.

    Even with usage reports off, Ray asks the cloud providers' metadata services where it is running,
    unless its home folder holds a cluster config. So it is given `home`, with an empty one.
    """
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    variables = {
        "HOME": str(home),
        "USERPROFILE": str(home),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Ray's switch for loopback, on any system.
        # Workers inherit that home, and must still find the user's packages and caches.
        "PYTHONUSERBASE": site.getuserbase(),
        "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"),
    }
    with mock.patch.dict(os.environ, variables):
        yield


def loopback_only() -> contextlib.AbstractContextManager[Any]:
    """Ray reads its switch for loopback once, on import, and tianshou may have imported it already."""
    return mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False)


@contextlib.contextmanager
def connected(address: str | None, cores: int = 1) -> Iterator[Any]:
    """Yields the `ray` module. With no address, starts `cores` workers on loopback, with no dashboard.

    A connection that the caller's program has already made is used, and left open.
    """
    ray = import_extra("ray", "ray")
    if ray.is_initialized():
        yield ray
        return
    with contextlib.ExitStack() as stack:
        try:
            if address in (None, "local"):
                home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
                stack.enter_context(loopback_only())
                with offline_environment(home):
                    ray.init(
                        "local",
                        num_cpus=cores if address is None else None,
                        include_dashboard=False,
                        logging_level=logging.ERROR,
                        _node_ip_address="127.0.0.1",
                    )
            else:
                ray.init(address, logging_level=logging.ERROR)
        except (ConnectionError, ValueError) as error:
            raise ZooError(f"cannot reach the Ray cluster {address!r}: {error}") from None
        stack.callback(ray.shutdown)
        yield ray
