from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pipeline.cli.file_options import with_file_options
from pipeline.cli.output import AsJson, show
from pipeline.errors import WardflowError

if TYPE_CHECKING:
    from pipeline.files import FileOptions
    from pipeline.harmonize.profiling import Profile

app = typer.Typer()


@app.command()
@with_file_options
def profile(
    source: Annotated[str, typer.Argument(help="A database URL, a folder or a file.")],
    files: "FileOptions",
    out: Annotated[Path | None, typer.Option(help="Save the drafted mapping here.")] = None,
    tables: Annotated[str, typer.Option(help="Only these tables, as a,b.")] = "",
    patient: Annotated[
        str | None, typer.Option(help="The column that identifies patients, if not recognized.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Describe a source and draft its mapping. Shows no value held by fewer than 11 patients."""
    from pipeline.files.writing import replacing
    from pipeline.harmonize import profiling

    if out and out.exists():
        raise WardflowError(f"{out} exists, and may hold your edits. Choose another name.")
    chosen = [name.strip() for name in tables.split(",") if name.strip()]
    found = profiling.profile(source, tables=chosen, patient=patient, files=files)
    if out:
        with replacing(out) as draft:
            draft.write_text(found.mapping, encoding="utf-8")
    show(asdict(found), _describe(found, out), as_json)


def _describe(found: "Profile", out: Path | None) -> Iterator[str]:
    for table in found.tables:
        yield from (*table.lines(), "")
    for name, cause in found.unreadable.items():
        yield from (f"{name} could not be read: {cause}", "")
    yield f"The drafted mapping is in {out}.\n" if out else found.mapping
    yield "# The policy that `wardflow init` would write for this mapping:"
    yield found.policy.as_yaml().rstrip()
