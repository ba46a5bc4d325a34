"""Mappings and presets, to canonical tables, to analysis tables."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pipeline.harmonize.loading import PRESETS, load_mapping
    from pipeline.harmonize.mapping import Mapping
    from pipeline.harmonize.result import Counts, Harmonized, SourceKeys
    from pipeline.harmonize.run import check_mapping, harmonize, read_keys

__all__ = [
    "PRESETS",
    "Counts",
    "Harmonized",
    "Mapping",
    "SourceKeys",
    "check_mapping",
    "harmonize",
    "load_mapping",
    "read_keys",
]

# Loaded on first use, so that reading a mapping does not cost DuckDB's import.
_MODULES = {
    "PRESETS": "loading",
    "load_mapping": "loading",
    "Mapping": "mapping",
    "Counts": "result",
    "Harmonized": "result",
    "SourceKeys": "result",
    "check_mapping": "run",
    "harmonize": "run",
    "read_keys": "run",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
