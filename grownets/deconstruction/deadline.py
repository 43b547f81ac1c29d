"""The time limit of a search or a proof, which Ctrl-C brings forward."""

import signal
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from grownets.interrupts import InterruptedWarning


@dataclass(frozen=True)
class Deadline:
    at: float
    """In the seconds of `time.monotonic`."""
    interruption: threading.Event = field(default_factory=threading.Event)

    @property
    def seconds_left(self) -> float:
        return 0.0 if self.interruption.is_set() else max(self.at - time.monotonic(), 0.0)

    @property
    def passed(self) -> bool:
        return not self.seconds_left

    def within(self, seconds: float) -> "Deadline":
        """This deadline, or `seconds` from now if that is sooner."""
        return replace(self, at=min(self.at, time.monotonic() + seconds))


@contextmanager
def time_limit(seconds: float) -> Iterator[Deadline]:
    """The first Ctrl-C only ends the time, as a proof cut off in mid-step would lose cells."""
    deadline = Deadline(time.monotonic() + seconds)
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield deadline
        return

    def interrupt(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        deadline.interruption.set()

    signal.signal(signal.SIGINT, interrupt)
    try:
        yield deadline
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    if deadline.interruption.is_set():
        message = "the search was interrupted, so the result is the best so far"
        warnings.warn(message, InterruptedWarning, stacklevel=4)
