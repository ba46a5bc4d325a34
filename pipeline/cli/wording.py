"""Puts runs, releases and scores into words."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pipeline.steps.summary import ReleaseSummary, RunSummary
    from pipeline.warehouse.scores import Evaluation


def run_lines(run: "RunSummary") -> Iterator[str]:
    if run.release:
        yield from release_lines(run.release)
    else:
        yield f"{run.dataset}: nothing released. {run.message}"
        if run.report:
            yield f"  Report:  {run.report}"
    held_for = run.release.holds if run.release and run.release.state == "waiting" else []
    yield from (f"  Warning: {warning}" for warning in run.warnings if warning not in held_for)
    if run.tally and run.tally.groups_withdrawn:
        yield f"  Withdrew {run.tally.groups_withdrawn:,} groups that a merge of patients broke."


def release_lines(release: "ReleaseSummary") -> Iterator[str]:
    rows = f"{release.rows:,} rows ({release.method}, k = {release.k})"
    if release.state == "loaded":
        yield f"{release.dataset}: released {rows} as {release.id}."
    else:
        yield f"{release.dataset}: release {release.id} of {rows} is {release.state}."
    if loss := release.loss:
        yield f"  Loss:    GIL {loss['gil']:.4f}, DM {loss['dm']:,.0f}, C_AVG {loss['c_avg']:.2f}"
    yield f"  Report:  {release.report}"
    if release.state == "waiting":
        yield from (f"  Held:    {reason}" for reason in release.holds)
        yield f"  Next:    read the report, then `wardflow approve {release.id}` or `reject`."
    if release.state == "void":
        yield "  It changed while it waited; the report says how."
        yield "  The next run makes a new one, but a rebuild or a refit must be asked for again."


def evaluation_lines(evaluation: "Evaluation | None") -> Iterator[str]:
    if evaluation is None:
        return
    if evaluation.auc is None:
        yield f"  Model:   not scored. {evaluation.skipped}"
    else:
        yield (
            f"  Model:   AUC {evaluation.auc:.3f}, MCC {evaluation.mcc:.3f}, cross-validated "
            f"({evaluation.basis}, {evaluation.row_count:,} in the warehouse)"
        )


def columns(header: Sequence[str], rows: Sequence[Sequence[object]]) -> Iterator[str]:
    """Aligned plain text. Users' text cannot forge a line or move the cursor."""
    cells = [[_printable(str(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        yield "  ".join(map(str.ljust, row, widths)).rstrip()


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)
