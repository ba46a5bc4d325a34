"""What a table is still good for after anonymization or synthesis."""

import lazy_loader

# The names in __init__.pyi load on first use, so a light module does not wait for PyTorch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
