"""Tests a home's settings against its source and its databases, and releases nothing."""

from collections.abc import Callable
from functools import partial

from pipeline.documents import ProblemsError, problems_in
from pipeline.errors import WardflowError
from pipeline.harmonize import check_mapping
from pipeline.steps.site import Site
from pipeline.steps.snapshot import policy_problems, read_opt_outs
from pipeline.steps.synchronize import disagreement, explain
from pipeline.warehouse import roles


def find_problems(site: Site) -> list[str]:
    """All of them, so that they can be fixed in one sitting."""
    probes: list[Callable[[], object]] = [
        *(partial(_check_dataset, site, name) for name in site.settings.datasets),
        *(dataset.policy_digest for dataset in site.settings.datasets.values()),
        partial(read_opt_outs, site),
        lambda: site.key,
        partial(_check_warehouse, site),
    ]
    problems = []
    for probe in probes:
        try:
            probe()
        except WardflowError as error:
            problems += problems_in(error)
    return list(dict.fromkeys(problems))


def _check_dataset(site: Site, name: str) -> None:
    dataset = site.settings.dataset(name)
    mapping = site.mapping_of(dataset)
    problems = policy_problems(site, name, mapping)
    try:
        problems += check_mapping(
            site.source_of(dataset),
            mapping,
            dataset.table,
            work=site.home.work("check"),
            problems=site.home.problems_file(name),
        )
    except WardflowError as error:
        problems.append(str(error))
    if problems:
        raise ProblemsError(*problems)


def _check_warehouse(site: Site) -> None:
    if roles.is_set_up(site.warehouse) and (problem := explain(disagreement(site))):
        raise WardflowError(problem)
