"""New records wait in a pool, because a small batch loses much more detail than a large one."""

from datetime import date, timedelta

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pipeline.config.settings import Pool
from pipeline.postgres.database import Database
from pipeline.release.hashes import Mask, column, positions
from pipeline.release.records import Records
from pipeline.validate.drift import MEMORY_DAYS, NOT_RECENT


def track_arrivals(
    ledger: Database, dataset: str, records: Records, unreleased: Mask, night: date
) -> tuple[NDArray[np.int64], int]:
    """The days since each record arrived (or NOT_RECENT), and how many are new in this run."""
    # Otherwise, after a run with a mistyped as-of date, its arrivals would never grow older.
    ledger.execute(
        "update ledger.arrivals set night = $2 where dataset = $1 and night > $2", dataset, night
    )
    seen = ledger.table(
        "select encounter, $2::date - night as days from ledger.arrivals where dataset = $1",
        dataset,
        night,
    )
    found = positions(records.all_encounters, column(seen, "encounter"))
    days = np.full(len(records), -1)
    np.maximum.at(
        days, records.row_of_encounter[found >= 0], column(seen, "days")[found[found >= 0]]
    )
    new = unreleased & (days < 0)
    days[new] = 0
    arrived = records.take(np.flatnonzero(new)).first_encounters
    rows = {"dataset": pa.repeat(dataset, len(arrived)), "night": pa.repeat(night, len(arrived))}
    ledger.append("ledger", "arrivals", pa.table({"encounter": arrived, **rows}))

    forgettable = max(MEMORY_DAYS, int(days[unreleased].max(initial=0)))
    ledger.execute(
        "delete from ledger.arrivals where dataset = $1 and night < $2",
        dataset,
        night - timedelta(forgettable),
    )
    return np.where(days < 0, NOT_RECENT, days), len(arrived)


def is_due(records: int, longest_wait: int, pool: Pool) -> bool:
    return records >= pool.size or longest_wait >= pool.days
