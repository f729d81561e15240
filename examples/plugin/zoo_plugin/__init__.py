"""An encoder and a task. The entry point in pyproject.toml makes the zoo import this module."""

from collections.abc import Sequence

from torch import Tensor, nn

from registry import Count, register
from zoo.components.language import Language
from zoo.worlds.tasks import Goal, Task


@register("language", "max_pool")
class MaxPool(Language):
    """The largest value of each feature over the words."""

    def __init__(self, vocabulary: int, *, size: Count = 64) -> None:
        super().__init__()
        self.size = size
        self.embedding = nn.Embedding(vocabulary, size, padding_idx=0)

    def forward(self, words: Tensor) -> Tensor:
        return self.embedding(words).relu().amax(1)


@register("task", "avoid_color")
class AvoidColor(Task):
    """Reach the object that lacks a color. The last color is only ever asked for, never avoided, in training."""

    def __init__(self, *, colors: Sequence[str] = ("red", "green", "blue", "yellow")) -> None:
        reach = [Goal(f"reach {color}", "touch", color=color) for color in colors]
        avoid = [Goal(f"avoid {color}", "touch", color=color, negated=True) for color in colors]
        super().__init__(["ball", "hat", "can"], colors, train=[reach, avoid[:-1]], test=avoid[-1:])
