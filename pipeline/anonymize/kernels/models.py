"""Whether a set of rows, the first `count` of `tallies.members`, meets l and t."""

import math

from pipeline.anonymize.kernels.compiling import kernel, pasted
from pipeline.anonymize.kernels.layout import Models, Tallies

# A class exactly on a limit would fail another tool's check by rounding, so no cut makes one.
MARGIN = 1e-10


@kernel
def protects_sensitive(models: Models, tallies: Tallies, count: int) -> bool:
    for column in range(len(models.sensitive)):
        if models.l and not _has_distinct_values(models, tallies, count, column):
            return False
        if models.t and _distance(models, tallies, count, column) > models.t - MARGIN:
            return False
        if models.entropy and not _has_entropy(models, tallies, count, column):
            return False
    return True


@pasted
def _has_distinct_values(models: Models, tallies: Tallies, count: int, column: int) -> bool:
    """Whether l different patients show l different values. Matching greedily errs towards no."""
    matched = 0
    for member in range(count):
        row = tallies.members[member]
        patient, value = models.patients[row], models.values[column, row]
        if value and not tallies.by_patient[patient] and not tallies.by_value[value]:
            tallies.by_patient[patient] = 1
            tallies.by_value[value] = 1
            tallies.present[matched] = row
            matched += 1
            if matched == models.l:
                break
    for match in range(matched):
        tallies.by_patient[models.patients[tallies.present[match]]] = 0
        tallies.by_value[models.values[column, tallies.present[match]]] = 0
    return matched == models.l


@pasted
def _has_entropy(models: Models, tallies: Tallies, count: int, column: int) -> bool:
    """The entropy must reach log l over rows, and again with one vote for each patient."""
    for member in range(count):
        tallies.by_patient[models.patients[tallies.members[member]]] += 1
    lowest = math.inf
    for per_patient in range(1 + models.repeat_patients):
        total = 0.0
        for member in range(count):
            row = tallies.members[member]
            vote = 1 / tallies.by_patient[models.patients[row]] if per_patient else 1.0
            tallies.by_value[models.values[column, row]] += vote
            total += vote
        entropy = 0.0
        for member in range(count):
            value = models.values[column, tallies.members[member]]
            if tallies.by_value[value]:
                share = tallies.by_value[value] / total
                entropy -= share * math.log(share)
                tallies.by_value[value] = 0
        lowest = min(lowest, entropy)
    for member in range(count):
        tallies.by_patient[models.patients[tallies.members[member]]] = 0
    return lowest >= math.log(models.l) + MARGIN


@pasted
def _distance(models: Models, tallies: Tallies, count: int, column: int) -> float:
    """The earth mover's distance to the reference, in time that ignores the reference's size."""
    present = 0
    for member in range(count):
        slot = models.slots[column, tallies.members[member]]
        if not tallies.by_value[slot]:
            tallies.present[present] = slot
            present += 1
        tallies.by_value[slot] += 1
    first, distance = models.sensitive[column].first, 0.0
    if models.sensitive[column].ordered:
        _sort_present(tallies, present)
        values, below, start = models.sensitive[column].values, 0.0, 0
        for place in range(present + 1):
            end = tallies.present[place] if place < present else values
            distance += _area(models, first + start + 1, first + end + 1, below / count)
            below += tallies.by_value[end] if place < present else 0.0
            start = end
        distance /= values - 1
    else:
        for place in range(present):
            slot = tallies.present[place]
            expected = models.cumulative[first + slot + 1] - models.cumulative[first + slot]
            distance += max(tallies.by_value[slot] / count - expected, 0.0)
    for place in range(present):
        tallies.by_value[tallies.present[place]] = 0
    return distance


@pasted
def _area(models: Models, start: int, end: int, level: float) -> float:
    """The sum of |cumulative[start:end] - level|."""
    crossing, beyond = start, end
    while crossing < beyond:
        middle = (crossing + beyond) >> 1
        if models.cumulative[middle] < level:
            crossing = middle + 1
        else:
            beyond = middle
    sums = models.cumulative_sums
    return level * (2 * crossing - start - end) + sums[start] + sums[end] - 2 * sums[crossing]


@pasted
def _sort_present(tallies: Tallies, count: int) -> None:
    """Shell sort, because numba's own sort allocates and takes seconds to compile."""
    values, gap = tallies.present, count
    while gap > 1:
        gap = (gap // 3) | 1
        for unsorted in range(gap, count):
            value, place = values[unsorted], unsorted
            while place >= gap and values[place - gap] > value:
                values[place] = values[place - gap]
                place -= gap
            values[place] = value
