"""Paper B's plots."""

from collections.abc import Callable

from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from pipeline.evaluate.comparison_result import Compared, Comparison
from pipeline.report.charts import MUTED, chart, legend_below, series_style

_PER_ROW = 4


def dimension_wise(result: Comparison) -> Markup:
    """Real against synthetic, a point for each feature or column, and a panel for each table."""
    plots: dict[str, tuple[list[float], Callable[[Compared], list[float]]]] = {
        "mean": (result.reference.feature_means, lambda table: table.fidelity.feature_means),
        "F1": (result.reference.column_f1, lambda table: table.fidelity.column_f1),
    }
    tables = len(result.tables)
    columns = 2 if tables == 1 else min(tables, _PER_ROW)
    cells_per_plot = 1 if tables == 1 else -(-tables // columns) * columns
    rows = 2 * cells_per_plot // columns

    def draw(figure: Figure) -> None:
        for number, (measure, (real, synthetic_of)) in enumerate(plots.items()):
            for place, table in enumerate(result.tables):
                axes = figure.add_subplot(rows, columns, number * cells_per_plot + place + 1)
                axes.axline((0, 0), slope=1, color=MUTED, lw=0.8)
                axes.plot(real, synthetic_of(table), ls="", alpha=0.6, **series_style(place))
                ends = [*real, *(value for each in result.tables for value in synthetic_of(each))]
                top = max([*ends, 0.01])
                limits = min([*ends, 0]) - top / 20, top * 1.05
                axes.set(xlim=limits, ylim=limits, aspect=1, title=table.name)
                axes.set(xlabel=f"Real {measure}", ylabel=f"Synthetic {measure}")

    side = min(3.4, 9 / columns)
    description = "Synthetic against real: means of features, and F1 of predicting each column"
    return chart(draw, description, width=side * columns, height=side * rows)


def utility(result: Comparison) -> Markup:
    real = result.reference.utility
    assert real is not None
    classifiers = list(real.by_classifier)
    series = [("Real rows", real, {"color": "black", "marker": "|", "markersize": 14})]
    series += [
        (table.name, table.utility, series_style(place))
        for place, table in enumerate(result.tables)
        if table.utility
    ]
    titles = {"auroc": "AUROC", "auprc": "AUPRC", "f1": "F1", "accuracy": "Accuracy"}

    def draw(figure: Figure) -> None:
        grid = figure.subplots(1, len(titles), sharey=True)
        for axes, (metric, title) in zip(grid, titles.items(), strict=True):
            for name, found, style in series:
                figures = [getattr(found.by_classifier[each], metric) for each in classifiers]
                axes.plot(figures, classifiers, ls="", label=name, **style)
            axes.set(title=title)
        grid[0].invert_yaxis()
        legend_below(figure, grid[0])

    return chart(draw, "Four metrics of seven classifiers, trained on each table")


def augmentation(result: Comparison) -> Markup:
    def draw(figure: Figure) -> None:
        grid = figure.subplots(1, 2)
        for axes, metric in zip(grid, ("f1", "auroc"), strict=True):
            for place, table in enumerate(result.tables):
                shares = [step.share for step in table.augmentation]
                figures = [getattr(step.mean, metric) for step in table.augmentation]
                axes.plot(shares, figures, label=table.name, **series_style(place))
            axes.set(xlabel="Synthetic rows added, of the real", title=f"Mean {metric.upper()}")
            axes.xaxis.set_major_formatter(PercentFormatter(1))
        legend_below(figure, grid[0])

    return chart(draw, "Mean F1 and AUROC as balanced synthetic rows are added")
