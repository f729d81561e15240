import numpy as np
import pytest

from zoo.learning.samplers import Balanced, Uniform

LABELS = np.array([[0, 2]] * 5000 + [[1, -1]] * 4999 + [[0, 3]])


@pytest.mark.parametrize(("sampler", "share"), [(Uniform, 0.0001), (Balanced, 0.02)])
def test_the_share_of_a_rare_label(sampler, share):
    rows = np.concatenate([sampler(LABELS).draw(1000).rows for _ in range(20)])
    assert (rows == 9999).mean() == pytest.approx(share, abs=0.001)
    assert (rows < 5000).mean() == pytest.approx(0.5, abs=0.03)


def test_top_ups_leave_half_of_a_batch_alone():
    labels = np.concatenate([np.zeros(10**5), np.arange(1, 200)]).astype(int)[:, None]
    assert (Balanced(labels).draw(256).rows >= 10**5).mean() == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("focused", [True, False])
def test_a_focused_top_up_counts_only_the_rare_output(focused):
    rows, counted = Balanced(LABELS, focused=focused).draw(1000)
    assert counted[:20].tolist() == [[not focused, True]] * 20
    assert (rows[:20] == 9999).all()
    assert counted[20:].all()
