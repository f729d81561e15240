"""Data files as people really keep them."""

import json
import re
import zipfile

import pytest

import zoo
from support import QUICK_GSCAN, examples, experiment
from zoo.errors import DataError
from zoo.worlds.gscan.dataset import SPLIT_LABELS
from zoo.worlds.gscan.reader import File, read_dataset


def edited(file, change):
    content = json.loads(file.read_text())
    change(content["examples"])
    file.write_text(json.dumps(content))
    return file


def test_spaces_for_commas_and_stray_capitals_read_as_the_clean_file(tiny, tiny_file):
    def spoil(splits):
        for number, example in enumerate(example for split in splits.values() for example in split):
            for field in ("command", "target_commands"):
                example[field] = example[field].replace(",", " ").capitalize()
            scene = example["situation"]
            for placed in (*scene["placed_objects"].values(), scene["target_object"]):
                color = placed["object"]["color"]
                placed["object"]["color"] = color.upper() if number % 2 else f" {color} "

    assert examples(read_dataset(edited(tiny_file, spoil))) == examples(tiny)


def test_one_example_a_line_is_named_as_such(tiny_file):
    tiny_file.write_text("\n".join(map(json.dumps, json.loads(tiny_file.read_text())["examples"]["train"])))
    with pytest.raises(DataError, match="JSON Lines"):
        read_dataset(tiny_file)


def test_of_several_sets_one_must_be_named(tiny, tiny_file, tmp_path, capsys):
    (tmp_path / "other").mkdir()
    (other := tmp_path / "other/relational.json").write_text(tiny_file.read_text().replace("red", "tan"))
    with zipfile.ZipFile(archive := tmp_path / "other/both.zip", "w") as packed:
        packed.write(tiny_file, "gscan/dataset.txt")
        packed.write(other, "more/data-relational.txt")
    for holder in (tmp_path, archive):
        with pytest.raises(DataError, match="several possible data files"):
            read_dataset(holder)
    assert examples(File(path=f"{archive}/gscan").load()) == examples(tiny)
    assert "tan" in File(path=f"{archive}/more/data-relational.txt").load().colors
    with pytest.raises(DataError, match=re.escape("did you mean 'gscan/dataset.txt'")):
        read_dataset(archive / "gscan/datset.txt")
    archive.unlink()
    File(path=str(other.parent)).load()
    assert f"reading {other}" in capsys.readouterr().err


def test_test_rows_in_train_and_broken_answers_are_counted(cli, tiny_file, tmp_path):
    def spoil(splits):
        splits["train"] += splits["test"][:2]
        splits["dev"][0]["target_commands"] += ",stay"

    edited(tiny_file, spoil)
    assert json.loads(cli("data", "check", tiny_file, "--json", status=1))["also_in_train"]["test"] == 2
    metrics = zoo.train("gin/gscan.gin", data=tiny_file, steps=1, out=tmp_path / "run")["metrics"]
    assert (metrics["test"]["seen"], metrics["dev"]["qualifiers"]["wrong_answers"]) == (0.4, 1)


@pytest.mark.parametrize(
    ("overlay", "reached"), [("geca", "BCEF"), ("geca_red_squares", "C"), ("subset", "")]
)
def test_the_history_says_which_splits_stop_being_zero_shot(overlay, reached):
    history = experiment(*QUICK_GSCAN, f"gin/parts/{overlay}.gin").history
    assert "".join(SPLIT_LABELS[name][0] for name in history.augmented) == reached


def test_a_folder_of_reascan_that_would_be_left_out_is_named(tiny_file, tmp_path):
    for folder in ("ReaSCAN-compositional", "ReaSCAN-compositional-b"):
        (tmp_path / "release" / folder).mkdir(parents=True)
        (tmp_path / "release" / folder / "data-compositional-splits.txt").write_bytes(tiny_file.read_bytes())
    with pytest.raises(DataError, match="ReaSCAN-compositional-b is not laid out"):
        File(path=str(tmp_path / "release")).load()
