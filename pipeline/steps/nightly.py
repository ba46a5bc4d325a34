"""One nightly run of a dataset, with its four steps in one process."""

from pipeline.release.runs import Run, RunOptions
from pipeline.steps.load import load
from pipeline.steps.prepare import prepare
from pipeline.steps.protect import protect
from pipeline.steps.site import Site
from pipeline.steps.validate import validate


def run_dataset(site: Site, dataset: str, options: RunOptions) -> Run:
    site.settings.dataset(dataset)
    with site.working_on(dataset):
        run = prepare(site, dataset, options)
        for later_step in (protect, validate, load):
            run = later_step(site, run.id)
        return run
