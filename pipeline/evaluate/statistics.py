"""Paper A's analysis of a table of scores: one row per classifier and version."""

from itertools import combinations

import numpy as np
import pandas as pd
import scikit_posthocs
from pydantic import BaseModel
from scipy import stats
from statsmodels.stats.oneway import anova_oneway

from pipeline.evaluate.metrics import measured

Samples = dict[str, np.ndarray]


class Summary(BaseModel):
    """One classifier over all versions, with the 95% interval of its mean."""

    classifier: str
    mean: float
    median: float
    sd: float | None
    low: float | None
    high: float | None


class Fit(BaseModel):
    """A straight line of a score on GIL. `r` is Pearson's."""

    slope: float
    intercept: float
    r: float
    p: float


class Omnibus(BaseModel):
    statistic: float
    df: list[float]
    p: float


class Pair(BaseModel):
    """Two classifiers. The difference is the first's mean minus the second's."""

    first: str
    second: str
    difference: float
    games_howell_p: float | None
    dscf_p: float | None


class Analysis(BaseModel):
    """What is known about one score. A test that the scores cannot support is None."""

    summaries: list[Summary]
    fits: dict[str, Fit | None]
    pooled_fit: Fit | None
    welch: Omnibus | None
    kruskal_wallis: Omnibus | None
    pairs: list[Pair]


def analyse(scores: pd.DataFrame, metric: str) -> Analysis:
    """`scores` has the columns `classifier`, `gil` and `metric`."""
    groups = {str(name): rows for name, rows in scores.groupby("classifier", sort=False)}
    samples = {name: rows[metric].to_numpy(float) for name, rows in groups.items()}
    return Analysis(
        summaries=[_summary(name, values) for name, values in samples.items()],
        fits={name: _fit(rows["gil"], rows[metric]) for name, rows in groups.items()},
        pooled_fit=_fit(scores["gil"], scores[metric]),
        welch=_welch(samples),
        kruskal_wallis=_kruskal_wallis(samples),
        pairs=_pairs(samples),
    )


def _varies(values: np.ndarray) -> bool:
    return bool(np.ptp(values) > 1e-12)


def _summary(classifier: str, values: np.ndarray) -> Summary:
    mean, sd, low, high = values.mean(), None, None, None
    if len(values) > 1:
        sd = values.std(ddof=1)
        margin = stats.t.ppf(0.975, len(values) - 1) * sd / np.sqrt(len(values))
        low, high = mean - margin, mean + margin
    median = float(np.median(values))
    return Summary(classifier=classifier, mean=mean, median=median, sd=sd, low=low, high=high)


def _fit(gil: pd.Series, values: pd.Series) -> Fit | None:
    if len(values) < 3 or not _varies(gil.to_numpy()) or not _varies(values.to_numpy()):
        return None
    line = stats.linregress(gil, values)
    return Fit(slope=line.slope, intercept=line.intercept, r=line.rvalue, p=line.pvalue)


def _welch(samples: Samples) -> Omnibus | None:
    if len(samples) < 2 or not all(map(_varies, samples.values())):
        return None
    found = anova_oneway(list(samples.values()), use_var="unequal")
    return Omnibus(statistic=found.statistic, df=list(found.df), p=found.pvalue)


def _kruskal_wallis(samples: Samples) -> Omnibus | None:
    if len(samples) < 2 or not _varies(np.concatenate(list(samples.values()))):
        return None
    found = stats.kruskal(*samples.values())
    return Omnibus(statistic=found.statistic, df=[len(samples) - 1], p=found.pvalue)


def _pairs(samples: Samples) -> list[Pair]:
    """Games-Howell's and Dwass-Steel-Critchlow-Fligner's tests of every two classifiers."""
    names, values = list(samples), list(samples.values())
    games_howell = dscf = np.full((len(names), len(names)), np.nan)
    if len(names) > 1 and all(map(_varies, values)):
        games_howell = stats.tukey_hsd(*values, equal_var=False).pvalue
    if len(names) > 1:
        with np.errstate(invalid="ignore"):  # two classifiers tied throughout give NaN
            dscf = scikit_posthocs.posthoc_dscf(values).to_numpy()
    return [
        Pair(
            first=names[first],
            second=names[second],
            difference=values[first].mean() - values[second].mean(),
            games_howell_p=measured(games_howell[first, second]),
            dscf_p=measured(dscf[first, second]),
        )
        for first, second in combinations(range(len(names)), 2)
    ]
