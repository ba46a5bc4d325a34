"""Mondrian anonymization."""

import lazy_loader

# The names in __init__.pyi load on first use, so reading a policy does not wait for numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
