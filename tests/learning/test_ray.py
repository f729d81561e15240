"""On a real two-node Ray cluster, started here on loopback."""

import contextlib

import pytest
import ray
from ray.cluster_utils import Cluster

from support import QUICK_GSCAN, experiment, flags, results
from zoo._ray import loopback_only, offline_environment


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    node = {"num_cpus": 1, "object_store_memory": 100 * 2**20, "node_ip_address": "127.0.0.1"}
    with loopback_only():
        with offline_environment(tmp_path_factory.mktemp("home")):
            cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
            cluster.add_node(**node)
            ray.init(cluster.address, log_to_driver=False)
        yield cluster.address
        ray.shutdown()
        cluster.shutdown()


def test_actors_on_two_nodes_learn_a_grid_task_and_outlive_a_kill(address):
    built = experiment(
        "gin/grid_put_wide_scrolling.gin",
        "gin/parts/ray.gin",
        f"actors.ray.address = '{address}'",
        "world.grid.window = 9",
        "world.grid.task = @task.lift",
        "task.lift.trained = ['mug']",
        "task.lift.held_out = ['pen']",
        "task.lift.colors = ['red']",
        "learner.vtrace.unroll = 10",
        "guidance.expert.weight = 1.0",
    )
    before = built.monitor()["train"]
    with contextlib.closing(built.learner(50_000)) as learner:
        first = learner.train(0, 10_000)
        nodes = [
            actor.__ray_call__.remote(lambda _: ray.get_runtime_context().get_node_id())
            for actor in learner.collector.actors
        ]
        assert len(set(ray.get(nodes))) == 2
        ray.kill(learner.collector.actors[0])
        second = learner.train(10_000, 50_000)
        assert len(learner.collector.actors) == 2
    assert (first["actors_replaced"], second["actors_replaced"]) == (0, 1)
    assert 0 < second["policy_lag"] < 3
    assert before < 0.4
    assert (built.history.objects, built.history.help) == ({"red mug", "red pen"}, {"an expert's actions"})
    assert built.monitor()["train"] > 0.7


def test_a_study_runs_on_the_cluster(address, cli, tmp_path):
    cli("study", *flags(*QUICK_GSCAN), "--seeds", 1, "--ray", address, "--out", tmp_path)
    assert results(tmp_path / "gscan/seed-1")["seed"] == 1
