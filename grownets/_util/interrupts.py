"""Ctrl-C, SIGTERM and time limits: one flag, which is read between kernel calls.

numba runs Python code while it hands back a kernel's result, and an exception there crashes the
interpreter. So every public call that enters kernels runs in one of two blocks:

- `time_limit`, if it has a best result so far. Its loops end early once `out_of_time()` is true.
- `interruptible`, if it has none. It raises KeyboardInterrupt, but never from inside numba.

The blocks nest, and the outermost one decides whether a result is kept. Work that is of no
use when half done calls `check_time()`, which leaves the enclosing `abandoned_at` block.
"""

import inspect
import math
import signal
import threading
import time
import warnings
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from types import FrameType
from typing import TypeVar

T = TypeVar("T")

# How long work may go on after its deadline if the result is of little use without it.
_GRACE_SECONDS = 0.3


class InterruptedWarning(UserWarning):
    """Ctrl-C ended a run early. Without this, a script would go on as if it had finished."""


class OutOfTime(BaseException):
    """Leaves an `abandoned_at` block. Like KeyboardInterrupt, it passes `except Exception`."""


class _Clock:
    """Monotonic seconds, less those of compiling, which would use up a first run's limit."""

    def __init__(self) -> None:
        self._skipped = 0.0
        self._pauses: list[float] = []

    def now(self) -> float:
        return min(self._pauses, default=time.monotonic()) - self._skipped

    def pause(self) -> None:
        self._pauses.append(time.monotonic())

    def resume(self) -> None:
        began = self._pauses.pop()
        if not self._pauses:
            self._skipped += time.monotonic() - began


clock = _Clock()


@dataclass
class _Flag:
    keeps_result: bool = True
    set_at: float = math.inf


@dataclass(frozen=True)
class Deadline:
    """The end of a time limit, which Ctrl-C brings forward."""

    at: float
    """In the seconds of `clock`."""
    _flag: _Flag = field(default_factory=_Flag)
    _abandons: bool = False

    @property
    def interrupted(self) -> bool:
        return self._flag.set_at < math.inf

    @property
    def seconds_left(self) -> float:
        return 0.0 if self.interrupted else max(self.at - clock.now(), 0.0)

    @property
    def passed(self) -> bool:
        return not self.seconds_left

    @property
    def long_passed(self) -> bool:
        """Whether even the work that rounds off a result should stop."""
        return clock.now() > min(self.at, self._flag.set_at) + _GRACE_SECONDS

    def within(self, seconds: float) -> "Deadline":
        """This deadline, or `seconds` from now if that is sooner."""
        return replace(self, at=min(self.at, clock.now() + seconds))

    def shifted(self, seconds: float) -> "Deadline":
        """So much later, or earlier for a negative number."""
        return replace(self, at=self.at + seconds)

    def interrupt(self) -> None:
        """Do what Ctrl-C does."""
        self._flag.set_at = min(self._flag.set_at, clock.now())


_NEVER = Deadline(math.inf)
_deadline: ContextVar[Deadline] = ContextVar("deadline", default=_NEVER)
_last_signal: int = signal.SIGINT


def current_deadline() -> Deadline:
    """The deadline of the innermost block. Outside any block, it never passes."""
    return _deadline.get()


def out_of_time() -> bool:
    """Whether the time is up or Ctrl-C was pressed. It is cheap enough for any Python loop."""
    return _deadline.get().passed


def check_time() -> None:
    """If the time is up, leave the enclosing `abandoned_at` block. Outside one, do nothing."""
    deadline = _deadline.get()
    if deadline._abandons and deadline.passed:
        raise OutOfTime


def in_time(items: Iterable[T]) -> Iterator[T]:
    """The items, with `check_time` before each."""
    for item in items:
        check_time()
        yield item


@contextmanager
def abandoned_at(deadline: Deadline) -> Iterator[None]:
    """A block that the first `check_time` after the deadline leaves, as `break` leaves a loop."""
    outer = _deadline.get()
    try:
        _deadline.set(replace(deadline, _abandons=True))
        yield
    except OutOfTime:
        pass
    finally:
        _deadline.set(outer)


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


def time_limit_leaving(seconds: float) -> AbstractContextManager[Deadline]:
    """A `time_limit` that leaves so many seconds, or half of the time, for closing work."""
    left = current_deadline().seconds_left
    return time_limit(max(left - seconds, left / 2))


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
        deadline = Deadline(clock.now() + seconds, _Flag(keeps_result))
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
    deadline = _deadline.get()
    if deadline is _NEVER:
        raise KeyboardInterrupt
    # One SIGTERM may arrive twice, as `timeout` sends it to the process and to its group.
    insists = deadline.interrupted and number == signal.SIGINT
    deadline.interrupt()
    if (insists or not deadline._flag.keeps_result) and _can_raise(frame):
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
    frame = inspect.currentframe()
    level = 1
    while frame is not None and _module(frame).startswith(("grownets.", "contextlib")):
        frame = frame.f_back
        level += 1
    warnings.warn(message, InterruptedWarning, stacklevel=level)
