"""Synthetic tables: fit a generator, sample it, and let the sample through the privacy gate."""

import lazy_loader

# The names in __init__.pyi load on first use, so reading a policy does not wait for PyTorch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
