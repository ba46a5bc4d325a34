"""Mappings and presets, to canonical tables, to analysis tables."""

import lazy_loader

# The names in __init__.pyi load on first use, so reading a mapping does not wait for DuckDB.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
