"""A private Ray contacts nothing beyond this machine."""

import os

import pytest

from support import python
from zoo._ray import connected, offline_environment

# Loaded by every Python process that Ray starts. It refuses an outside address before anything is sent.
RECORDER = """
import os, sys

def note(line):
    with open(os.environ["RECORD"], "a") as file:
        print(line, file=file)

def audit(event, arguments):
    host = None
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event == "open" and str(arguments[0]).endswith("ray_bootstrap_config.yaml"):
        if "dashboard.py" in sys.argv[0]:
            note("read the cluster config")
    if host not in (None, "", "localhost", "127.0.0.1", "::1", os.uname().nodename):
        note(f"refused {host}")
        raise ConnectionRefusedError(host)

sys.addaudithook(audit)
"""
PROGRAM = """
import os, pathlib, time
import tianshou.env  # It imports Ray.
from zoo._ray import connected

with connected(None) as ray:
    print(ray.get(ray.remote(lambda: 6 * 7).remote(), timeout=60), ray.nodes()[0]["NodeManagerAddress"])
    for _ in range(600):
        if pathlib.Path(os.environ["RECORD"]).read_text():
            break
        time.sleep(0.1)
    time.sleep(1)
"""


def test_the_offline_home_spares_ray_its_question_to_cloud_providers(tmp_path, monkeypatch):
    usage_lib, asked = pytest.importorskip("ray._common.usage.usage_lib"), []
    monkeypatch.setattr(usage_lib, "get_cloud_from_metadata_requests", lambda: asked.append(1))
    with offline_environment(tmp_path):
        usage_lib.get_cluster_config_to_report(os.path.expanduser("~/ray_bootstrap_config.yaml"))
    assert not asked
    usage_lib.get_cluster_config_to_report(str(tmp_path / "absent.yaml"))
    assert asked


@pytest.mark.parametrize("address", [None, "local"])
def test_loopback_holds_though_ray_was_imported_first(address, monkeypatch):
    """Ray's own search for its address runs in compiled code, so a stub stands in for it."""
    ray, found = pytest.importorskip("ray"), []
    services = ray._private.services

    def init(*arguments, _node_ip_address, **options):
        found.append(services.resolve_ip_for_localhost(_node_ip_address))
        found.append(os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"])

    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "1")
    monkeypatch.setattr(ray._private.ray_constants, "ENABLE_RAY_CLUSTER", True)
    monkeypatch.setattr(services, "node_ip_address_from_perspective", lambda *_: "the network")
    monkeypatch.setattr(ray, "init", init)
    monkeypatch.setattr(ray, "is_initialized", lambda: False)
    monkeypatch.setattr(ray, "shutdown", lambda: None)
    with connected(address):
        assert found == ["127.0.0.1", "0"]
    assert services.get_node_ip_address() == "the network"  # A later connection to a real cluster needs it.


def test_a_private_ray_stays_on_loopback(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(RECORDER)
    (record := tmp_path / "record.txt").touch()
    environment = {name: value for name, value in os.environ.items() if "proxy" not in name.lower()}
    done = python("-c", PROGRAM, env=environment | {"PYTHONPATH": str(tmp_path), "RECORD": str(record)})
    assert done.stdout.strip() == "42 127.0.0.1", done.stderr
    assert record.read_text() == "read the cluster config\n"
