"""A swap keeps every value that was set, and a change that would be lost is refused."""

import itertools
import json
from typing import Annotated

import pytest

import registry
from registry import Count, Kind, Sense
from registry._annotations import mark_of
from support import QUICK_AGENT, QUICK_GSCAN, SMALL_BATCH, config, flags, members
from zoo.components.language import BagOfWords
from zoo.config import Part
from zoo.errors import ConfigError

BASES = ["gscan_no_erl", "gscan_unaided", "grid_collect", "room_put", "room_classifier"]
REQUIRED = {
    "task.grammar": "shapes = ['hat', 'mug']\nsplits = {'a': @split.length}",
    "data.file": "path = 'd.txt'",
    "world.gymnasium": "id = 'X-v0'",
}
REQUIRED |= {"task.mixture": "tasks = [@task.negation]", "task.curriculum": "tasks = [@task.negation]"}
MUON = "learner.supervised.optimizer = @optimizer.muon"
PPO = "experiment.situated.learner = @learner.ppo"


def slots(part, path=()):
    for name, value in part.settings.items():
        if isinstance(value, Part):
            yield (*path, name), part, mark_of(part.entry.settings[name].annotation, Kind).name
            yield from slots(value, (*path, name))


def moves(old, new, path=()):
    """Each setting that two trees have in the same place and sense, with another value."""
    for name in old.settings.keys() & new.settings.keys():
        before, after = old.settings[name], new.settings[name]
        senses = {mark_of(part.entry.settings[name].annotation, Sense) for part in (old, new)}
        if isinstance(before, Part):
            if before.entry != after.entry and len(senses) == 1:
                yield (*path, name), new
            yield from moves(before, after, (*path, name))
        elif before != after and len(senses) == 1:
            yield (*path, name), new


@pytest.mark.parametrize("base", BASES)
def test_every_member_of_every_kind_swaps_in_alone(base):
    before = config(file := f"gin/{base}.gin")
    tree = list(slots(before.root))
    for (owner, name), kind in {(o.name, path[-1]): kind for path, o, kind in tree}.items():
        places = {path for path, o, _ in tree if o.name.endswith(owner) and path[-1] == name}
        for member in members(kind):
            if member in {part.name for part in before.parts()}:  # It keeps the settings of its other slot.
                continue
            needed = [f"{member}.{line}" for line in REQUIRED.get(member, "").splitlines()]
            try:
                after = config(file, f"{owner}.{name} = @{member}", *needed)
            except ConfigError as error:
                if base == "gscan_unaided" and "does not reach the scope 'direction" in str(error):
                    continue
                raise
            for path, part in moves(before.root, after.root):
                if path not in places:
                    assert any(path[: len(place)] == place for place in places), (member, path)
                    assert f"{part.name}.{path[-1]}" not in before._written, (member, path)


def test_no_erl_survives_another_prediction():
    swapped = config("gin/gscan_no_erl.gin", "model.assisted.prediction = @prediction.per_type")
    assert swapped.bindings()["prediction.per_type.regularizer"] == "@regularizer.identity"


def test_the_expert_and_muon_survive_another_learner():
    before, after = config("gin/room_lift.gin").bindings(), config("gin/room_lift.gin", PPO).bindings()
    renamed = {name.replace("vtrace", "ppo"): value for name, value in before.items()}
    moved = {name for name in renamed.keys() & after.keys() if renamed[name] != after[name]}
    assert moved == {"experiment.situated.learner", "learner.ppo.trace_decay"}
    assert (after["learner.ppo.optimizer"], after["guidance.expert.point"]) == ("@optimizer.muon", "1.0")


@pytest.mark.parametrize(
    ("base", "overlays", "expected"),
    [
        ("grid_put_fixed", ["ray", "ppo"], {"learner.ppo.actors": "@actors.ray"}),
        (
            "gscan_fast",
            ["no_erl", "no_nodeout"],
            {"prediction.per_type.regularizer": "@regularizer.identity"},
        ),
        (
            "gscan_unaided",
            ["no_erl", "no_nodeout", "no_entreg"],
            {"direction/prediction.per_type.regularizer": "@direction/regularizer.identity"},
        ),
        ("room_lift", ["no_pointing", "ray", "agent_entreg"], {"guidance.expert.point": "0.0"}),
    ],
)
def test_overlays_compose_in_any_order(base, overlays, expected):
    found = [
        config(f"gin/{base}.gin", *(f"gin/parts/{name}.gin" for name in order)).bindings()
        | {"run.quoted": ""}
        for order in itertools.permutations(overlays)
    ]
    assert all(bindings == found[0] for bindings in found)
    assert expected.items() <= found[0].items()


@pytest.mark.parametrize("order", [("subset", "geca"), ("geca", "subset")])
def test_transforms_add_up_in_the_order_given(order):
    found = config("gin/gscan.gin", *(f"gin/parts/{name}.gin" for name in order)).bindings()
    assert found["experiment.gscan.transforms"] == "[@transform.{}, @transform.{}]".format(*order)


@pytest.mark.parametrize("order", [1, -1])
def test_a_line_for_the_old_part_never_overrides_its_own_files_line_for_the_new(order, tmp_path):
    lines = ["learner.ppo.discount = 0.5", "learner.vtrace.discount = 0.6  # if used"][::order]
    (overlay := tmp_path / "both.gin").write_text("\n".join(lines))
    assert config("gin/room_put.gin", PPO, overlay).bindings()["learner.ppo.discount"] == "0.5"
    overlay.write_text("\n".join(lines).replace("# if used", ""))
    with pytest.raises(ConfigError, match=r"learner\.vtrace"):
        config("gin/room_put.gin", PPO, overlay)


