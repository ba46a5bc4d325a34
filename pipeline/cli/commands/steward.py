"""`releases`, `approve`, `reject`, `withdraw` and `audit`."""

from typing import TYPE_CHECKING, Annotated

import typer

from pipeline.cli.home_options import DEFAULT_HOME, By, Comment, HomeOption, person
from pipeline.cli.output import AsJson, show
from pipeline.cli.wording import columns, evaluation_lines, release_lines

if TYPE_CHECKING:
    from pipeline.release.releases import Release
    from pipeline.steps.site import Site

app = typer.Typer()

OneDataset = Annotated[str | None, typer.Argument(help="Default: every dataset.")]
Waiting = Annotated[
    str | None, typer.Argument(help="A release id or a dataset. Default: the one that waits.")
]


@app.command("releases")
def list_releases(
    dataset: OneDataset = None, home: HomeOption = DEFAULT_HOME, as_json: AsJson = False
) -> None:
    """List the releases and their states."""
    from pipeline.release import releases
    from pipeline.steps.site import open_site
    from pipeline.steps.summary import summarize_releases

    with open_site(home) as site:
        site.require_known(dataset)
        found = summarize_releases(site, releases.find(site.ledger, dataset))
    header = ["RELEASE", "DATASET", "NIGHT", "STATE", "ROWS", "GROUPS WITHDRAWN", "HASH", "REPORT"]
    rows = [
        (
            r.id,
            r.dataset,
            r.night,
            r.state,
            f"{r.rows:,}",
            r.groups_withdrawn,
            r.content_hash[:12],
            r.report,
        )
        for r in found
    ]
    lines = (
        columns(header, rows) if rows else ["There are no releases yet; `wardflow run` makes one."]
    )
    show({"releases": [dict(release) for release in found]}, lines, as_json)


@app.command()
def approve(
    release: Waiting = None,
    by: By = None,
    comment: Comment = "",
    content_hash: Annotated[
        str | None,
        typer.Option("--hash", help="Approve only if the content hash starts like this."),
    ] = None,
    evaluate: Annotated[bool, typer.Option(help="Score the warehouse after the load.")] = True,
    home: HomeOption = DEFAULT_HOME,
    as_json: AsJson = False,
) -> None:
    """Approve a waiting release, and load it."""
    from pipeline.steps import steward
    from pipeline.steps.site import open_site

    with open_site(home) as site:
        waiting = steward.find_proposed(site, release)
        approved = steward.approve(site, waiting, person(by), comment, content_hash)
        _show_release(site, steward.load_approved(site, approved), as_json, evaluate)


@app.command()
def reject(
    release: Waiting = None,
    by: By = None,
    comment: Comment = "",
    home: HomeOption = DEFAULT_HOME,
    as_json: AsJson = False,
) -> None:
    """Reject a waiting release. Its records return to the pool."""
    from pipeline.steps import steward
    from pipeline.steps.site import open_site

    with open_site(home) as site:
        waiting = steward.find_proposed(site, release)
        _show_release(site, steward.reject(site, waiting, person(by), comment), as_json)


@app.command()
def withdraw(
    release: Annotated[str, typer.Argument(help="A release id.")],
    by: By = None,
    comment: Comment = "",
    home: HomeOption = DEFAULT_HOME,
    as_json: AsJson = False,
) -> None:
    """Take a release out of the warehouse. Its records are not released again."""
    from pipeline.release import releases
    from pipeline.steps import steward
    from pipeline.steps.site import open_site

    with open_site(home) as site:
        loaded = releases.get(site.ledger, release)
        _show_release(site, steward.withdraw(site, loaded, person(by), comment), as_json)


@app.command("audit")
def show_audit(
    dataset: OneDataset = None, home: HomeOption = DEFAULT_HOME, as_json: AsJson = False
) -> None:
    """Print the audit trail."""
    from pipeline.release import audit
    from pipeline.steps.site import open_site

    with open_site(home) as site:
        site.require_known(dataset)
        events = audit.events(site.ledger, dataset)
    rows = [
        (
            event.at.isoformat(" ", "seconds"),
            event.actor,
            event.action,
            event.dataset or "",
            event.release_id or "",
            (event.content_hash or "")[:12],
            event.comment,
        )
        for event in events
    ]
    header = ["TIME", "WHO", "WHAT", "DATASET", "RELEASE", "HASH", "COMMENT"]
    show({"events": [dict(event) for event in events]}, columns(header, rows), as_json)


def _show_release(site: "Site", release: "Release", as_json: bool, evaluate: bool = False) -> None:
    from pipeline.steps.summary import evaluate_if_allowed, summarize_releases

    [summary] = summarize_releases(site, [release])
    is_scored = evaluate and release.state == "loaded"
    evaluation = evaluate_if_allowed(site, release.dataset) if is_scored else None
    figures = dict(summary) | {"evaluation": evaluation and dict(evaluation)}
    show(figures, [*release_lines(summary), *evaluation_lines(evaluation)], as_json)
