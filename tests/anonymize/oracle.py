"""The privacy models by their definitions, in plain Python. Nothing here comes from `pipeline`."""

import datetime
import itertools
import math
from collections import Counter, defaultdict


def classes_of(released, policy):
    """Row numbers, grouped by what a reader sees of the quasi-identifiers."""
    shown = released.drop_columns([*policy.sensitive, *policy.plain]).to_pylist()
    return grouped(repr(row) for row in shown)


def grouped(keys):
    found = defaultdict(list)
    for row, key in enumerate(keys):
        found[key].append(row)
    return list(found.values())


def broken_models(rows, patients, columns, policy):
    """`columns` holds each sensitive column's values for the whole table."""
    people = [patients[row] for row in rows]
    broken = {"k-anonymity"} if len(set(people)) < policy.k else set()
    for name, column in columns.items():
        values = [column[row] for row in rows]
        if policy.l and not is_diverse(people, values, policy):
            broken.add("l-diversity")
        if policy.t and distance(values, column, order_of(name, column, policy)) > policy.t + 1e-9:
            broken.add("t-closeness")
    return broken


def is_diverse(people, values, policy):
    held = defaultdict(set)
    for patient, value in zip(people, values, strict=True):
        if value is not None:
            held[value].add(patient)
    # Of each value's patients, l are enough to choose from.
    choices = [list(patients)[: policy.l] for patients in held.values()]
    distinct = any(
        len(set(patients)) == policy.l
        for chosen in itertools.combinations(choices, policy.l)
        for patients in itertools.product(*chosen)
    )
    if not distinct or policy.diversity == "distinct":
        return distinct
    rows_of, votes = Counter(people), Counter()
    for patient, value in zip(people, values, strict=True):
        votes[value] += 1 / rows_of[patient]
    return min(entropy(Counter(values)), entropy(votes)) >= math.log(policy.l) - 1e-9


def entropy(counts):
    total = sum(counts.values())
    return -sum(count / total * math.log(count / total) for count in counts.values())


def order_of(name, column, policy):
    present = set(column)
    if name in policy.ordered:
        return [value for value in [None, *policy.ordered[name]] if value in present]
    if any(isinstance(value, int | float) for value in present):
        return sorted(present, key=lambda value: -math.inf if value is None else value)
    return None


def distance(values, whole, order):
    here, there = Counter(values), Counter(whole)
    gaps = [here[value] / len(values) - there[value] / len(whole) for value in order or there]
    if order is None or len(order) == 1:
        return sum(map(abs, gaps)) / 2
    return sum(map(abs, itertools.accumulate(gaps))) / (len(order) - 1)


def covers(released_row, name, value, ancestors):
    if f"{name}_min" in released_row:
        low, high = released_row[f"{name}_min"], released_row[f"{name}_max"]
        if value is None:
            return low is None
        return high is not None and value <= high and (low is None or low <= value)
    shown = released_row[name]
    text = str(value).lower() if isinstance(value, bool) else value
    if isinstance(shown, list):
        return text in shown
    if shown in (text, "*"):
        return True
    if None in (shown, text):
        return False
    return shown in ancestors.get(text, ()) or (shown[-1] == "*" and text.startswith(shown[:-1]))


def patients_at_or_beyond(bound, values, patients):
    """How many patients lie at or above a bound, and how many at or below it."""
    pairs = [pair for pair in zip(values, patients, strict=True) if pair[0] is not None]
    above = {patient for value, patient in pairs if value >= bound}
    below = {patient for value, patient in pairs if value <= bound}
    return len(above), len(below)


def is_closed(bound):
    return bound not in (None, math.inf, -math.inf, datetime.date.min, datetime.date.max)
