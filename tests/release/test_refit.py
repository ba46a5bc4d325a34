"""When a synthetic dataset gets a new generator."""

from datetime import date, timedelta

import pytest

from pipeline.config.settings import Refit
from pipeline.release.refit import is_due
from pipeline.release.releases import Release
from pipeline.release.runs import Run, RunOptions

TONIGHT = date(2025, 6, 1)


def due(history, rows=1000, erased=False, asked=False, policy="same"):
    """`history` holds each generator's state and age in days. All learnt from 1,000 rows."""
    digests = {"policy_digest": "same", "mapping_digest": "same"}
    made = [
        Release.model_construct(
            state=state, night=TONIGHT - timedelta(age), table_rows=1000, **digests
        )
        for state, age in history
    ]
    digests["policy_digest"] = policy
    run = Run.model_construct(night=TONIGHT, options=RunOptions(refit=asked), **digests)
    return is_due(made, run, Refit(days=30, growth=0.1), rows, erased)


@pytest.mark.parametrize(
    ("history", "tonight", "expected"),
    [
        ([], {}, True),
        ([("void", 1)], {}, True),
        ([("loaded", 1)], {"asked": True}, True),
        ([("loaded", 1)], {"policy": "changed"}, True),
        ([("loaded", 29)], {"rows": 5000, "erased": True}, False),
        ([("loaded", 300)], {"rows": 1099}, False),
        ([("loaded", 30)], {"rows": 1100}, True),
        ([("loaded", 30)], {"erased": True}, True),
        ([("blocked", 1)], {}, False),
        ([("blocked", 30)], {}, True),
        ([("loaded", 90), ("rejected", 1)], {"rows": 5000}, False),
        ([("loaded", 90), ("rejected", 30)], {}, False),
        ([("loaded", 90), ("rejected", 30)], {"rows": 1100}, True),
    ],
)
def test_a_refit_is_rare(history, tonight, expected):
    assert due(history, **tonight) == expected
