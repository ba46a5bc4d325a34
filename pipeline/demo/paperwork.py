"""How the simulated hospital records its timeline: with transfers, mistakes and later repairs."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pipeline.demo.timeline import DIED, NEVER, Timeline

# Shares of stays, or of patients.
_TRANSFERRED = 0.05
_FOLLOWED_UP = 0.1
_REGISTERED_TWICE = 0.01
_OPTING_OUT = 0.004
_CORRECTED = 0.005
_DIRTY = 0.001


@dataclass(frozen=True)
class Paperwork:
    """Row numbers are the keys. Columns that end in `_on` are the days on which things happen."""

    registrations: pd.DataFrame
    encounters: pd.DataFrame


def draw_paperwork(timeline: Timeline, random: np.random.Generator) -> Paperwork:
    stays = timeline.stays.assign(kind="INPATIENT", condition=0)
    stays["condition"] = timeline.patients.condition.to_numpy()[stays.patient]
    registrations = _register(timeline, stays, random)
    encounters = pd.concat(
        [_with_transfers(stays, random), _follow_up_visits(stays, random), _mistakes(stays, random)]
    )
    encounters = encounters.sort_values("admitted", kind="stable", ignore_index=True)
    size = len(encounters)
    # Corrections come after the 37 days in which a stay is not yet final.
    is_corrected = (random.random(size) < _CORRECTED) & (encounters.outcome != DIED)
    corrected_on = encounters.discharged + random.integers(45, 200, size)
    encounters["corrected_on"] = np.where(is_corrected, corrected_on, -NEVER)
    encounters["is_sent_twice"] = random.random(size) < _DIRTY
    encounters["other_condition"] = (encounters.condition + random.geometric(0.3, size)) % 200
    return Paperwork(registrations, encounters)


def _register(timeline: Timeline, stays: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
    """Also moves some returning patients' stays to a second registration, merged months later."""
    by_patient = stays.groupby("patient")
    last = by_patient.last()
    first = timeline.patients[["born", "is_female"]].assign(
        registered_on=by_patient.admitted.first(),
        died_on=np.where(last.outcome == DIED, last.discharged, NEVER),
        merged_into=-1,
        merged_on=NEVER,
    )
    is_return = stays.patient.duplicated()
    misfiled = stays[is_return & (random.random(len(stays)) < _REGISTERED_TWICE)]
    second = first.loc[misfiled.patient].assign(
        registered_on=misfiled.admitted.to_numpy(),
        merged_into=misfiled.patient.to_numpy(),
        merged_on=misfiled.discharged.to_numpy() + random.integers(10, 200, len(misfiled)),
    )
    stays.loc[misfiled.index, "patient"] = len(first) + np.arange(len(misfiled), dtype=np.int32)

    everyone = pd.concat([first, second], ignore_index=True)
    size = len(everyone)
    opted_out_on = everyone.registered_on + random.integers(0, 120, size)
    return everyone.assign(
        opted_out_on=np.where(random.random(size) < _OPTING_OUT, opted_out_on, NEVER),
        has_no_sex=random.random(size) < _DIRTY,
        has_both_sexes=random.random(size) < _DIRTY / 2,
    )


def _with_transfers(stays: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
    """A transfer ends one encounter and begins another on the same day."""
    is_long = stays.discharged - stays.admitted >= 2
    is_split = is_long & (stays.icu_days < 0) & (random.random(len(stays)) < _TRANSFERRED)
    split = stays[is_split]
    middle = (split.admitted + split.discharged) // 2
    return pd.concat(
        [
            stays[~is_split],
            split.assign(discharged=middle, outcome=2),
            split.assign(admitted=middle),
        ]
    )


def _follow_up_visits(stays: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
    is_followed = (stays.outcome != DIED) & (random.random(len(stays)) < _FOLLOWED_UP)
    day = stays.discharged[is_followed] + 14
    return stays[is_followed].assign(
        kind="OUTPATIENT", admitted=day, discharged=day, outcome=2, icu_days=-1
    )


def _mistakes(stays: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
    """Extra encounters that end before they begin, or that belong to nobody."""
    backwards, orphaned = (
        stays[random.random(len(stays)) < _DIRTY].assign(outcome=1, icu_days=-1) for _ in range(2)
    )
    return pd.concat(
        [backwards.assign(discharged=backwards.admitted - 3), orphaned.assign(patient=-1)]
    )
