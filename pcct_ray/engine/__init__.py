"""All use of Ray: a session, stages that resume, training and search. It knows nothing of categories or preferences.

Ray takes seconds to import, and a mistake in a command should be reported at once. So each name in __init__.pyi is
imported when it is first used.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
