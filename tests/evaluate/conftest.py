import numpy as np
import pyarrow as pa
import pytest
from scipy.special import expit


@pytest.fixture(scope="session")
def stays():
    """Call it for independent stays in which age and days predict readmission."""

    def draw(rows, seed=0):
        random = np.random.default_rng(seed)
        age, days = random.integers(18, 90, rows), random.geometric(0.2, rows)
        return pa.table(
            {
                "age": age,
                "sex": random.choice(["Female", "Male"], rows),
                "days": days,
                "weight": random.normal(60 + age / 4, 10).round(2),
                "readmitted": random.binomial(1, expit((age - 70) / 12 + (days - 5) / 5)),
            }
        )

    return draw


@pytest.fixture(scope="session")
def replaced():
    """Call it for a table with other values in one column."""
    return lambda table, name, values: table.set_column(
        table.column_names.index(name), name, pa.array(values)
    )


@pytest.fixture(scope="session")
def memorizable():
    """Noise in which each of 150 patients has eight equal rows: only a leak can predict it."""
    random = np.random.default_rng(0)
    patients = np.repeat(np.arange(150), 8)
    columns = {name: random.normal(size=150)[patients] for name in "abc"}
    return pa.table({**columns, "label": random.integers(0, 2, 150)[patients]}), patients
