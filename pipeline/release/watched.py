"""Whose each unreleased encounter was at the last run, which exposes a merge that is not declared.

Only the whole list is ever read or written, so it is stored in blocks, not row by row.
"""

import numpy as np
import pyarrow as pa

from pipeline.postgres.database import Database
from pipeline.release.hashes import Hashes

_BLOCK = 1_000_000


def read(ledger: Database, dataset: str) -> tuple[Hashes, Hashes]:
    """The encounters and their patients."""
    blocks = ledger.values("select pairs from ledger.watched where dataset = $1", dataset)
    pairs = np.frombuffer(b"".join(blocks), "<i8").reshape(-1, 2)
    return pairs[:, 0], pairs[:, 1]


def write(ledger: Database, dataset: str, encounters: Hashes, patients: Hashes) -> None:
    pairs = np.column_stack([encounters, patients]).astype("<i8", copy=False)
    ledger.execute("delete from ledger.watched where dataset = $1", dataset)
    for start in range(0, len(pairs), _BLOCK):
        block = {"dataset": [dataset], "pairs": [pairs[start : start + _BLOCK].tobytes()]}
        ledger.append("ledger", "watched", pa.table(block))


def reclaim_space(ledger: Database) -> None:
    """A private cluster seldom runs long enough for autovacuum to come round."""
    ledger.execute("vacuum (skip_locked, truncate false) ledger.watched, ledger.arrivals")
