"""What the first release's records and calls left unsaid."""

from collections.abc import Collection

from zoo.worlds.gscan.dataset import SPLIT_LABELS


def split_labels(splits: Collection[str]) -> dict[str, str]:
    """They did not say what their splits are called, and gSCAN was the only benchmark that named any."""
    return SPLIT_LABELS if SPLIT_LABELS.keys() & set(splits) - {"test"} else {}
