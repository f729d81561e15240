"""Limits on the size of an update, so that a slip of the keyboard is refused before memory runs out."""

from registry import ConfigError
from zoo.models.base import BaseAgent

MAX_BATCH = 2**20
MAX_FRAME_BYTES = 16 * 2**30


def check_frames(agent: BaseAgent, frames: int, what: str) -> None:
    """`what` names the settings that make a learner hold so many frames at once."""
    size = frames * agent.spaces.height * agent.spaces.width * 3
    if frames > MAX_BATCH or size > MAX_FRAME_BYTES:
        raise ConfigError(
            f"{what} is {frames:,} frames, or {size / 2**30:,.1f} GiB of pixels; "
            f"the limits are {MAX_BATCH:,} and {MAX_FRAME_BYTES >> 30} GiB"
        )
