"""What a table is still good for after anonymization or synthesis.

Names load on first use, so that importing the package does not wait for PyTorch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pipeline.evaluate.comparison import compare as compare
    from pipeline.evaluate.score_table import study_results as study_results
    from pipeline.evaluate.sweep import study as study

_MODULES = {"compare": "comparison", "study": "sweep", "study_results": "score_table"}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
