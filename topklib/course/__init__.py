"""Running the notebooks: their parameters and batch runs.

The names are in `__init__.pyi`. A notebook that needs only `Settings` loads no more than that.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
