"""Ending worker processes with their parent, on every system and however the parent dies.

Only the parent holds the writing end of a pipe, so the system closes it when the parent is gone.
The parent's process ID would not tell: on Windows it stays the same after the parent's death.
"""

import multiprocessing
import os
import threading
from contextlib import suppress
from multiprocessing.connection import Connection


class Lifeline:
    """The parent keeps this, and gives `end` to each worker for `end_with_parent`."""

    def __init__(self) -> None:
        self.end, self._held = multiprocessing.Pipe(duplex=False)

    def close(self) -> None:
        self._held.close()
        self.end.close()


def end_with_parent(end: Connection) -> None:
    """In a worker: exit as soon as the lifeline closes."""

    def watch() -> None:
        with suppress(EOFError, OSError):
            end.recv_bytes()
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()
