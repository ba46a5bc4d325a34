"""Mondrian anonymization. Names load on first use, so that reading a policy stays quick."""

import importlib
from typing import TYPE_CHECKING, Any

from pipeline.anonymize.policy import MondrianPolicy, PolicyUnmetError

if TYPE_CHECKING:
    from pipeline.anonymize.anonymizer import Anonymized, apply_policy, measure_yardsticks
    from pipeline.anonymize.figures import Figures, Risk
    from pipeline.anonymize.shorthand import mondrian
    from pipeline.anonymize.yardsticks import Yardsticks

__all__ = [
    "Anonymized",
    "Figures",
    "MondrianPolicy",
    "PolicyUnmetError",
    "Risk",
    "Yardsticks",
    "apply_policy",
    "measure_yardsticks",
    "mondrian",
]

_MODULES = {
    "Anonymized": "anonymizer",
    "Figures": "figures",
    "Risk": "figures",
    "Yardsticks": "yardsticks",
    "apply_policy": "anonymizer",
    "measure_yardsticks": "anonymizer",
    "mondrian": "shorthand",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
