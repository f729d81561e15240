"""Summaries over seeds, and the test that the papers use."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

_RESAMPLES = 2000


class Estimate(NamedTuple):
    """`sd` is the sample standard deviation. One seed gives neither it nor an interval."""

    mean: float
    sd: float | None
    seeds: int
    interval: tuple[float, float] | None  # 95%, by the percentile bootstrap, so within the values' range


class TTest(NamedTuple):
    t: float
    degrees: int
    p: float


def estimate(values: Sequence[float]) -> Estimate:
    mean, count = float(np.mean(values)), len(values)
    if count < 2:
        return Estimate(mean, None, count, None)
    sd = float(np.std(values, ddof=1))
    means = np.random.default_rng(0).choice(sorted(values), (_RESAMPLES, count)).mean(1)
    low, high = np.quantile(means, [0.025, 0.975]).clip(min(values), max(values)).tolist()
    return Estimate(mean, sd, count, (low, high))


def t_test(first: Sequence[float], second: Sequence[float]) -> TTest | None:
    """Two-sided, with pooled variance. There is no test with one seed a side, or with no variance."""
    if min(len(first), len(second)) < 2 or not (np.ptp(first) or np.ptp(second)):
        return None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # scipy warns when one side is constant.
        result = stats.ttest_ind(first, second)
    return TTest(float(result.statistic), int(result.df), float(result.pvalue))


def equivalence_p(first: Sequence[float], second: Sequence[float], margin: float) -> float | None:
    """Two one-sided t-tests (TOST). A small value says that the means differ by less than the margin."""
    above, below = (t_test(np.add(first, shift).tolist(), second) for shift in (margin, -margin))
    if above is None or below is None:
        return None
    return float(max(stats.t.sf(above.t, above.degrees), stats.t.cdf(below.t, below.degrees)))