def test_an_overlay_with_lines_for_two_tasks_gives_each_its_own(tmp_path):
    (overlay := tmp_path / "tasks.gin").write_text(
        "task.lift.colors = ['red', 'blue']  # if used\ntask.negation.positives = 2  # if used"
    )
    found = config("gin/room_negation.gin", overlay).bindings()
    assert found == config("gin/room_negation.gin").bindings() | {"task.negation.positives": "2"}


@pytest.mark.parametrize("order", [1, -1])
def test_the_small_encoders_channels_never_go_to_the_papers(order, tmp_path):
    lines = ["vision.strided.channels = (8, 8, 8)  # if used", "learner.vtrace.cooldown = 0.5"]
    (overlay := tmp_path / "narrow.gin").write_text("\n".join(lines))
    found = config("gin/room_put.gin", *["gin/parts/paper_scale.gin", overlay][::order]).bindings()
    assert found["vision.residual.channels"] == "(64, 64, 32)"


def test_guidance_goes_on_ppo():
    found = config("gin/grid_put_scrolling.gin", "gin/parts/ppo.gin", "gin/parts/guided.gin").bindings()
    assert found["learner.ppo.guidance"] == "@guidance.expert"


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        (
            ["gin/gscan_no_erl.gin", "gin/gscan_fast.gin"],
            "second time, which undoes .* of gin/parts/no_erl.gin",
        ),
        (["gin/gscan.gin", "optimizer.adam.learning_rate = 0.5", MUON], "does not use optimizer.adam"),
        (
            ["gin/gscan_unaided.gin", "regularizer.entreg.noise = 0.0"],
            "not reach the scope 'direction/inputs'",
        ),
        (
            ["gin/gscan.gin", "experiment.gscan.transforms = [@subset]", "gin/parts/geca.gin"],
            "@transform.subset",
        ),
        (["gin/gscan.gin", "data.generated.colors = ['red' 'yellow']"], "a comma is missing"),
    ],
)
def test_a_change_that_would_be_lost_is_refused(lines, said):
    with pytest.raises(ConfigError, match=said):
        config(*lines)


def test_a_binding_reaches_the_scopes_of_a_stored_config_that_only_inherit_it(tmp_path):
    (stored := tmp_path / "config.gin").write_text(config("gin/gscan_unaided.gin").text())
    found = config(stored, "command.attention.temperature = 0.5").bindings()
    assert found["direction/command.attention.temperature"] == "0.5"


@pytest.mark.parametrize(
    "lines", [[*QUICK_GSCAN, MUON], [*QUICK_AGENT, "gin/parts/reward_alone.gin", *SMALL_BATCH]]
)
def test_a_swap_that_loses_nothing_of_the_users_is_silent(cli, tmp_path, lines):
    assert cli("run", *flags(*lines), "--steps", 1, "--out", tmp_path, both=True).err == ""


def test_a_plugin_keeps_what_it_shares_in_the_same_sense(own_registry):
    @registry.register("language", "same")
    def same(vocabulary, *, size: Count = 5):
        return BagOfWords(vocabulary, size=size)

    @registry.register("language", "other")
    def other(vocabulary, *, size: Annotated[Count, Sense("letters")] = 5):
        return BagOfWords(vocabulary)

    for name, size in (("same", "64"), ("other", "5")):
        swapped = config("gin/grid_put_fixed.gin", f"agent.situated.language = @language.{name}")
        assert swapped.bindings()[f"language.{name}.size"] == size


def test_a_value_follows_its_slot_there_and_back():
    there = ["agent.situated.memory = @memory.gru", "memory.gru.size = 7"]
    found = config("gin/grid_put_fixed.gin", *there, "agent.situated.memory = @memory.lstm").bindings()
    assert (found["memory.lstm.size"], found["memory.lstm.skip"]) == ("7", "True")


@pytest.mark.parametrize(
    "lines",
    [
        ["gin/room_lift.gin", "world.grid.time_limit = 9"],
        ["gin/grid_collect.gin", "optimizer.adam.learning_rate = 0.1"],
        ["gin/gscan_seq2seq.gin", "gin/parts/no_nodeout.gin"],
        ["gin/room_classifier.gin", "gin/parts/ray.gin"],
    ],
)
def test_a_binding_that_reaches_nothing_is_still_refused(lines):
    with pytest.raises(ConfigError, match="no effect"):
        config(*lines)


def test_zoo_config_shows_a_config_or_a_difference(cli, tmp_path):
    (file := tmp_path / "shown.gin").write_text(cli("config", *flags("gin/room_lift.gin", PPO)))
    assert config(file).bindings() == json.loads(cli("config", *flags("gin/room_lift.gin", PPO), "--json"))
    command = ["config", *flags("gin/gscan.gin", "run.steps = 5"), "--against", "gin/gscan.gin"]
    assert cli(*command) == "- run.steps = 10000\n+ run.steps = 5\n"
    assert json.loads(cli(*command, "--json")) == {"run.steps": {"against": "10000", "value": "5"}}


def test_a_stored_configs_defaults_are_not_taken_for_choices(tmp_path):
    (stored := tmp_path / "config.gin").write_text(
        config("gin/room_lift.gin", "task.lift.colors = ['red']").text()
    )
    swap = "world.room.task = @task.put"
    assert (
        config(stored, swap).bindings()
        == config("gin/room_lift.gin", "task.lift.colors = ['red']", swap).bindings()
    )
