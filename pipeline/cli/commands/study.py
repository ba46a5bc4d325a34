"""`study`: what each k and each set of quasi-identifiers costs."""

import contextlib
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from pipeline.cli.evaluation_options import (
    Categorical,
    Drop,
    Positive,
    Report,
    Seed,
    Target,
    check_report,
    split_names,
)
from pipeline.cli.file_options import with_file_options
from pipeline.cli.output import AsJson, show
from pipeline.errors import WardflowError

if TYPE_CHECKING:
    from pipeline.evaluate.study_result import StudyResult
    from pipeline.files import FileOptions

app = typer.Typer()
log = logging.getLogger(__name__)


def _option(metavar: str, meaning: str, *flags: str) -> Any:
    return typer.Option(*flags, metavar=metavar, help=meaning)


@app.command()
@with_file_options
def study(
    files: "FileOptions",
    source: Annotated[Path | None, typer.Argument(metavar="IN", help="The table to study.")] = None,
    target: Target = None,
    patient: Annotated[str | None, _option("COL", "The column that tells patients apart.")] = None,
    qi: Annotated[
        list[str] | None, _option("A,B", "A set of quasi-identifiers. Repeat it for each set.")
    ] = None,
    k: Annotated[list[str] | None, _option("N,N", "Default: 2,3,5,10,15,20,30.", "--k")] = None,
    max_auc_loss: Annotated[float, _option("X", "The most AUC that a policy may cost.")] = 0.01,
    positive: Positive = None,
    categorical: Categorical = None,
    drop: Drop = None,
    synthesis: Annotated[bool, typer.Option(help="Try a synthetic table too.")] = True,
    classifiers: Annotated[
        list[str] | None, _option("A,B", "Only some, such as logistic-regression,svc.")
    ] = None,
    folds: Annotated[int, _option("N", "Folds of cross-validation.")] = 10,
    max_rows: Annotated[int | None, _option("N", "Rows to score the classifiers on.")] = None,
    effort: Annotated[Literal["fast", "best", "median"], typer.Option(help="Mondrian's.")] = "best",
    seed: Seed = 0,
    report: Report = Path("study.html"),
    scores: Annotated[Path | None, _option("FILE", "Also write the scores as a table.")] = None,
    resume: Annotated[
        Path | None, _option("FOLDER", "Keep finished versions here, even after success.")
    ] = None,
    results: Annotated[Path | None, _option("FILE", "Only analyse this table of scores.")] = None,
    as_json: AsJson = False,
) -> None:
    """Sweep k and quasi-identifier sets, and recommend a policy. Releases nothing.

    If it is interrupted, run the same command again: it goes on where it stopped.
    """
    from pipeline import evaluate
    from pipeline.evaluate.columns import MAX_ROWS
    from pipeline.files import read_table

    given = _input(source, results, target)
    _check_outputs(given, report, scores)
    progress = resume or report.with_name(f"{report.name}.progress")
    if results or target is None:
        table = read_table(given, text=["classifier", "qi_set"], names=["k", "gil"], options=files)
        result = evaluate.study_results(table)
    else:
        sets, codes = [split_names([names]) for names in qi or []], split_names(categorical)
        named = [target, *split_names(qi), *split_names(drop)]
        ks = _whole_numbers(k)
        log.info("Reading %s", given)
        table = read_table(
            given,
            text=[*codes, *([patient] if patient else [])],
            names=named,
            options=files,
            max_rows=MAX_ROWS,
        )
        result = evaluate.study(
            table,
            target,
            patients=patient,
            qi_sets=sets,
            ks=ks,
            categorical=codes,
            drop=split_names(drop),
            positive=positive,
            max_auc_loss=max_auc_loss,
            synthesis=synthesis,
            classifiers=split_names(classifiers),
            folds=folds,
            max_rows=max_rows,
            effort=effort,
            seed=seed,
            resume=progress,
        )
    _write(result, report, scores)
    if not (resume or results):
        _forget(progress)
    show(result.model_dump(mode="json"), _describe(result, report), as_json)


def _input(source: Path | None, results: Path | None, target: str | None) -> Path:
    if results and not source:
        return results
    if source and target and not results:
        return source
    raise WardflowError("Give either a table and --target, or --results alone.")


def _check_outputs(given: Path, report: Path, scores: Path | None) -> None:
    from pipeline.files import check_writable

    check_report(report)
    if scores:
        check_writable(scores)
        if scores.exists() and given.exists() and scores.samefile(given):
            raise WardflowError(f"{scores}: this would overwrite the input. Name another file.")


def _whole_numbers(given: list[str] | None) -> list[int]:
    try:
        return [int(text) for text in split_names(given)]
    except ValueError:
        raise WardflowError("--k takes whole numbers, as in --k 5,11,20.") from None


def _write(result: "StudyResult", report: Path, scores: Path | None) -> None:
    from pipeline.anonymize.values import as_arrow
    from pipeline.evaluate.score_table import scores_frame
    from pipeline.files import write_table
    from pipeline.report.study import write_report

    write_report(result, report)
    if scores:
        write_table(as_arrow(scores_frame(result.scores)), scores)


def _forget(progress: Path) -> None:
    from pipeline.evaluate.checkpoints import PATTERN

    for finished in progress.glob(PATTERN):
        finished.unlink()
    with contextlib.suppress(OSError):
        progress.rmdir()


def _describe(result: "StudyResult", report: Path) -> Iterator[str]:
    from pipeline.report.study import conclusions

    for metric, analysis in result.statistics.items():
        yield f"{metric:<28}{'mean':>8}{'median':>8}"
        for row in analysis.summaries:
            yield f"  {row.classifier:<26}{row.mean:>8.3f}{row.median:>8.3f}"
        figures = {
            "Welch's F": analysis.welch and f"{analysis.welch.statistic:.1f}",
            "Kruskal-Wallis H": analysis.kruskal_wallis
            and f"{analysis.kruskal_wallis.statistic:.1f}",
            "r with GIL": analysis.pooled_fit and f"{analysis.pooled_fit.r:.3f}",
        }
        yield "  " + ", ".join(
            f"{name} {figure or 'undefined'}" for name, figure in figures.items()
        )
    yield from (f"Note: {note}" for note in result.notes)
    yield from conclusions(result)
    yield f"Wrote {report}"
