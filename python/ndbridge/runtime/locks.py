"""A lock that a forked child never inherits from another thread."""

import os
import sys
import threading

# For short changes to shared state, never for a wait. A fork waits until it is free.
BOOKKEEPING = threading.RLock()

if sys.platform != "win32":
    os.register_at_fork(
        before=BOOKKEEPING.acquire,
        after_in_parent=BOOKKEEPING.release,
        after_in_child=BOOKKEEPING.release,
    )
