"""Makes Python's garbage collector run less often, since each run scans all the trials."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

# Python's own threshold is 700 or 2,000 new objects. With that it took a fifth of an audit's time.
# The imports alone make 250,000.
_NEW_OBJECTS = 500_000


@contextmanager
def reduced_gc() -> Iterator[None]:
    usual = gc.get_threshold()
    # Zero means that the user has turned it off, and a larger one may be another thread's.
    if not 0 < usual[0] < _NEW_OBJECTS:
        yield
        return
    gc.set_threshold(_NEW_OBJECTS, *usual[1:])
    try:
        yield
    finally:
        gc.set_threshold(*usual)
