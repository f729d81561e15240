"""The models that ship with the package."""

import math

import pytest

import zoo
from support import config, results
from zoo._pretrained import FOLDER, pretrained_names
from zoo.experiments.base import Selection
from zoo.experiments.folder import RunFolder
from zoo.experiments.history import History
from zoo.experiments.settings import differences

SMALL_DATA = {
    **dict.fromkeys(
        ["reascan", "reascan_first_scene"], ("data.reascan.scale = 0.1", "data.reascan.worlds = 2")
    ),
    **dict.fromkeys(["gscan_unaided", "gscan_first_scene"], ("data.generated.resampling = 1",)),
}


@pytest.mark.parametrize("name", pretrained_names())
def test_each_is_its_bundled_config_and_earns_its_recorded_score(name):
    record = results(FOLDER / name)
    stored = RunFolder(FOLDER / name).stored_config()
    assert differences(stored, config(f"gin/{name}.gin", f"run.seed = {record['seed']}")) == []
    small = SMALL_DATA.get(name, [])
    run = zoo.load(f"pretrained:{name}", bindings=small)
    if small:
        run.history = History()  # Working the real one out would generate the whole data set.
    for split, found in run.evaluate(Selection(episodes=80)).items():
        recorded = record["metrics"][split]["accuracy"]
        sampling_error = math.sqrt(recorded * (1 - recorded) / 80)
        assert found["accuracy"] == pytest.approx(recorded, abs=3 * sampling_error + 0.015), split


def test_they_are_few_megabytes_together(cli):
    assert len(cli("list", "pretrained").splitlines()) == 14
    assert sum(file.stat().st_size for file in FOLDER.glob("*/*")) < 15e6


def test_one_is_watched_without_writing_to_the_package(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert (
        cli("watch", "pretrained:room_put", "--split", "test")
        == "runs/pretrained-room_put/watch/test-0.gif\n"
    )
    assert "did you mean 'room_put'" in cli("evaluate", "pretrained:room_putt", status=2)
    assert "--init" in cli("run", "--gin", "gin/room_put.gin", "--out", "pretrained:room_put", status=2)
