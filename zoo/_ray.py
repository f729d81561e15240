"""Joins a Ray cluster, or starts a private one."""

import contextlib
import logging
import os
from collections.abc import Iterator
from typing import Any

from zoo.errors import ZooError, import_extra


@contextlib.contextmanager
def connected(address: str | None, cores: int = 1) -> Iterator[Any]:
    """Yields the `ray` module. With no address, starts `cores` workers on loopback, with no dashboard.

    A connection that the caller's program has already made is used, and left open.
    """
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    if address is None:
        os.environ.setdefault(
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0"
        )  # Ray's switch for loopback, on any system.
    ray = import_extra("ray", "ray")
    if ray.is_initialized():
        yield ray
        return
    private = {"num_cpus": cores, "include_dashboard": False, "_node_ip_address": "127.0.0.1"}
    try:
        ray.init(address or "local", logging_level=logging.ERROR, **({} if address else private))
    except (ConnectionError, ValueError) as error:
        raise ZooError(f"cannot reach the Ray cluster {address!r}: {error}") from None
    try:
        yield ray
    finally:
        ray.shutdown()
