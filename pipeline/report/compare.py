"""A comparison as one page: every table side by side, next to what real rows score."""

from collections.abc import Iterator
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from pipeline.evaluate.comparison_result import Compared, Comparison, Reference
from pipeline.report import compare_charts
from pipeline.report.page import decimal, percent, render, write_page

WORST_COLUMNS = 15


class Row(NamedTuple):
    aspect: str
    label: str
    meaning: str
    cells: list[str]  # for real rows, then for each synthetic table


_SHARES = ("fidelity.missing_gap", "closeness.copies")
_MEASURES = {
    "Fidelity": [
        ("Shape error, %", "fidelity.shape", 2, "Each column's distribution."),
        ("Trend error, %", "fidelity.trend", 2, "The relation of each pair of columns."),
        ("Detection AUC", "fidelity.detection_auc", 3, "0.5 means a model cannot tell them apart."),
        ("Dimension-wise probability", "fidelity.probability_rmse", 4, "RMSE of the means."),
        ("Dimension-wise prediction", "fidelity.prediction_rmse", 4, "RMSE of the columns' F1."),
        ("MMD", "fidelity.mmd", 4, "The joint distribution; about 0 when alike."),
        ("Widest gap in missing values", "fidelity.missing_gap", 1, "In any one column."),
    ],
    "Privacy": [
        ("DCR, median", "closeness.dcr", 3, "Well below the real rows' figure suggests copying."),
        ("DCR, 5th percentile", "closeness.dcr_5th_percentile", 3, "The same, for the closest."),
        ("Exact copies", "closeness.copies", 2, "Rows equal to a training row."),
        ("Membership AUC", "membership.auc.value", 3, "0.5 means the attack is a coin toss."),
        ("MIR", "membership.mir", 3, "The attack's best F1. Read it beside the next row."),
        ("MIR by chance", "membership.mir_by_chance", 3, "The F1 of claiming everyone."),
    ],
    "Utility": [
        ("AUROC", "utility.mean.auroc", 3, "Means of seven classifiers, tested on the holdout."),
        ("AUPRC", "utility.mean.auprc", 3, ""),
        ("F1", "utility.mean.f1", 3, ""),
        ("Accuracy", "utility.mean.accuracy", 3, ""),
    ],
}


def write_report(result: Comparison, path: Path | str) -> None:
    page = render(
        "compare.html",
        result=result,
        summary=list(summary_rows(result)),
        worst_columns=_worst_columns(result),
        charts=compare_charts,
    )
    write_page(page, path)


def summary_rows(result: Comparison) -> Iterator[Row]:
    subjects: list[Reference | Compared] = [result.reference, *result.tables]
    for aspect, measures in _MEASURES.items():
        for label, path, digits, meaning in measures:
            figures = [_figure(subject, path) for subject in subjects]
            if any(figure is not None for figure in figures):
                show = percent if path in _SHARES else decimal
                yield Row(aspect, label, meaning, [show(figure, digits) for figure in figures])


def _figure(subject: object, path: str) -> float | None:
    """None where the subject lacks that part, as real rows lack a membership attack."""
    try:
        return attrgetter(path)(subject)
    except AttributeError:
        return None


def _worst_columns(result: Comparison) -> list[str]:
    errors = [table.fidelity.shape_by_column for table in result.tables]
    return sorted(errors[0], key=lambda name: -max(each[name] for each in errors))[:WORST_COLUMNS]
