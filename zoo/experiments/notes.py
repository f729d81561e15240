"""A score's qualifiers, in words."""

from collections.abc import Mapping, Sequence
from typing import Any

# What lowers the worth of a score, and then what says how it was made.
_DOUBTS = {
    "repeated": "{:,} examples are also in training",
    "augmented": "augmentation added {:,} training cases",
    "wrong_answers": "{:,} answers break the rules",
    "unanswered": "{:,} examples have no prediction",
    "replayed": "at least {:.0%} of its episodes also occur in training",
    "shown_in_training": "shown in training: {}",
    "untrained_words": "untrained words: {}",
    "unchecked": "unchecked: {}",
    "edited_code": "code edited since training: {}",
}
_CIRCUMSTANCES = {
    "training_cases": "training cases: {:,}",
    "sample_of": "sampled from {:,}",
    "sampled": "{:,} examples sampled",
    "help": "helped by {}",
    "unfinished": "unfinished, at step {0[0]:,} of {0[1]:,}",
    "unfinished_init": "started from an unfinished run, at step {0[0]:,} of {0[1]:,}",
    "extended_from": "extended from {0[0]:,} steps",
    "rebound": "changed since training: {}",
    "data": "scored on {}",
    "holds_out": "holds out {}",
    "actions": "{} actions",
}
_NAMED = 5  # The items of a list that a note spells out.


def doubts(scores: Mapping[str, Any]) -> list[str]:
    qualifiers, found = scores.get("qualifiers", {}), []
    if qualifiers.get("holds_out") == "examples" and scores.get("seen"):
        rest = scores.get("unseen_accuracy")
        unseen = "none unseen" if rest is None else f"{100 * rest:.2f} on the unseen part"
        found.append(f"{100 * scores['seen']:.3g}% seen in training, {unseen}")
    return found + _worded(qualifiers, _DOUBTS)


def warnings(metrics: Mapping[str, Mapping[str, Any]]) -> list[str]:
    return [f"{split}: {doubt}" for split, scores in metrics.items() for doubt in doubts(scores)]


def notes(scores: Mapping[str, Any]) -> list[str]:
    qualifiers = scores.get("qualifiers", {})
    found = doubts(scores)
    if qualifiers.get("holds_out") in ("episodes", "instructions") and scores.get("seen"):
        found.append(f"{100 * scores['seen']:.3g}% of its instructions seen in training")
    return found + _worded(qualifiers, _CIRCUMSTANCES)


def pooled(runs: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """One split's scores over seeds, as far as notes need them: means of shares, the largest count, every item."""
    merged: dict[str, Any] = {}
    for name, value in (item for scores in runs for item in scores.get("qualifiers", {}).items()):
        before = merged.get(name, value)
        merged[name] = sorted({*before, *value}) if _is_words(value) else max(before, value)
    if merged.pop("sample_of", None):  # Splits differ in size, but their samples share one note.
        merged["sampled"] = min(scores["episodes"] for scores in runs)
    shares = {
        "seen": [scores.get("seen", 0) for scores in runs],
        "unseen_accuracy": [s.get("unseen_accuracy", s["accuracy"]) for s in runs if s.get("seen", 0) < 1],
    }
    return {name: sum(found) / len(found) for name, found in shares.items() if found} | {"qualifiers": merged}


def _worded(qualifiers: Mapping[str, Any], phrases: Mapping[str, str]) -> list[str]:
    found = {name: qualifiers[name] for name in phrases if name in qualifiers}
    return [
        phrases[name].format(_listed(value) if _is_words(value) else value) for name, value in found.items()
    ]


def _is_words(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _listed(words: Sequence[str]) -> str:
    return ", ".join(words[:_NAMED]) + (f" and {len(words) - _NAMED} more" if len(words) > _NAMED else "")
