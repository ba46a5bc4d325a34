"""`run` and `rebuild`: a nightly run without Airflow."""

from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

import typer

from pipeline.cli.home_options import DEFAULT_HOME, HomeOption
from pipeline.cli.output import AsJson, show
from pipeline.cli.wording import evaluation_lines, run_lines
from pipeline.errors import WardflowError

app = typer.Typer()

AsOf = Annotated[
    datetime | None,
    typer.Option(formats=["%Y-%m-%d"], help="See nothing dated after this day. Default: today."),
]


@app.command()
def run(
    dataset: Annotated[str | None, typer.Argument(help="Default: every dataset.")] = None,
    as_of: AsOf = None,
    flush: Annotated[bool, typer.Option("--flush", help="Release the pool now.")] = False,
    refit: Annotated[bool, typer.Option("--refit", help="Train a new generator now.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only write the report.")] = False,
    evaluate: Annotated[bool, typer.Option(help="Score the warehouse after a load.")] = True,
    home: HomeOption = DEFAULT_HOME,
    as_json: AsJson = False,
) -> None:
    """Do one nightly run: extract, protect, check, and load what needs no approval."""
    options = {"as_of": as_of and as_of.date(), "flush": flush, "refit": refit, "dry_run": dry_run}
    _run(home, dataset, options, evaluate, as_json)


@app.command()
def rebuild(
    dataset: str, as_of: AsOf = None, home: HomeOption = DEFAULT_HOME, as_json: AsJson = False
) -> None:
    """Propose to replace a dataset with one fresh release of all its records."""
    _run(home, dataset, {"as_of": as_of and as_of.date(), "rebuild": True}, False, as_json)


def _run(
    home: Path, dataset: str | None, options: dict[str, Any], evaluate: bool, as_json: bool
) -> None:
    from pipeline.release.runs import RunOptions
    from pipeline.steps.nightly import run_dataset
    from pipeline.steps.site import open_site
    from pipeline.steps.summary import evaluate_if_allowed, summarize_run

    figures, lines, errors = {}, list[str](), []
    with open_site(home) as site:
        for name in [dataset] if dataset else site.settings.datasets:
            try:
                summary = summarize_run(site, run_dataset(site, name, RunOptions(**options)))
            except WardflowError as error:  # one dataset's failure does not stop the others
                errors.append(str(error))
                continue
            is_scored = evaluate and summary.outcome == "released"
            evaluation = evaluate_if_allowed(site, name) if is_scored else None
            figures[name] = summary.model_dump() | {"evaluation": evaluation and dict(evaluation)}
            lines += [*run_lines(summary), *evaluation_lines(evaluation)]
    if figures:
        show(figures, lines, as_json)
    if errors:
        raise WardflowError("\n".join(dict.fromkeys(errors)))
