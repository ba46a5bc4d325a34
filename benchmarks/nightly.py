"""The whole job, from PostgreSQL to the warehouse, beside read_sql + anonypy + to_sql."""

import json
import tempfile
import time
from collections.abc import Iterator
from datetime import date
from pathlib import Path

import anonypy.mondrian
import numpy as np
import pandas as pd
import sqlalchemy

from benchmarks.measure import measure_wardflow, parser, print_table
from pipeline.config.home import Home
from pipeline.config.starter import starter_policy, write_settings
from pipeline.demo.home import MAPPING
from pipeline.demo.hospital import Hospital
from pipeline.harmonize import harmonize, load_mapping
from pipeline.postgres.cluster import Cluster
from pipeline.postgres.database import connect
from pipeline.postgres.migrate import migrate

LABEL = "READMISSION_30_DAYS"
NEW_STAYS = 50
# Beyond this the baseline needs more memory and time than the comparison is worth.
LARGEST_BASELINE = 1_000_000


def baseline_seconds(cluster: Cluster, source: str) -> float:
    """It starts from the finished table and checks nothing, so it does less than Wardflow."""
    url = cluster.ensure_database("baseline")
    table = harmonize(source, load_mapping(MAPPING)).table
    engine = sqlalchemy.create_engine(url.replace("postgresql:", "postgresql+psycopg2:"))
    table.slice(0, 1).to_pandas().head(0).to_sql("stays", engine, index=False)
    with connect(url, "the baseline's database") as database:
        database.append("public", "stays", table)

    start = time.perf_counter()
    frame = pd.read_sql("select * from stays", engine)
    categories = ["SEX", "OUTCOME"]
    frame[categories] = frame[categories].fillna("missing").astype("category")
    features = list(frame.columns.drop(LABEL))
    classes = np.empty(len(frame), int)
    for number, rows in enumerate(anonypy.mondrian.Mondrian(frame, features).partition(11)):
        classes[rows] = number
    released = frame[[LABEL]].copy()
    for name in features:
        by_class = frame[name].groupby(classes)
        if name in categories:
            released[name] = by_class.unique().map(",".join).to_numpy()[classes]
        else:
            released[f"{name}_min"] = by_class.transform("min")
            released[f"{name}_max"] = by_class.transform("max")
    released.to_sql("released", engine, index=False, chunksize=100_000)
    engine.dispose()
    return time.perf_counter() - start


def make_home(folder: Path, cluster: Cluster, source: str, effort: str) -> Path:
    """Without a target, so that no model is trained."""
    home = Home(folder / effort)
    policy = starter_policy("readmission").replace(f"target: {LABEL}", f"effort: {effort}")
    write_settings(home, "benchmark", source, str(MAPPING), {"readmission": policy})
    with home.settings_file.open("a") as settings:
        for store in ("ledger", "warehouse"):
            url = cluster.ensure_database(f"{store}_{effort}")
            print(f"\n{store}: {url}", file=settings)
            with connect(url, store) as database:
                migrate(database, store)
    return home.path


def compare(stays: int, efforts: list[str]) -> Iterator[list]:
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder, "pg")).running() as cluster:
        source = cluster.ensure_database("hospital")
        with connect(source, "the hospital") as database:
            Hospital.create(database, stays, date.today(), seed=1)
        baseline = baseline_seconds(cluster, source) if stays <= LARGEST_BASELINE else None
        if baseline:
            yield [stays, "read_sql + anonypy + to_sql", baseline, None, None, None]

        firsts = {}
        for effort in efforts:
            home = make_home(Path(folder), cluster, source, effort)
            run, approve = (measure_wardflow(step, "--home", home) for step in ("run", "approve"))
            firsts[home] = seconds = run.wall_seconds + approve.wall_seconds
            parts = f"{run.wall_seconds:.1f} + {approve.wall_seconds:.1f}"
            peak = max(run.peak_megabytes, approve.peak_megabytes)
            ratio = baseline and baseline / seconds
            yield [stays, f"run + approve, {effort} ({parts})", seconds, peak, ratio, None]

        add_stays(source)
        for home, first in firsts.items():
            night = measure_wardflow("run", "--home", home, "--json")
            arrivals = json.loads(night.result)["readmission"]["tally"]["arrivals"]
            label = f"a night with {arrivals} new stays, {home.name}"
            seconds = night.wall_seconds
            yield [stays, label, seconds, night.peak_megabytes, None, seconds / first]


def add_stays(source: str) -> None:
    with connect(source, "the hospital") as database:
        database.execute(
            f"""
            insert into patients
            select n, 'SIM-' || n, 'Sim', 'Sim', date '1940-01-01' + n * 200, n % 2, 1 - n % 2
            from generate_series(1, {NEW_STAYS}) as n;
            insert into encounters
            select n, n, 'INPATIENT', 'Medicine', current_date - 41 - n % 9, current_date - 40,
                (array['HEALED', 'IMPROVED'])[1 + n % 2]
            from generate_series(1, {NEW_STAYS}) as n
            """
        )


def main(argv: list[str] | None = None) -> None:
    options = parser(__doc__)
    options.add_argument("--stays", type=int, nargs="+", default=[10_000, 1_000_000, 10_000_000])
    options.add_argument("--efforts", nargs="+", default=["best", "fast"])
    given = options.parse_args(argv)
    sizes, efforts = ([2000], ["fast"]) if given.quick else (given.stays, given.efforts)
    print_table(
        "The whole job through the command line",
        ["Stays", "Work", "Wall s", "Peak MB", "Times faster", "Share of the first run"],
        (row for stays in sizes for row in compare(stays, efforts)),
    )


if __name__ == "__main__":
    main()
