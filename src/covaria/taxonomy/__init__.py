"""How alike the classes of a collection look, their tree, and the severity of mistakes."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
