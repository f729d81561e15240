"""A batch in which many rows are equal, stored once each."""

from typing import NamedTuple

from torch import Tensor


class SharedRows(NamedTuple):
    """Stands for `values[which]`, or for `values` itself when `which` is None.

    A grid frame repeats a few tiles, and a batch repeats a few instructions. A layer that treats each
    row alone gives the same result on the distinct rows, at a fraction of the cost. Parts take and return
    plain tensors; this is only what their optional fast paths pass between them.
    """

    values: Tensor  # [distinct, features]
    which: Tensor | None = None

    def dense(self) -> Tensor:
        if self.which is None:
            return self.values
        return self.values.index_select(0, self.which.flatten()).unflatten(0, self.which.shape)


def distinct(codes: Tensor) -> tuple[Tensor, Tensor]:
    """`codes.unique(return_inverse=True)`, faster for small whole numbers."""
    occurs = codes.flatten().bincount() > 0
    return occurs.nonzero().squeeze(1), (occurs.cumsum(0) - 1).take(codes)
