"""Ctrl-C, SIGTERM and time limits: one flag, which is read between kernel calls.

numba runs Python code while it hands back a kernel's result, and an exception there crashes the
interpreter. So every public call that enters kernels runs in one of two blocks:

- `time_limit`, if it has a best result so far. Its loops end early once `out_of_time()` is true.
- `interruptible`, if it has none. It raises KeyboardInterrupt, but never from inside numba.

The blocks nest, and the outermost one decides whether a result is kept.
"""

import inspect
import math
import signal
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from types import FrameType

# `timeout` and other launchers pass on a signal that the process has also received directly.
_ECHO_SECONDS = 0.5


class InterruptedWarning(UserWarning):
    """Ctrl-C ended a run early. Without this, a script would go on as if it had finished."""


@dataclass
class _Flag:
    keeps_result: bool = True
    set_at: float | None = None


@dataclass(frozen=True)
class Deadline:
    """The end of a time limit, which Ctrl-C brings forward."""

    at: float
    """In the seconds of `time.monotonic`."""
    _flag: _Flag = field(default_factory=_Flag)

    @property
    def interrupted(self) -> bool:
        return self._flag.set_at is not None

    @property
    def seconds_left(self) -> float:
        return 0.0 if self.interrupted else max(self.at - time.monotonic(), 0.0)

    @property
    def passed(self) -> bool:
        return not self.seconds_left

    def within(self, seconds: float) -> "Deadline":
        """This deadline, or `seconds` from now if that is sooner."""
        return replace(self, at=min(self.at, time.monotonic() + seconds))


_NEVER = Deadline(math.inf)
_deadline: ContextVar[Deadline] = ContextVar("deadline", default=_NEVER)
_last_signal: int = signal.SIGINT


def current_deadline() -> Deadline:
    """The deadline of the innermost block. Outside any block, it never passes."""
    return _deadline.get()


def out_of_time() -> bool:
    """Whether the time is up or Ctrl-C was pressed. It is cheap enough for any Python loop."""
    return _deadline.get().passed


@contextmanager
def time_limit(seconds: float | None = None) -> Iterator[Deadline]:
    """A block whose time is up after `seconds`, with an enclosing limit, or at Ctrl-C.

    After Ctrl-C the outermost block warns as it ends. A second Ctrl-C raises KeyboardInterrupt.
    """
    is_outermost = _deadline.get() is _NEVER
    with _block(math.inf if seconds is None else seconds, keeps_result=True) as deadline:
        yield deadline
    if is_outermost and deadline.interrupted:
        _warn("the work was interrupted, so the result is the best so far")


@contextmanager
def interruptible() -> Iterator[Deadline]:
    """A block, or a decorator, for work that has no partial result to keep."""
    with _block(math.inf, keeps_result=False) as deadline:
        yield deadline


@contextmanager
def sigterm_as_interrupt() -> Iterator[None]:
    """Treat SIGTERM, which a batch system sends when a job's time is up, as Ctrl-C."""
    global _last_signal
    _last_signal = signal.SIGINT
    with _handling(signal.SIGTERM, in_place_of=signal.SIG_DFL):
        yield


def exit_status() -> int:
    """The status to exit with after an interruption: 130 for Ctrl-C, or 143 for SIGTERM."""
    return 128 + _last_signal


@contextmanager
def _block(seconds: float, keeps_result: bool) -> Iterator[Deadline]:
    outer = _deadline.get()
    if outer is _NEVER:
        deadline = Deadline(time.monotonic() + seconds, _Flag(keeps_result))
    else:
        deadline = outer.within(seconds)
    try:
        _deadline.set(deadline)
        if outer is _NEVER:
            with _handling(signal.SIGINT, in_place_of=signal.default_int_handler):
                yield deadline
        else:
            yield deadline
    finally:
        _deadline.set(outer)
    if deadline.interrupted and not deadline._flag.keeps_result:
        raise KeyboardInterrupt


@contextmanager
def _handling(number: int, in_place_of: object) -> Iterator[None]:
    """Handle the signal, unless the program has its own plans for it."""
    previous = signal.getsignal(number)
    if previous is not in_place_of or threading.current_thread() is not threading.main_thread():
        yield
        return
    try:
        signal.signal(number, _handle)
        yield
    finally:
        signal.signal(number, previous)


def _handle(number: int, frame: FrameType | None) -> None:
    global _last_signal
    _last_signal = number
    if _deadline.get() is _NEVER:
        raise KeyboardInterrupt
    flag = _deadline.get()._flag
    if flag.set_at is None:
        flag.set_at = time.monotonic()
    is_repeat = time.monotonic() - flag.set_at > _ECHO_SECONDS
    if (is_repeat or not flag.keeps_result) and _can_raise(frame):
        raise KeyboardInterrupt


def _can_raise(frame: FrameType | None) -> bool:
    """False in code that numba runs, which includes the making of a named tuple."""
    if frame is not None and _module(frame) in ("contextlib", __name__):
        return False  # A block that is being entered or left would stay open.
    while frame is not None:
        if _module(frame).startswith(("numba.", "llvmlite.", "namedtuple_")):
            return False
        frame = frame.f_back
    return True


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _warn(message: str) -> None:
    """Warn at the line that called grownets."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and _module(frame).startswith(("grownets.", "contextlib")):
        frame = frame.f_back
        level += 1
    warnings.warn(message, InterruptedWarning, stacklevel=level)
