"""Time and memory of extracting and harmonizing a generated hospital."""

import json
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing
from datetime import date
from pathlib import Path

import pandas as pd
import psycopg2
import sqlalchemy

from benchmarks.measure import measure, measure_command, parser, print_table
from pipeline.harmonize import harmonize, load_mapping
from pipeline.postgres.cluster import Cluster

# MIMIC-IV's layout: five stays for two patients, in shuffled order, and one in eight with ICU.
HOSPITAL = """
select setseed(0.5);
create unlogged table patients as
select n as subject_id, case when random() < 0.5 then 'F' else 'M' end as gender,
    (random() * 91)::int as anchor_age, 2005 as anchor_year, null::date as dod
from generate_series(0, %(stays)s * 2 / 5) n;
create unlogged table admissions as
select hadm_id, subject_id, admittime, admittime + random() * interval '12 days' as dischtime,
    (random() < 0.02)::int as hospital_expire_flag,
    (array['HOME', 'REHAB', 'HOSPICE', 'HOME HEALTH CARE'])[1 + hadm_id %% 4] as discharge_location
from (
    select n as hadm_id, (random() * %(stays)s * 2 / 5)::int as subject_id,
        timestamp '2005-01-01' + random() * interval '7000 days' as admittime
    from generate_series(1, %(stays)s) n
) drawn;
create unlogged table icustays as
select hadm_id as stay_id, hadm_id, admittime as intime, dischtime as outtime
from admissions where hadm_id %% 8 = 0;
analyze
"""
TABLES = ("patients", "admissions", "icustays")
PEER_LIMIT = 1_000_000


def main(argv=None):
    options = parser(__doc__)
    options.add_argument("--stays", type=int, nargs="+", default=[100, 1_000_000, 10_000_000])
    options.add_argument("--once", help="harmonize this source and print the timing as JSON")
    given = options.parse_args(argv)
    if given.once:
        print(json.dumps(time_warm(given.once)))
        return
    header = ["Source", "Stays", "CPU s", "Wall s", "Peak MB", "`read_sql` CPU s"]
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder) / "db").running() as cluster:
        sizes = [100, 5_000] if given.quick else given.stays
        rows = (row for stays in sizes for row in compare(cluster, Path(folder), stays))
        print_table("Extract and harmonize", [*header, "Ratio"], rows)


def compare(cluster: Cluster, folder: Path, stays: int) -> Iterator[list]:
    url = cluster.ensure_database(f"hospital_{stays}")
    with closing(psycopg2.connect(url)) as connection, connection, connection.cursor() as cursor:
        cursor.execute(HOSPITAL, {"stays": stays})
        for table in TABLES if stays <= PEER_LIMIT else ():
            with (folder / f"{table}.csv").open("w") as file:
                cursor.copy_expert(f"copy {table} to stdout with csv header", file)
    peer = measure(lambda: read_with_pandas(url)).cpu_seconds if stays <= PEER_LIMIT else None
    for name, source in {"PostgreSQL": url, "CSV": folder}.items():
        if name == "CSV" and stays > PEER_LIMIT:
            continue
        run = measure_command([sys.executable, "-m", "benchmarks.harmonize", "--once", source])
        cpu, wall = json.loads(run.result)
        against = [peer, peer / cpu] if peer and source == url else [None, None]
        yield [name, stays, cpu, wall, run.peak_megabytes, *against]


def time_warm(source: str) -> tuple[float, float]:
    """Imports are paid once by a process, so a short run is repeated without them."""
    mapping = load_mapping("mimic4")

    def run():
        return len(harmonize(source, mapping, as_of=date(2025, 1, 1)).table)

    timed = measure(run)
    if timed.result < 100_000:
        timed = measure(run, repeats=3)
    return timed.cpu_seconds, timed.wall_seconds


def read_with_pandas(url: str) -> None:
    """The peer only reads the same columns. It harmonizes nothing."""
    address = url.replace("postgresql://", "postgresql+psycopg2://")
    engine = sqlalchemy.create_engine(address, poolclass=sqlalchemy.NullPool)
    for table in TABLES:
        pd.read_sql(f"select * from {table}", engine)


if __name__ == "__main__":
    main()
