"""The kernels that Python calls. Each is compiled on its first use and then cached on disk."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np
from numba import njit

from pipeline.anonymize.kernels.compiling import OPTIONS
from pipeline.anonymize.kernels.layout import Boxes, Models, Search, Space, Tallies
from pipeline.anonymize.kernels.models import protects_sensitive
from pipeline.anonymize.kernels.pools import box_classes, gather_pools
from pipeline.anonymize.kernels.tree import Plan, grow

_entry = njit(cache=True, nogil=True, **OPTIONS)


def _define(source_digest: str) -> tuple[Any, ...]:
    # numba's cache watches only this file, but its key includes what a function closes over. So
    # each names the digest, and a change to any kernel's source renews the cache.
    @_entry
    def cut_nodes(
        space: Space,
        models: Models,
        boxes: Boxes,
        tallies: Tallies,
        search: Search,
        plan: Plan,
        ends: np.ndarray,
        begins_class: np.ndarray,
    ) -> None:
        """Cut each run of points up to one of `ends` into classes."""
        _ = source_digest
        for node in range(len(ends)):
            start = ends[node - 1] if node else 0
            grow(space, models, boxes, tallies, search, plan, start, ends[node], begins_class)

    @_entry
    def measure_classes(space: Space, ends: np.ndarray, boxes: Boxes, losses: np.ndarray) -> None:
        _ = source_digest
        box_classes(space, ends, boxes, losses)

    @_entry
    def pool_classes(
        space: Space,
        boxes: Boxes,
        losses: np.ndarray,
        founders: np.ndarray,
        noise: np.ndarray,
        pools: np.ndarray,
    ) -> None:
        _ = source_digest
        gather_pools(space, boxes, losses, founders, noise, pools)

    @_entry
    def mark_protected(
        models: Models, tallies: Tallies, rows: np.ndarray, ends: np.ndarray, verdicts: np.ndarray
    ) -> None:
        """For each run of `rows` up to one of `ends`, whether it meets l and t."""
        _ = source_digest
        start = 0
        for run in range(len(ends)):
            for member in range(ends[run] - start):
                tallies.members[member] = rows[start + member]
            verdicts[run] = protects_sensitive(models, tallies, ends[run] - start)
            start = ends[run]

    return cut_nodes, measure_classes, pool_classes, mark_protected


_SOURCE = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
cut_nodes, measure_classes, pool_classes, mark_protected = _define(
    hashlib.sha256(_SOURCE).hexdigest()
)
