"""A paper's findings as pytest tests, and a CI check for stochastic code.

Names load on first use, because pytest imports this package in every run.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
