"""Label text by category and sentiment from category names alone, on Ray.

pandas takes a while to import, and `pcct inspect` must not wait for it. So each name in __init__.pyi is imported when
it is first used.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
