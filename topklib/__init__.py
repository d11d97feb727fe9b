"""Top-k classification, cardinality-aware prediction and multilabel reductions.

The names in `__all__`, here and in the subpackages, are the public interface. They are listed in
`__init__.pyi`, where editors find their types, and each is imported when it is first used.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
