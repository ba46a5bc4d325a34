"""Paper A's plots, and risk against utility."""

from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from pipeline.evaluate.score_table import scores_frame
from pipeline.evaluate.study_result import Option, StudyResult
from pipeline.report.charts import MUTED, chart, legend_below, series_style


def metric_name(metric: str) -> str:
    return metric.upper() if metric in ("auc", "mcc", "gil") else metric


def risk_against_utility(result: StudyResult) -> Markup:
    options = [option for option in result.options if option.auc_loss is not None]
    advice = result.recommendation
    if not options or advice is None:
        return Markup()

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        for place, name in enumerate(
            dict.fromkeys(o.qi_set for o in options if o.k > 1 and o.gil is not None)
        ):
            line = [o for o in options if o.method == "mondrian" and o.qi_set == name]
            _plot_options(axes, line, f"Set {name}", **series_style(place))
            spread_out = _place(line[0])[0] > 1.3 * _place(line[-1])[0]
            for option in (line[0], line[-1]) if spread_out else ():
                _label(axes, option, f"k = {option.k}", series_style(place)["color"])
        for option in (o for o in options if o.method != "mondrian"):
            label, marker = ("Original", "X") if option.method == "original" else ("Synthetic", "*")
            label += " (failed the gate)" if option.gate_passed is False else ""
            _plot_options(axes, [option], label, color="black", marker=marker, markersize=10, ls="")
        if advice.policy:
            axes.plot(*_place(advice.policy), "ko", ms=15, mfc="none", label="Recommended")
        axes.axhline(advice.max_auc_loss, color=MUTED, ls="--", lw=1, label="Most loss allowed")
        axes.set(xscale="log", xlabel="Average risk of re-identification", ylabel="Loss of AUC")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda risk, _: f"{100 * risk:g}%"))
        axes.xaxis.set_minor_formatter(NullFormatter())
        legend_below(figure, axes)

    return chart(draw, "Loss of AUC against risk of re-identification, for each policy", height=4.6)


def against(result: StudyResult, factor: str) -> Markup:
    """Each score and GIL against "k" or "qi_set", averaged over the other."""
    scores = scores_frame(result.scores).sort_values("k", kind="stable")
    scores[factor] = scores[factor].astype(str).where(scores["k"] > 1, "original")
    levels = list(dict.fromkeys(scores[factor]))
    panels = [*result.statistics, "gil"]
    label = "k" if factor == "k" else "Quasi-identifier set"

    def draw(figure: Figure) -> None:
        grid = _panels(figure, len(panels))
        for axes, metric in zip(grid, panels, strict=True):
            series = [("", scores)] if metric == "gil" else _by_classifier(scores)
            for place, (name, rows) in enumerate(series):
                means = rows.groupby(factor)[metric].mean().reindex(levels)
                style = series_style(place) if name else {"color": MUTED, "marker": "o"}
                axes.plot(range(len(levels)), means, label=name, **style)
            axes.set_xticks(range(len(levels)), levels, rotation=45 if len(levels) > 5 else 0)
            axes.set(xlabel=label, title=metric_name(metric))
        legend_below(figure, grid[0])

    return chart(draw, f"Scores and GIL against {label}", height=_height(len(panels)))


def fits(result: StudyResult) -> Markup:
    """Each score against GIL, with a line for each classifier and one through all points."""
    scores = scores_frame(result.scores)
    ends = np.array([scores["gil"].min(), scores["gil"].max()])

    def draw(figure: Figure) -> None:
        grid = _panels(figure, len(result.statistics))
        for axes, (metric, analysis) in zip(grid, result.statistics.items(), strict=True):
            for place, (name, rows) in enumerate(_by_classifier(scores)):
                style = series_style(place)
                axes.plot(rows["gil"], rows[metric], ls="", alpha=0.7, label=name, **style)
                if fit := analysis.fits[name]:
                    axes.plot(ends, fit.intercept + fit.slope * ends, color=style["color"], lw=1)
            title = metric_name(metric)
            if fit := analysis.pooled_fit:
                axes.plot(ends, fit.intercept + fit.slope * ends, "k--", label="All classifiers")
                title += f" (r = {fit.r:.3f})"
            axes.set(xlabel="GIL", title=title)
        legend_below(figure, grid[0])

    return chart(
        draw, "Scores against GIL, with linear fits", height=_height(len(result.statistics))
    )


def box_plots(result: StudyResult) -> Markup:
    groups = _by_classifier(scores_frame(result.scores))

    def draw(figure: Figure) -> None:
        grid = _panels(figure, len(result.statistics))
        for axes, metric in zip(grid, result.statistics, strict=True):
            axes.boxplot(
                [rows[metric] for _, rows in groups],
                tick_labels=[name for name, _ in groups],
                orientation="horizontal",
            )
            axes.set(title=metric_name(metric))
            axes.invert_yaxis()

    return chart(
        draw, "Box plots of each classifier's scores", height=_height(len(result.statistics))
    )


def _by_classifier(scores: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    return [(str(name), rows) for name, rows in scores.groupby("classifier", sort=False)]


def _grid(panels: int) -> tuple[int, int]:
    columns = 2 if panels == 4 else min(panels, 3)
    return -(-panels // columns), columns


def _panels(figure: Figure, count: int) -> list[Axes]:
    return [figure.add_subplot(*_grid(count), place + 1) for place in range(count)]


def _height(panels: int) -> float:
    return 0.6 + 2.9 * _grid(panels)[0]


def _place(option: Option) -> tuple[float, float]:
    return option.risk or 0, option.auc_loss or 0


def _plot_options(axes: Axes, options: list[Option], label: str, **style: Any) -> None:
    risks, losses = zip(*map(_place, options), strict=True)
    gains = [option.cost.difference for option in options if option.cost.difference]
    drawn = axes.plot(risks, losses, label=label, **style)[0]
    bounds = [-gain.high for gain in gains], [-gain.low for gain in gains]
    axes.vlines(risks, *bounds, color=drawn.get_color(), alpha=0.3)


def _label(axes: Axes, option: Option, text: str, color: str) -> None:
    axes.annotate(text, _place(option), (7, 8), textcoords="offset points", color=color, size=8)
