"""Find who is on screen in a film or a series, and learn their names from the dialogue."""

import lazy_loader

__version__ = "0.1.0"

# __init__.pyi lists the public names. Each loads on first use, so importing the package costs nothing.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
