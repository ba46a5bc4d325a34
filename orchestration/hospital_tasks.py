"""The tasks of the hospital zone. Each imports its step when it runs, so that parsing is quick."""

import logging
from typing import TYPE_CHECKING

from airflow.sdk import get_current_context
from airflow.sdk.exceptions import AirflowSkipException

from orchestration import notices
from orchestration.deployment import PAGES, link, open_home
from orchestration.failures import guarded
from pipeline.errors import WardflowError

if TYPE_CHECKING:
    from pipeline.release.runs import Run
    from pipeline.steps.site import Site

log = logging.getLogger(__name__)
_RUN_ID = "ledger_run"

# Airflow logs at INFO, where importing this library alone writes hundreds of lines.
logging.getLogger("great_expectations").setLevel(logging.ERROR)


@guarded
def prepare(dataset: str) -> str | None:
    """Names the next task, if any. A night with nothing to protect waits for no GPU worker."""
    from pipeline.release.runs import RunOptions
    from pipeline.steps.prepare import prepare

    context = get_current_context()
    form = {name: context["params"].get(name) for name in ("as_of", "dry_run", "flush", "refit")}
    options = RunOptions(**{name: value for name, value in form.items() if value})
    with open_home() as site:
        run = prepare(site, dataset, options)
        if run.outcome != "running" and not _changed_the_warehouse(run):
            _report(site, run)
            return None
    context["ti"].xcom_push(_RUN_ID, run.id)
    return "protect" if run.outcome == "running" and not run.release_id else "load"


@guarded
def protect() -> None:
    from pipeline.steps.protect import protect

    with open_home() as site:
        protect(site, _run_id())


@guarded
def validate() -> None:
    from pipeline.steps.validate import validate

    with open_home() as site:
        validate(site, _run_id())


def load() -> None:
    """Ends as skipped unless the warehouse changed, since success is what emits the Asset."""
    run = _load()
    if not _changed_the_warehouse(run):
        raise AirflowSkipException(f"Nothing was loaded; the outcome is: {run.outcome}.")


@guarded
def study() -> None:
    from pipeline.report.study import conclusions
    from pipeline.steps.study import StudyOptions, study_dataset

    form = get_current_context()["params"]
    options = StudyOptions(
        ks=[int(k) for k in _names(form["k"] or "")],
        qi_sets=[_names(line) for line in form["quasi_identifiers"] or [] if line.strip()],
        max_auc_loss=form["max_auc_loss"],
        synthesis=form["synthesis"],
    )
    with open_home() as site:
        result, report = study_dataset(site, form["dataset"], options)
    log.info("%s", " ".join(conclusions(result)))
    log.info("Report: %s", link(f"{PAGES}/reports/{report.stem}"))


@guarded
def _load() -> "Run":
    from pipeline.steps.load import load

    with open_home() as site:
        run = load(site, _run_id())
        _report(site, run)
    return run


def _changed_the_warehouse(run: "Run") -> bool:
    has_withdrawn = run.tally and run.tally.groups_withdrawn and not run.options.dry_run
    return run.outcome == "released" or bool(has_withdrawn)


def _report(site: "Site", run: "Run") -> None:
    from pipeline.cli.wording import run_lines
    from pipeline.steps.summary import summarize_run

    summary = summarize_run(site, run)
    for line in run_lines(summary):
        log.info("%s", line)
    log.info("Its history and reports: %s", link(f"{PAGES}/datasets/{run.dataset}"))
    if run.outcome == "waiting" and run.release_id:
        notice = notices.release_waits(run.dataset, run.release_id)
    elif summary.warnings and not run.options.dry_run:
        notice = notices.source_is_suspect(run.dataset)
    else:
        return
    notices.send(site.settings.airflow, notice, get_current_context())


def _run_id() -> int:
    run_id = get_current_context()["ti"].xcom_pull("prepare", key=_RUN_ID)
    if not isinstance(run_id, int):
        raise WardflowError("The task `prepare` has not done its work. Start a new run.")
    return run_id


def _names(listed: str) -> list[str]:
    return [name.strip() for name in listed.split(",") if name.strip()]
