"""The privacy models as the audit measures them, for all classes at once."""

from typing import Any

import numpy as np
import pyarrow as pa

from pipeline.anonymize.keys import Codes, dense, pair, run_lengths, run_starts
from pipeline.anonymize.policy import MondrianPolicy
from pipeline.anonymize.values import as_labels, as_numbers, distinct_values
from pipeline.anonymize.yardsticks import Distribution

TOLERANCE = 1e-9


def count_patients(classes: Codes, patients: Codes) -> np.ndarray:
    return np.bincount(_tally(classes, patients)[0], minlength=classes.bound)


def lacks_diversity(
    column: pa.ChunkedArray, classes: Codes, patients: Codes, policy: MondrianPolicy
) -> np.ndarray:
    places, distinct = distinct_values(column)
    members = dense(pair(classes, patients))
    cells = dense(pair(classes, Codes(places + 1, len(distinct) + 1)))
    class_of_cell = np.empty(cells.bound, np.int64)
    class_of_cell[cells.values] = classes.values
    shown = _shown_by_different_patients(cells, members, places >= 0)
    lacking = np.bincount(class_of_cell[shown], minlength=classes.bound) < (policy.l or 0)
    if policy.diversity == "entropy":
        for votes in (None, 1 / np.bincount(members.values)[members.values]):
            totals = np.bincount(classes.values, votes)
            shares = np.bincount(cells.values, votes) / totals[class_of_cell]
            entropy = -np.bincount(class_of_cell, shares * np.log(shares))
            lacking |= entropy < np.log(policy.l or 1) - TOLERANCE
    return lacking


def _shown_by_different_patients(cells: Codes, members: Codes, known: np.ndarray) -> np.ndarray:
    """The most of each class's values that can each be given a patient of their own."""
    if members.bound == len(known):
        return np.bincount(cells.values[known], minlength=cells.bound) > 0
    from scipy.sparse import csgraph, csr_array

    edges = (np.ones(np.count_nonzero(known), bool), (cells.values[known], members.values[known]))
    graph = csr_array(edges, shape=(cells.bound, members.bound))
    return csgraph.maximum_bipartite_matching(graph, perm_type="column") >= 0


def distances(
    column: pa.ChunkedArray, classes: Codes, reference: Distribution, order: list[str] | None
) -> np.ndarray:
    """Each class's earth mover's distance from the reference."""
    size = len(reference.values)
    owners, slots, counts = _tally(classes, Codes(_slots(column, reference, order), size + 1))
    totals = np.bincount(classes.values)[owners]
    if not reference.ordered:
        excess = counts / totals - np.append(reference.shares, 0)[slots]
        return np.bincount(owners, np.maximum(excess, 0))
    # A class's cumulative share is a staircase. Each step is compared with the reference's curve.
    firsts, running = run_starts(owners), np.cumsum(counts)
    level = (running - (running - counts)[firsts][owners]) / totals
    ends = np.append(slots[1:], size)
    ends[firsts[1:] - 1] = size
    curve = np.cumsum(reference.shares)
    area = np.append(0, np.cumsum(curve))
    crossing = np.clip(np.searchsorted(curve, level), slots, ends)
    below = level * (crossing - slots) - (area[crossing] - area[slots])
    above = area[ends] - area[crossing] - level * (ends - crossing)
    return (np.bincount(owners, below + above) + area[slots[firsts]]) / (size - 1)


def _slots(column: pa.ChunkedArray, reference: Distribution, order: list[str] | None) -> np.ndarray:
    size = len(reference.values)
    known: Any = reference.values
    if reference.kind != "category":
        known, values = (
            np.nan_to_num(numbers, nan=-np.inf)
            for numbers in (np.array(known, float), as_numbers(column))
        )
    else:
        codes, labels = as_labels(column)
        scale = [None, *order] if order and reference.ordered else known
        places = {label: place for place, label in enumerate(scale)}
        known = np.array([places.get(label, len(scale)) for label in known])
        values = np.array([places.get(label, len(scale)) for label in labels])[codes]
    slots = np.searchsorted(known, values)
    return (
        np.minimum(slots, size - 1)
        if reference.ordered
        else np.where(np.isin(values, known), slots, size)
    )


def _tally(classes: Codes, things: Codes) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each pair of a class and a thing that occurs, in order, and its number of rows."""
    pairs = np.sort(pair(classes, things).values)
    starts = run_starts(pairs)
    owners, found = np.divmod(pairs[starts], things.bound)
    return owners, found, run_lengths(starts, len(pairs))
