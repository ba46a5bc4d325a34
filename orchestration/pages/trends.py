"""A dataset's figures over time."""

import threading
from dataclasses import dataclass, field
from datetime import date, timedelta

from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, DateFormatter, date2num
from matplotlib.figure import Figure

from pipeline.release.releases import RELEASED
from pipeline.release.runs import Run
from pipeline.report.charts import COLORS, chart
from pipeline.steps.summary import ReleaseSummary
from pipeline.warehouse.scores import Evaluation

_drawing = threading.Lock()  # Matplotlib's settings are global, and requests run in threads


@dataclass(frozen=True)
class Trend:
    title: str
    points: list[tuple[date, float]]
    intervals: list[tuple[date, float, float]] = field(default_factory=list)


def draw(
    releases: list[ReleaseSummary], runs: list[Run], evaluations: list[Evaluation]
) -> Markup | None:
    trends = [trend for trend in _trends(releases, runs, evaluations) if trend.points]
    if not trends:
        return None
    rows = (len(trends) + 1) // 2

    def panels(figure: Figure) -> None:
        for position, trend in enumerate(trends, start=1):
            _panel(figure.add_subplot(rows, 2, position), trend)

    with _drawing:
        return chart(panels, "; ".join(t.title for t in trends), width=10, height=2.3 * rows)


def _trends(
    releases: list[ReleaseSummary], runs: list[Run], evaluations: list[Evaluation]
) -> list[Trend]:
    out = [release for release in releases if release.state in RELEASED]
    has_pool = all(release.method == "mondrian" for release in releases)
    pooled = {
        run.night: run.tally.unreleased
        for run in reversed(runs)
        if has_pool and run.tally and run.tally.released_before
    }
    scored = {evaluation.evaluated_at.date(): evaluation for evaluation in evaluations}
    return [
        Trend("Rows in each release", [(release.night, release.rows) for release in out]),
        Trend(
            "Detail lost in each release (GIL, %)",
            [(release.night, 100 * release.loss["gil"]) for release in out if release.loss],
        ),
        Trend("Records in the pool each night", sorted(pooled.items())),
        Trend(
            "A model trained in the warehouse (AUC; 0.5 is chance)",
            [(day, e.auc) for day, e in scored.items() if e.auc is not None],
            [(day, e.auc_low, e.auc_high) for day, e in scored.items() if e.auc_low and e.auc_high],
        ),
    ]


def _panel(axes: Axes, trend: Trend) -> None:
    days, values = zip(*trend.points, strict=True)
    axes.plot(date2num(days), values, marker="o", markersize=3, clip_on=False)
    for day, low, high in trend.intervals:
        axes.vlines(date2num(day), low, high, color=COLORS[0], alpha=0.4)
    margin = max(timedelta(days=2), (max(days) - min(days)) / 25)
    axes.set_xlim(date2num(min(days) - margin), date2num(max(days) + margin))
    axes.xaxis.set_major_locator(AutoDateLocator(minticks=3, maxticks=6))
    axes.xaxis.set_major_formatter(DateFormatter("%-d %b\n%Y"))
    if trend.intervals:
        axes.set_ylim(min(0.5, axes.get_ylim()[0]), 1)
    elif 0 < min(values) < max(values) / 50:  # a first release dwarfs the later ones
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:,g}")
    else:
        axes.set_ylim(0, 1.1 * max(values) or 1)
    axes.set_title(trend.title, loc="left")
