"""Synthetic tables: fit a generator, sample it, and let the sample through the privacy gate.

Names load on first use, because DAG parsing imports `policy` and must not wait for PyTorch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pipeline.synthesize.api import Synthesized as Synthesized
    from pipeline.synthesize.api import synthesize as synthesize
    from pipeline.synthesize.errors import GateFailedError as GateFailedError
    from pipeline.synthesize.errors import TooFewPatientsError as TooFewPatientsError
    from pipeline.synthesize.figures import FitFigures as FitFigures
    from pipeline.synthesize.figures import GateResult as GateResult
    from pipeline.synthesize.fitting import Fitted as Fitted
    from pipeline.synthesize.fitting import fit_generator as fit_generator
    from pipeline.synthesize.gate import run_gate as run_gate
    from pipeline.synthesize.generator import Generator as Generator
    from pipeline.synthesize.generator import load_generator as load_generator
    from pipeline.synthesize.patients import Role as Role
    from pipeline.synthesize.policy import SynthesisPolicy as SynthesisPolicy

_NAMES_BY_MODULE = {
    "api": ["Synthesized", "synthesize"],
    "errors": ["GateFailedError", "TooFewPatientsError"],
    "figures": ["FitFigures", "GateResult"],
    "fitting": ["Fitted", "fit_generator"],
    "gate": ["run_gate"],
    "generator": ["Generator", "load_generator"],
    "patients": ["Role"],
    "policy": ["SynthesisPolicy"],
}


def __getattr__(name: str) -> Any:
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
