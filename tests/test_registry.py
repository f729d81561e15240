from collections.abc import Sequence
from typing import Literal

import gin
import pytest

import registry
from registry import ConfigError, Count, Fraction, Positive
from support import members


@pytest.fixture
def widget(monkeypatch):
    monkeypatch.setattr(registry._entries, "_ENTRIES", dict(registry._entries._ENTRIES))

    with gin.config.interactive_mode():

        @registry.register("toy", "widget")
        def build(size, *, gain: Positive = 2.0):
            """Multiplies.

            And more.
            """
            return size * gain

    yield build
    gin.clear_config()


def test_one_decorator_gives_both_names(widget):
    entry = registry.get("toy.widget")
    assert (entry.target, entry.summary, entry.defaults()) == (widget, "Multiplies.", {"gain": "2.0"})
    gin.parse_config("toy.widget.gain = 5")
    assert gin.get_configurable("toy.widget")(2) == 10
    assert widget(2) == 4, "a binding leaked into a plain call"


def test_a_duplicate_name_is_refused(widget):
    with pytest.raises(ConfigError, match="already registered"):
        registry.register("toy", "widget")(lambda: None)


def test_an_unknown_name_lists_the_closest(widget):
    with pytest.raises(ConfigError, match=r"did you mean 'toy\.widget'"):
        registry.get("toy.wdget")


def test_wildcards_and_ambiguity():
    assert members("*.lstm") == ["command.lstm", "language.lstm", "memory.lstm"]
    with pytest.raises(ConfigError, match=r"language\.lstm or memory\.lstm"):
        registry.get("lstm")


@pytest.mark.parametrize("selector", members("*"))
def test_every_component_has_a_summary_and_defaults_that_fit(selector):
    entry = registry.get(selector)
    assert entry.summary.endswith(".")
    assert [name for name in entry.settings if not entry.explanations.get(name, "").endswith(".")] == []
    for setting in entry.settings.values():
        if isinstance(setting.default, int | float | str):
            assert registry.complaint(setting.default, setting.annotation) is None


@pytest.mark.parametrize(
    ("annotation", "good", "bad"),
    [
        (Count, 1, [0, 1.5, True, "1", None]),
        (Fraction, 1, [-0.1, 1.1, float("nan")]),
        (Positive | None, None, [0, float("inf")]),
        (Sequence[Count], [1, 2], [1, [1, 0]]),
        (Literal["a", "b"], "a", ["c", 1]),
    ],
)
def test_values_are_checked_against_annotations(annotation, good, bad):
    assert registry.complaint(good, annotation) is None
    assert all(registry.complaint(value, annotation) for value in bad)
