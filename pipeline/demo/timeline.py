"""Every stay that the simulated hospital has had or will have, drawn from a seed.

Days count from the first night of the demo, so history is negative.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

MAX_NIGHTS = 1000
NEVER = 10**6
OUTCOMES = np.array(["HEALED", "IMPROVED", "UNCHANGED", "WORSE", "DIED"])
DIED = 4

_STAYS_A_DAY = 32
_LONGEST_HISTORY, _SHORTEST_HISTORY = 3650, 180
_WARM_UP = 1500  # days played and thrown away, so that returning patients arrive at a steady rate
_FEWEST_STAYS_A_PATIENT = 1.4


@dataclass(frozen=True)
class Timeline:
    patients: pd.DataFrame  # born, is_female, frailty, condition
    stays: pd.DataFrame  # patient, admitted, discharged, outcome, icu_days; by patient and time


def draw_timeline(stays: int, random: np.random.Generator) -> Timeline:
    """Exactly `stays` of them have begun by day 0."""
    history = int(np.clip(stays / _STAYS_A_DAY, _SHORTEST_HISTORY, _LONGEST_HISTORY))
    span = _WARM_UP + history + MAX_NIGHTS
    count = int((stays + 200) / _FEWEST_STAYS_A_PATIENT * span / history)
    first_day = random.integers(MAX_NIGHTS - span, MAX_NIGHTS, count, dtype=np.int32)
    age = np.where(
        random.random(count) < 0.1, random.uniform(0, 30, count), random.normal(62, 17, count)
    )
    patients = pd.DataFrame(
        {
            "born": first_day - (age.clip(0, 104) * 365.25).astype(np.int32),
            "is_female": random.random(count) < 0.52,
            "frailty": random.normal(0, 1, count).astype(np.float32),
            "condition": random.zipf(1.3, count) % 200,
        }
    )
    drawn = _draw_stays(patients, first_day, random)
    drawn = drawn[drawn.admitted > -history].sort_values("patient", kind="stable")
    last_needed = np.flatnonzero(drawn.admitted.to_numpy() <= 0)[stays - 1]
    drawn = drawn.iloc[: last_needed + 1].reset_index(drop=True)
    seen, drawn["patient"] = np.unique(drawn.patient, return_inverse=True)
    return Timeline(patients.iloc[seen].reset_index(drop=True), drawn)


def _draw_stays(
    patients: pd.DataFrame, first_day: np.ndarray, random: np.random.Generator
) -> pd.DataFrame:
    """Each round draws the next stay of everyone who is still coming back."""
    born, frailties = patients.born.to_numpy(), patients.frailty.to_numpy()
    who, day, rounds = np.arange(len(patients), dtype=np.int32), first_day, list[pd.DataFrame]()
    while size := len(who):
        frailty, old_age = frailties[who], ((day - born[who]) / 365.25 - 60) / 20
        severity = 0.5 * frailty + 0.3 * old_age + random.normal(0, 0.8, size)
        days = (
            np.exp(1.2 + 0.45 * severity + random.normal(0, 0.6, size))
            .astype(np.int32)
            .clip(0, 300)
        )
        in_icu = random.random(size) < expit(-3 + 1.1 * severity)
        outcome = np.digitize(severity + random.logistic(0, 0.7, size), [-0.7, 1.6, 2.3, 3.2])
        icu_days = np.where(in_icu, np.ceil(days * random.random(size)), -1)
        columns = {"patient": who, "admitted": day, "discharged": day + days, "outcome": outcome}
        rounds.append(pd.DataFrame({**columns, "icu_days": icu_days}).astype(np.int32))

        risk = -3.3 + 0.3 * old_age + 0.35 * np.log1p(days) + 0.4 * in_icu + 0.3 * outcome
        soon = random.random(size) < expit(risk + 0.3 * frailty + 0.3 * np.log(len(rounds)))
        later = random.random(size) < expit(-0.5 + 0.5 * frailty)
        gap = np.where(soon, random.integers(1, 31, size), 31 + random.exponential(300, size))
        day = day + days + gap.astype(np.int32)
        returns = (soon | later) & (outcome != DIED) & (day <= MAX_NIGHTS)
        who, day = who[returns], day[returns]
    return pd.concat(rounds)
