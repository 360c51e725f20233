"""The figures that describe a set of samples."""

from collections.abc import Sequence

STATISTICS = ("min", "median", "mean", "p95", "p99", "max", "mdev")


def summarize(values: Sequence[float]) -> dict[str, float | None]:
    """Each of STATISTICS, or None without samples. `mdev` is ping's: the population deviation."""
    import pandas as pd

    if not len(values):
        return dict.fromkeys(STATISTICS)
    series = pd.Series(values, dtype=float)
    p95, p99 = series.quantile([0.95, 0.99])
    figures = (series.min(), series.median(), series.mean(), p95, p99, series.max())
    return dict(zip(STATISTICS, map(float, (*figures, series.std(ddof=0))), strict=True))
