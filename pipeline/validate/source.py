"""Checks that the source is alive, whole, and delivering at its usual rate."""

import math
from datetime import date

from pipeline.validate.finding import Finding

SILENT_DAYS = 7
_WEEK = 7  # whole weeks cancel the weekday pattern
_SMALLEST_LOSS = 10  # rows; every source deletes a few
_CHANGES_OF_MIND = 2  # opt-outs that may be taken back in one night
_FEWEST_LISTED = 3  # a shorter list may hold only a header and someone who was never admitted
_VOLUME_DEVIATIONS = 6  # twice the variance of a Poisson count, at about one in 50,000 nights
_VOLUME_CHANGE = 0.3


def check_silence(latest_event: date, night: date) -> Finding:
    days = max((night - latest_event).days, 0)
    return Finding(
        name="silence",
        stage="source",
        description="The source is up to date",
        severity="warning",
        passed=days < SILENT_DAYS,
        observed=f"The source's latest event was {days:,} days before the run.",
    )


def check_size(rows: int, rows_before: int) -> Finding:
    lost = rows_before - rows
    halved = lost > max(rows_before / 2, _SMALLEST_LOSS)
    observed = f"The source went from {rows_before:,} to {rows:,} records."
    if halved:
        observed += " Restore it or, if this is intended, run `wardflow rebuild`."
    return Finding(
        name="shrinkage",
        stage="source",
        description="The source has not shrunk",
        severity="error" if halved else "warning",
        passed=lost <= max(rows_before / 100, _SMALLEST_LOSS),
        observed=observed,
    )


def check_keys(released: int, deleted: int, deleted_before: int, unreleased: int) -> Finding:
    """Renumbered records would look new, and be released a second time."""
    replaced, newly_replaced = (
        min(deleted, unreleased * 2),
        min(deleted - deleted_before, unreleased * 2),
    )
    renumbered = replaced > max(released / 2, _SMALLEST_LOSS)
    suspicious = renumbered or newly_replaced > max(released / 100, _SMALLEST_LOSS)
    observed = f"{deleted:,} released records have left the source, and {unreleased:,} are new."
    if suspicious:
        observed += " If they were only given new keys, this would release them twice."
    if renumbered:
        observed += (
            " Restore the old keys, or run `wardflow rebuild`. If patients have new keys too, "
            "first repeat every erasure and rewrite the opt-out list with the new keys."
        )
    return Finding(
        name="keys",
        stage="source",
        description="Released records have kept their keys",
        severity="error" if renumbered else "warning",
        passed=not suspicious,
        observed=observed,
    )


def check_opt_outs_remain(patients: int, patients_before: int) -> Finding:
    """A list that was cut short would release those who refused."""
    return Finding(
        name="opt-outs",
        stage="source",
        description="The opt-out lists have not shrunk",
        severity="warning",
        passed=patients_before - patients <= max(patients_before / 20, _CHANGES_OF_MIND),
        observed=f"The opt-outs went from {patients_before:,} to {patients:,} patients.",
    )


def check_opt_outs_match(listed: int, any_is_known: bool) -> Finding:
    """A file of the wrong kind of key would protect nobody."""
    return Finding(
        name="opt-out keys",
        stage="source",
        description="The opt-out file names this source's patients",
        severity="warning",
        passed=any_is_known or listed < _FEWEST_LISTED,
        observed="It does."
        if any_is_known
        else f"None of the {listed:,} keys in the opt-out file is a patient key of the source.",
    )


def check_barred_are_known(strangers: int) -> Finding:
    """Under new keys, nothing would keep them out of a rebuild."""
    return Finding(
        name="barred patients",
        stage="source",
        description="Erased and opted-out patients are still known by their keys",
        severity="warning",
        passed=not strangers,
        observed=f"{strangers:,} erased or opted-out keys match no patient in the source. If those "
        "patients have new keys, they are in this release: erase them or list them again."
        if strangers
        else "They are.",
    )


def check_volume(arrivals_by_night: dict[date, int], night: date) -> Finding:
    """The last week's arrivals against the rate before it."""
    earlier = sorted(day for day in arrivals_by_night if (night - day).days >= _WEEK)
    passed, observed = True, "Not judged until there are two weeks of nightly runs."
    if earlier and (earlier_days := (earlier[-1] - earlier[0]).days) >= _WEEK:
        days = (night - earlier[-1]).days
        # The first night's arrivals built up over an unknown time.
        expected = sum(arrivals_by_night[day] for day in earlier[1:]) * days / earlier_days
        seen = sum(count for day, count in arrivals_by_night.items() if day > earlier[-1])
        # On the square-root scale a count's spread does not depend on its size.
        deviations = 2 * abs(seen**0.5 - expected**0.5) / math.sqrt(1 + days / earlier_days)
        passed = deviations < _VOLUME_DEVIATIONS or abs(seen - expected) < _VOLUME_CHANGE * expected
        observed = (
            f"{seen:,} records arrived in {days} days, where about {expected:,.0f} were expected."
        )
    return Finding(
        name="volume",
        stage="source",
        description="Records arrive at the usual rate",
        severity="warning",
        passed=passed,
        observed=observed,
    )
