"""What every step of a run does around its own work."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import wraps

import pyarrow as pa

from pipeline.errors import TransientError, WardflowError, without_patient_values
from pipeline.release import runs
from pipeline.release.runs import Run
from pipeline.steps.housekeeping import tidy
from pipeline.steps.site import Site


@contextmanager
def recording_failure(site: Site, run: Run) -> Iterator[None]:
    """After a transient error the run stays open, so that the step can be retried."""
    try:
        with without_patient_values():
            yield
    except WardflowError as error:
        outcome = "running" if isinstance(error, TransientError) else "failed"
        with suppress(TransientError):
            runs.update(site.ledger, run, outcome=outcome, message=str(error))
        raise


def finishing(site: Site, run: Run) -> Run:
    if run.outcome != "running":
        tidy(site)
    return run


def step(work: Callable[[Site, Run], Run]) -> Callable[[Site, int], Run]:
    """Takes the dataset's lock, and passes over a run that has already ended."""

    @wraps(work)
    def by_run_id(site: Site, run_id: int) -> Run:
        with site.working_on(runs.get(site.ledger, run_id).dataset):
            run = runs.get(site.ledger, run_id)
            if run.outcome == "failed":
                raise WardflowError(f"Run {run.id} has failed; start a new one. {run.message}")
            if run.outcome != "running":
                return run
            if run.policy_digest != site.settings.dataset(run.dataset).policy_digest():
                message = "The policy changed during the run."
                return runs.update(site.ledger, run, outcome="superseded", message=message)
            with recording_failure(site, run):
                pa.default_memory_pool().release_unused()  # or the steps' peaks would add up
                run = work(site, run)
            return finishing(site, run)

    return by_run_id
