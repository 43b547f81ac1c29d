"""Keeping Python's cycle collector out of work that makes many small objects."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """Scanning a population while it grows, for example, takes as long as making it."""
    # Another thread's pause may end at any moment, so only a block that will resume may pause.
    if not gc.isenabled():
        yield
        return
    try:
        gc.disable()
        yield
    finally:
        gc.enable()
