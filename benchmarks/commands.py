"""Wall time and peak memory of the demo, and of each command on its home, start-up included."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.measure import Measured, measure_wardflow, parser, print_table
from pipeline.demo.home import MAPPING, SOURCE
from pipeline.demo.play import DEFAULT_STAYS
from pipeline.demo.tables import FIRST_PATIENT_ID
from pipeline.steps.site import open_site

LABEL = "READMISSION_30_DAYS"


def time_commands(folder: Path, stays: int) -> Iterator[tuple[str, Measured]]:
    home, table, listed = folder / "home", folder / "stays.csv", folder / "patients.txt"
    listed.write_text("".join(f"{FIRST_PATIENT_ID + number}\n" for number in range(1, 11)))
    on_the_home: dict[str, list[Any]] = {
        "demo": ["demo", "--stays", stays],
        "demo --nights 1": ["demo", "--nights", 1],
        "check": ["check"],
        "run, nothing due": ["run"],
        "run --flush": ["run", "readmission", "--flush"],
        "releases": ["releases"],
        "sql": ["sql", "select count(*) from readmission"],
        "export": ["export", "readmission", folder / "released.csv"],
        "export --features": ["export", "readmission", folder / "features.csv", "--features"],
        "erase, 10 patients": ["erase", listed, "--yes"],
        "evaluate": ["evaluate"],
    }
    yield "--help", measure_wardflow("--help")
    for name, arguments in on_the_home.items():
        yield name, measure_wardflow(*arguments, "--home", home)
    with open_site(home) as site:
        source, numbered = site.url(SOURCE), ["--patient-column", "patient"]
        yield "profile", measure_wardflow("profile", source)
        yield (
            "harmonize",
            measure_wardflow("harmonize", source, table, "--mapping", MAPPING, *numbered),
        )
    roles = [table, folder / "out.csv", "--patient", "patient", "--target", LABEL]
    yield "anonymize", measure_wardflow("anonymize", *roles, "--qi", "AGE,SEX,CURADM_DAYS,OUTCOME")
    yield "synthesize", measure_wardflow("synthesize", *roles)


def main(argv: list[str] | None = None) -> None:
    sizes = [1000] if parser(__doc__).parse_args(argv).quick else [3000, DEFAULT_STAYS]
    cells: dict[str, list[float | None]] = {}
    for stays in sizes:
        with tempfile.TemporaryDirectory() as folder:
            for name, run in time_commands(Path(folder), stays):
                cells.setdefault(f"`{name}`", []).extend([run.wall_seconds, run.peak_megabytes])
    header = [title for stays in sizes for title in (f"Wall s, {stays:,} stays", "Peak MB")]
    print_table("Each command", ["Command", *header], ([name, *row] for name, row in cells.items()))


if __name__ == "__main__":
    main()
