import gin
import pytest

from support import config
from zoo.config import Bind, bundled_configs, load_config
from zoo.errors import ConfigError
from zoo.experiments.study import load_study

RUNS = [name for name in bundled_configs() if name.count("/") == 1]
STUDIES = [name for name in bundled_configs() if "/studies/" in name]


@pytest.mark.parametrize("name", RUNS)
def test_the_operative_config_gives_the_same_config(name):
    loaded = config(name)
    assert load_config([Bind(loaded.text())]).bindings() == loaded.bindings()


@pytest.mark.parametrize("name", STUDIES)
def test_bundled_studies_are_sound(name, tmp_path):
    configs = load_study([name]).check(tmp_path)
    assert len({loaded.text() for loaded in configs.values()}) == len(configs) > 0


def test_ablations_change_what_they_say():
    base, ablated = config("gin/gscan.gin").bindings(), config("gin/gscan_no_erl.gin").bindings()
    assert {name for name in ablated if ablated[name] != base[name]} == {
        "run.quoted",
        "grounding.attention.regularizer",
        "prediction.per_node.regularizer",
    }
    assert ablated["command.attention.regularizer"] == "@regularizer.entreg"


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        ("regularizer.entrg.noise = 0.2", "did you mean 'regularizer.entreg'"),
        ("regularizer.entreg.nose = 0.2", "did you mean 'noise'"),
        ("INPUT_REGULARISER = @regularizer.identity", "did you mean 'INPUT_REGULARIZER'"),
        ("model.unaided.action = %INPUT_REGULARISER", "did you mean 'INPUT_REGULARIZER'"),
        ("directon/regularizer.entreg.noise = 0.2", "did you mean 'direction'"),
        ("model.unaided.grounding = @memory.lstm", "choose from @grounding.additive, @grounding.attention"),
        ("INPUT_REGULARIZER = @regularizer.identiy", "did you mean 'regularizer.identity'"),
        ("regularizer.entreg.noise = -1", "at least 0"),
        ("run.steps = 'many'", "a whole number"),
        ("memory.lstm.size = 3", "no effect"),
        ("run.device = cpu", "need quotes"),
        ("include 'gscan_no_erll.gin'", "did you mean 'gin/gscan_no_erl.gin'"),
        ("import no_such_module", "cannot import"),
    ],
)
def test_a_mistake_is_reported_with_its_line(tmp_path, line, hint):
    (path := tmp_path / "mine.gin").write_text(f"include 'gin/gscan_unaided.gin'\n\n{line}\n")
    with pytest.raises(ConfigError) as error:
        config(path)
    assert "mine.gin:3" in str(error.value)
    assert hint in str(error.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_string_keeps_its_letters_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "a.gin").write_text("include 'gin/gscan.gin'\nrun.freeze = ['Größe — é']", encoding)
    assert config(tmp_path / "a.gin").root.settings["freeze"] == ["Größe — é"]


def test_a_bundled_overlay_may_include_one_that_has_nothing_to_do(tmp_path):
    assert config("gin/babyai.gin", "gin/parts/modular.gin").find("fusion").name == "fusion.modular"
    (tmp_path / "a.gin").write_text("include 'gin/parts/named_pointing.gin'\nmemory.lstm.size = 8")
    for overlay in ("gin/parts/named_pointing.gin", tmp_path / "a.gin"):
        with pytest.raises(ConfigError, match="has no effect"):
            config("gin/babyai.gin", overlay)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_files_read_alike_however_they_were_saved(tmp_path, encoding, newline):
    (folder := tmp_path / "mes données").mkdir()
    (folder / "base file.gin").write_text(
        "include 'gin/gscan.gin'\n# café\nrun.steps = 7", encoding, newline=newline
    )
    (folder / "é.gin").write_text("include 'base file.gin'\nrun.seed = 3\n", encoding, newline=newline)
    assert (
        config(folder / "é.gin").bindings()
        == config("gin/gscan.gin", "run.steps = 7", "run.seed = 3").bindings()
    )


def test_cycles_and_huge_files_are_refused(tmp_path):
    (tmp_path / "a.gin").write_text("include 'b.gin'")
    (tmp_path / "b.gin").write_text("include 'a.gin'")
    (tmp_path / "huge.gin").write_text("#" * 2**21)
    for source, message in ((tmp_path / "a.gin", "cycle"), (tmp_path / "huge.gin", "limit")):
        with pytest.raises(ConfigError, match=message):
            config(source)
    with pytest.raises(ConfigError, match="contains itself"):
        config("gin/gscan.gin", "regularizer.erl.output = @regularizer.erl")


def test_the_host_project_keeps_its_own_gin_state():
    before = gin.config_str()
    config("gin/gscan.gin")
    assert gin.config_str() == before
