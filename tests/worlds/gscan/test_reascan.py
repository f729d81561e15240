"""ReaSCAN: its meaning, our generator, the release's files, and the grounding that reads its commands."""

import json
import zipfile
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

import zoo
from support import experiment, flags, same_weights, shared, weights
from zoo.components.relational import RelationalGrounding
from zoo.errors import ConfigError, DataError
from zoo.experiments._data_audit import audit
from zoo.experiments._examples import history_of
from zoo.experiments.base import Selection
from zoo.experiments.history import History
from zoo.worlds.gscan.dataset import COLOR, COLUMN, ROW, SHAPE, SIZE, Phrase
from zoo.worlds.gscan.reader import load_dataset
from zoo.worlds.gscan.simulator import mismatches
from zoo.worlds.reascan import _commands as said
from zoo.worlds.reascan._meaning import fitting, referents
from zoo.worlds.reascan._parser import check_referents, parse
from zoo.worlds.reascan._writer import write_reascan
from zoo.worlds.reascan.generator import Reascan

SMALL = ["data.reascan.scale = 0.05", "data.reascan.worlds = 2"]
FILES = ["public/reascan_demo.zip", "../reascan/reference_sample.txt.xz"]


@pytest.fixture(scope="module")
def data():
    return Reascan(scale=0.5, worlds=6).generate()


