"""`demo`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from pipeline.cli.home_options import DEFAULT_HOME, HomeOption
from pipeline.cli.output import AsJson, show
from pipeline.cli.wording import evaluation_lines, release_lines

if TYPE_CHECKING:
    from pipeline.demo.play import Story

app = typer.Typer()


@app.command()
def demo(
    stays: Annotated[
        int | None,
        typer.Option(min=50, max=20_000_000, help="The hospital's size. Default: 117181."),
    ] = None,
    nights: Annotated[int, typer.Option(min=0, max=1000, help="More nights to play.")] = 0,
    home: HomeOption = DEFAULT_HOME,
    as_json: AsJson = False,
) -> None:
    """Build a simulated hospital and run everything on it, approving as `demo`."""
    from pydantic_core import to_jsonable_python

    from pipeline.demo.play import play

    story = play(home, stays, nights)
    show(to_jsonable_python(story), _story_lines(story), as_json)


def _story_lines(story: "Story") -> Iterator[str]:
    yield f"Simulated hospital ({story.stays:,} stays at first), night of {story.night}."
    for name, dataset in story.datasets.items():
        yield ""
        if len(dataset.releases) > 1:
            rows = sum(release.rows for release in dataset.releases)
            yield (
                f"{name}: {len(dataset.releases)} releases of {rows:,} rows in all; "
                f"{dataset.approvals} needed approval. The latest:"
            )
        if dataset.releases:
            yield from release_lines(dataset.releases[-1])
        else:
            yield f"{name}: nothing new was due."
        yield from evaluation_lines(dataset.evaluation)
        if dataset.pool:
            yield f"  Pool:    {dataset.pool:,} records wait for the next release."
        if dataset.groups_withdrawn:
            yield f"  Merges:  {dataset.groups_withdrawn:,} groups fell below k and were withdrawn."
