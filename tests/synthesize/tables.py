"""Simulated tables with known structure."""

import numpy as np
import pyarrow as pa


def clinic(rows, seed=0):
    """Measurements, so that nearly every row is unique."""
    random = np.random.default_rng(seed)
    age = random.normal(60, 15, rows).round().astype(int)
    ward = np.where(age + random.normal(0, 5, rows) > 65, "geriatrics", "general")
    return pa.table(
        {
            "age": age,
            "pressure": (80 + age + random.normal(0, 8, rows)).round(1),
            "creatinine": random.lognormal(0, 0.5, rows).round(2),
            "weight": random.normal(80, 12, rows).round(1),
            "ward": ward,
            "died": (random.random(rows) < 1 / (1 + np.exp((80 - age) / 6))).astype(int),
        }
    )


def survey(rows):
    """Twenty unrelated answers: nothing to learn, and much to memorize."""
    answers = np.random.default_rng(0).choice(list("abcd"), (20, rows))
    return pa.table({f"question_{number}": column for number, column in enumerate(answers)})


def readmissions(rows, seed=0):
    """Few values, many equal rows and repeat patients. Returns the table and its patients."""
    random = np.random.default_rng(seed)
    starts = np.append(True, random.random(rows - 1) < 0.65)
    patients = starts.cumsum() - 1
    first = np.flatnonzero(starts)[patients]
    days = random.geometric(0.3, rows)
    icu = random.random(rows) < 0.02 * np.minimum(days, 10)

    def earlier(amounts):
        before = amounts.cumsum() - amounts
        return before - before[first]

    table = {
        "AGE": np.clip(random.normal(62, 18, rows), 0, 90).astype(np.int16)[patients],
        "SEX": random.choice(["Female", "Male"], rows)[patients],
        "CURADM_DAYS": days,
        "OUTCOME": pa.nulls(rows, pa.string()),
        "CURRICU_FLAG": icu.astype(np.int8),
        "PREVADM_NO": earlier(np.ones(rows, dtype=int)),
        "PREVADM_DAYS": earlier(days),
        "PREVICU_DAYS": earlier(icu * (days + 1) // 2),
        "READMISSION_30_DAYS": np.append(~starts[1:], False) & (random.random(rows) < 0.4),
    }
    return pa.table(table), patients