@pytest.fixture(scope="module")
def few(data):
    return replace(data, splits={name: split[:: len(split) // 8] for name, split in data.splits.items()})


def texts(data, name):
    return np.array([" ".join(phrase.meaning) for phrase in data.phrases])[data.splits[name].phrase]


def meant(text, *objects):
    """Objects are `(color, shape, size, row, column)`."""
    command = np.array(parse(Phrase((), ("push", *text.split())), said.SHAPES, said.COLORS))
    scene = np.array([[said.SHAPES.index(s), said.COLORS.index(c), *rest] for c, s, *rest in objects])
    return np.flatnonzero(referents(command, scene, fitting(command, scene, False))).tolist()


def test_a_middle_size_is_both_small_and_big():
    circles = [("red", "circle", size, 0, size) for size in (1, 2, 3)]
    assert (meant("the small circle", *circles), meant("the big circle", *circles)) == ([0, 1], [1, 2])


def test_and_goes_back_to_the_head_where_that_is_nests():
    scene = [("red", "circle", 1, 0, 0), ("red", "square", 1, 0, 3), ("red", "cylinder", 1, 4, 3)]
    scene += [("red", "circle", 1, 2, 3), ("red", "square", 1, 2, 5)]
    text = "the circle that is in the same row as a square {} in the same column as a cylinder"
    assert (meant(text.format("that is"), *scene), meant(text.format("and"), *scene)) == ([0], [3])


def test_boxes_adjacency_and_that_each_phrase_needs_an_object_of_its_own():
    scene = [("red", "box", 2, 1, 1), *(("red", "circle", 1, *cell) for cell in [(2, 2), (3, 2), (1, 0)])]
    assert meant("the circle that is inside of a box", *scene) == [1]
    assert meant("the circle that is north of a circle", *scene) == [1]
    assert meant("the circle that is next to a circle", *scene) == [1, 2]
    assert meant("the circle that is next to a circle and north of a circle", *scene) == []


def test_the_commands_with_one_clause_are_as_many_as_the_benchmarks():
    drawn = [said.draw_commands(clauses, 10**6, range(6), np.random.default_rng(0)) for clauses in (0, 1)]
    assert list(map(len, drawn)) == [45, 5050]


def test_every_example_follows_the_rules_and_has_one_referent(data):
    assert not any(len(rows) or unparsed for rows, unparsed in check_referents(data).values())
    assert not any(len(mismatches(data, name)) for name in data.splits)


def test_training_lacks_what_each_split_holds_out(data):
    def has(name, *parts):
        return np.all([np.char.find(texts(data, name), part) >= 0 for part in parts], axis=0)

    for name, parts in {"a1": ["yellow square"], "b2": ["same size", "inside of"]}.items():
        assert (has(name, *parts).all(), has("train", *parts).any()) == (True, False)
    assert not any(
        has("train", f"small {color} cylinder".replace("  ", " ")).any() for color in ("", *said.COLORS)
    )
    targets = data.splits["train"].targets()
    assert not (targets[:, [SHAPE, COLOR]] == (3, 2)).all(1).any(), "a red square"
    forms = {name: {data.phrases[p].derivation for p in split.phrase} for name, split in data.splits.items()}
    assert (forms["c1"], forms["c2"]) == ({said.pattern([0, 0, 0, 0])}, {"$OBJ_0 ^ $OBJ_1 ^ $OBJ_2"})
    assert len(forms["train"] - forms["c1"] - forms["c2"]) == 3

    def phrase_sets(name):
        commands = (parse(data.phrases[p], data.shapes, data.colors) for p in set(data.splits[name].phrase))
        return {frozenset(tuple(phrase[:3]) for phrase in command) for command in commands}

    assert not phrase_sets("b1") & phrase_sets("train")
    assert set().union(*phrase_sets("b1")) <= set().union(*phrase_sets("train"))


def statistics(data, name):
    """Of two-clause examples: the share with each relation, with both clauses needed, and the mean objects."""
    split = data.splits[name]
    split = split[
        np.array([phrase.derivation == said.pattern([0, 0, 0]) for phrase in data.phrases])[split.phrase]
    ]
    rows = []
    for phrase, scene in zip(split.phrase[:1500], split.objects[:1500].astype(np.int64), strict=True):
        command = np.array(parse(data.phrases[phrase], data.shapes, data.colors))
        scene = scene[scene[:, SIZE] > 0]
        counts = [
            referents(rest, scene, fitting(rest, scene, False)).sum() for rest in (command[:2], command[::2])
        ]
        rows.append([*np.isin(range(6), command[1:, said.RELATION]), min(counts) > 1, len(scene) / 10])
    return np.mean(rows, axis=0)


def test_two_clause_scenes_are_like_those_of_the_benchmarks_generator(data):
    theirs = statistics(load_dataset(shared(FILES[1])), "two_clauses")
    assert statistics(data, "b1") == pytest.approx(theirs, abs=0.08)


def test_the_shortcut_puts_anchors_along_two_walls(data):
    def along_walls(dataset):
        objects = dataset.splits["c2"].objects
        return (objects[..., [ROW, COLUMN]] == 0).any(-1)[objects[..., SIZE] > 0].mean()

    assert along_walls(data) > 0.5
    assert along_walls(Reascan(scale=0.1, worlds=2, shortcut=False).generate()) == pytest.approx(
        11 / 36, abs=0.03
    )


def test_a_seed_repeats_and_made_up_words_change_only_the_spelling():
    settings = {"scale": 0.02, "worlds": 1, "relations": ["next to", "north of", "inside of"]}
    plain, spelt = (Reascan(3, made_up_words=made_up, **settings).generate() for made_up in (False, True))
    assert (
        plain.digest()
        == Reascan(seed=3, **settings).generate().digest()
        != Reascan(**settings).generate().digest()
    )
    assert np.array_equal(plain.splits["train"].objects, spelt.splits["train"].objects)
    assert not {w for p in plain.phrases for w in p.command} & {w for p in spelt.phrases for w in p.command}
    assert not any(len(rows) or unparsed for rows, unparsed in check_referents(spelt).values())
    with pytest.raises(ConfigError, match="did you mean 'next to'"):
        Reascan(relations=["next too"]).generate()


@pytest.mark.parametrize("name", ["release", "release.zip", "one.txt.gz"])
def test_what_is_written_reads_back_as_one_data_set(few, tmp_path, name):
    write_reascan(few, tmp_path / name)
    read = load_dataset(tmp_path / name)
    assert (read.digest(), list(read.splits)) == (few.digest(), list(few.splits))
    assert (read.labels()["c2"], read.own_name("C2")) == ("C2: Nested clauses", "c2")


def test_the_releases_other_sets_are_left_alone_and_a_fault_names_its_file(few, tmp_path):
    write_reascan(few, folder := tmp_path / "ReaSCAN-v1.1")
    (folder / "ReaSCAN-compositional-b1").rename(folder / "ReaSCAN-compositional-p1-test")
    assert set(few.splits) - set(load_dataset(tmp_path).splits) == {"b1"}
    assert list(load_dataset(folder / "ReaSCAN-compositional-a1").splits) == ["test"]
    (folder / "ReaSCAN-compositional-c1/data-compositional-splits.txt").write_text('{"examples": {"test": [')
    with pytest.raises(DataError, match=r"compositional-c1.*truncated"):
        load_dataset(folder)


def test_the_fields_are_the_releases(tmp_path):
    real = load_dataset(path := shared(FILES[0]))
    write_reascan(replace(real, splits={"test": real.splits["test"][:200]}), tmp_path / "ours.txt")
    with zipfile.ZipFile(path) as archive:
        theirs = json.loads(archive.read("ReaSCAN-compositional-demo/data-compositional-splits.txt"))
    for ours, original in zip(
        json.loads((tmp_path / "ours.txt").read_text())["examples"]["test"],
        theirs["examples"]["test"],
        strict=False,
    ):
        for example in (ours, original):
            example["situation"]["placed_objects"] = sorted(
                map(str, example["situation"]["placed_objects"].values())
            )
        assert ours.items() <= original.items()


def test_the_check_finds_a_second_referent(cli, tmp_path):
    cli("data", "generate", *flags("gin/reascan.gin", *SMALL), "--out", tmp_path)
    assert "--force" in cli(
        "data", "generate", *flags("gin/reascan.gin", *SMALL), "--out", tmp_path, status=2
    )
    assert " 0 mismatches" in cli("data", "check", tmp_path)
    content = json.loads(
        (file := tmp_path / "ReaSCAN-compositional-c1/data-compositional-splits.txt").read_text()
    )
    example = content["examples"]["test"][2]
    example["command"] = example["meaning"] = (
        f"{example['command'].partition(',that')[0]},{example['adverb_in_command']}"
    )
    file.write_text(json.dumps(content))
    assert "example 2)  1 whose target is not the only referent" in cli("data", "check", tmp_path, status=1)


@pytest.mark.parametrize("name", FILES)
def test_the_benchmarks_examples_pass_the_check_and_the_shipped_model_solves_them(cli, name):
    found = json.loads(cli("data", "check", shared(name), "--json"))
    assert (found["not_only_referent"], found["unparsed"]) == ({}, {})
    run = zoo.load("pretrained:reascan")
    run.history = History()  # Working the real one out would generate the whole data set.
    scores = run.evaluate(Selection(episodes=100, data=shared(name)))
    assert min(split["accuracy"] for split in scores.values()) >= 0.97


def test_ambiguous_spatial_commands_are_counted_but_are_no_mismatch(cli):
    found = json.loads(cli("data", "check", shared("../reascan/spatial_sample.txt.xz"), "--json"))
    assert (sum(found["not_only_referent"].values()), found["unparsed"]) == (10, {})


def test_words_of_a_made_up_language_are_learned_and_carry_over_to_more_clauses():
    lines = ["data.reascan.scale = 0.3", "data.reascan.worlds = 3", "data.reascan.made_up_words = True"]
    built = experiment("gin/reascan.gin", *lines, "learner.supervised.batch_size = 64")
    built.learner(180).train(0, 180)
    scores = built.evaluate(Selection(["dev", "c1"], 150))
    assert min(split["grounding"] for split in scores.values()) > 0.9


def test_training_reads_no_note_on_the_answer(few, tmp_path):
    train = few.splits["train"]
    scrambled = replace(
        few,
        phrases=tuple(Phrase(p.command, ("x",), "$OBJ_0", "pull") for p in few.phrases),
        splits={"train": replace(train, target=(train.target + 1) % 13)},
    )
    for name, dataset in {"true": replace(few, splits={"train": train}), "scrambled": scrambled}.items():
        write_reascan(dataset, file := tmp_path / f"{name}.txt")
        lines = ["run.evaluations = 0", "learner.supervised.batch_size = 8"]
        zoo.train("gin/reascan.gin", bindings=lines, data=file, steps=3, out=tmp_path / name)
    assert same_weights(weights(tmp_path / "true"), weights(tmp_path / "scrambled"))


@pytest.mark.parametrize("name", ["relational", "transformer"])
def test_a_spatial_grounding_heeds_places_and_not_the_objects_order(name):
    built = experiment("gin/reascan.gin", *SMALL, f"model.unaided.grounding = @grounding.{name}")
    built.model.grounding.hard, split = False, built.dataset.splits["c1"][:8]
    scenes = [split.objects, split.objects[:, ::-1].copy(), split.objects[..., [0, 1, 2, 4, 3]]]
    first, reordered, moved = (
        built.protocol.play(built.dataset, replace(split, objects=s)).objects for s in scenes
    )
    assert first == pytest.approx(reordered[:, ::-1], abs=1e-6)
    assert abs(first - moved).max() > 1e-5


def test_padding_changes_no_score():
    grounding, words = RelationalGrounding(9, 4), torch.randint(1, 9, (2, 5))
    scene = torch.rand(2, 6, 4) < 0.5, torch.arange(6).expand(2, 6) < 4, torch.randint(1, 4, (2, 6, 5))
    padded = grounding(torch.nn.functional.pad(words, (0, 3)), *scene).objects
    torch.testing.assert_close(padded[:, :4], grounding(words, *(part[:, :4] for part in scene)).objects)


def test_watching_shows_a_frame_for_each_word(cli, tmp_path):
    cli("watch", "pretrained:reascan", *flags(*SMALL), "--split", "C1", "--out", tmp_path)
    (file,) = tmp_path.glob("c1-*.gif")
    data = Reascan(2, scale=0.05, worlds=2).load()
    example = data.splits["c1"][[int(file.stem.partition("-")[2])]]
    with Image.open(file) as gif:
        assert gif.n_frames == len(data.phrases[example.phrase[0]].command) + data.lengths(example)[0] + 1


def test_the_audit_has_a_floor_for_ignoring_the_clauses(few):
    found = audit(few, history_of(few, few))["c1"]
    assert (found["expert"], found["seen_instructions"]) == (1, 0)
    assert found["floors"]["ignores instruction"] < found["floors"]["ignores clauses"] < 1
