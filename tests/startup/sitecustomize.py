"""Python runs this first in every process that a test starts.

A job starts some 25 processes. At its usual threshold, the collector of cycles takes a fifth of their imports' time.
"""

import gc

gc.set_threshold(100_000)
