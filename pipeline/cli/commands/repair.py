"""`erase` and `recover`. Neither can be undone, so each first shows what it will do."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pipeline.cli.home_options import DEFAULT_HOME, By, Comment, HomeOption, Yes, person
from pipeline.cli.output import AsJson, show
from pipeline.errors import WardflowError

if TYPE_CHECKING:
    from pipeline.steps.erase import ErasureCost

app = typer.Typer()


@app.command()
def erase(
    patients: Annotated[Path, typer.Argument(help="A text file with one patient key a line.")],
    yes: Yes = False,
    by: By = None,
    comment: Comment = "",
    home: HomeOption = DEFAULT_HOME,
    as_json: AsJson = False,
) -> None:
    """Withdraw these patients' groups and bar the patients for good. Shows the cost first."""
    from pipeline.release.patient_list import read_patient_list
    from pipeline.steps import erase as erasure
    from pipeline.steps.site import open_site

    if not patients.is_file():
        # Not echoed: it may be a patient's key, given by mistake.
        raise WardflowError("There is no such file. Put the patients' keys in a file, one a line.")
    keys = read_patient_list(patients)
    if not len(keys):
        raise WardflowError(f"{patients} lists nobody. Put one patient key on each line.")
    with open_site(home) as site:
        if not yes:
            cost = erasure.cost_of_erasing(site, keys)
            if not _confirmed(
                {"erased": False} | cost.model_dump(), list(_cost_lines(cost)), as_json
            ):
                return
        cost = erasure.erase(site, keys, person(by), comment)
    show({"erased": True} | cost.model_dump(), [*_cost_lines(cost), "Erased."], as_json)


@app.command()
def recover(
    yes: Yes = False, by: By = None, home: HomeOption = DEFAULT_HOME, as_json: AsJson = False
) -> None:
    """Carry on after losing the key, or the latest backup of the ledger or the warehouse."""
    from pipeline.steps import recover as recovery
    from pipeline.steps.site import open_site

    with open_site(home) as site:
        consequences = recovery.diagnose(site)
        figures = {"recovered": False, "consequences": consequences}
        if not consequences:
            show(figures, ["The key, the ledger and the warehouse agree."], as_json)
        elif yes or _confirmed(figures, consequences, as_json):
            lines = [*recovery.recover(site, person(by)), "Recovered. Now run `wardflow run`."]
            show(figures | {"recovered": True}, lines, as_json)


def _confirmed(figures: dict[str, object], lines: list[str], as_json: bool) -> bool:
    if as_json or not sys.stdin.isatty():
        show(figures, [*lines, "Nothing has been done yet. Add --yes to go ahead."], as_json)
        return False
    show(figures, lines, as_json)
    return typer.confirm("This cannot be undone. Go ahead?")


def _cost_lines(cost: "ErasureCost") -> Iterator[str]:
    yield f"Patients listed: {cost.listed:,}. In no release: {cost.in_no_release:,}."
    for dataset in cost.datasets:
        if dataset.rows_withdrawn:
            yield (
                f"{dataset.dataset}: {dataset.own_rows:,} rows are theirs. With their "
                f"{dataset.groups_withdrawn:,} groups, {dataset.rows_withdrawn:,} of "
                f"{dataset.rows:,} rows ({dataset.rows_withdrawn / dataset.rows:.1%}) "
                "leave the warehouse."
            )
        yield from (
            f"{dataset.dataset}: release {voided} becomes void." for voided in dataset.voids
        )
        if dataset.is_keyless:
            yield (
                f"{dataset.dataset}: its source has no keys, so nobody can be found in it. Remove "
                f"their rows from the source, then run `wardflow rebuild {dataset.dataset}`."
            )
        if dataset.trained_on_them:
            yield (
                f"{dataset.dataset}: its generator learnt from them, and will be replaced at the "
                f"next refit. To do that now: `wardflow run {dataset.dataset} --refit`."
            )
