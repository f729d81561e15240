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
        # Workers inherit that home, and must still find the user's packages and caches.
        "PYTHONUSERBASE": site.getuserbase(),
        "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"),
    }
    with mock.patch.dict(os.environ, variables):
        yield


@contextlib.contextmanager
def connected(address: str | None, cores: int = 1) -> Iterator[Any]:
    """Yields the `ray` module. With no address, starts `cores` workers on loopback, with no dashboard.

    A connection that the caller's program has already made is used, and left open.
    """
    private = address in (None, "local")
    if private:  # Ray's switch for loopback, on any system. It is read on import.
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    ray = import_extra("ray", "ray")
    if ray.is_initialized():
        yield ray
        return
    options: dict[str, Any] = {}
    if private:
        options = {"include_dashboard": False, "_node_ip_address": "127.0.0.1"}
        options["num_cpus"] = cores if address is None else None
    with tempfile.TemporaryDirectory() as home:
        try:
            with offline_environment(Path(home)) if private else contextlib.nullcontext():
                ray.init(address or "local", logging_level=logging.ERROR, **options)
        except (ConnectionError, ValueError) as error:
            raise ZooError(f"cannot reach the Ray cluster {address!r}: {error}") from None
        try:
            yield ray
        finally:
            ray.shutdown()
