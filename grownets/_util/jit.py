"""The decorators that compile hot loops with numba.

Loading numba takes longer than all else that a short command does, so it waits for the first call.
"""

import sys
from collections.abc import Callable
from functools import cached_property, update_wrapper
from typing import Any, TypeVar, cast

import numpy as np

from grownets._util.interrupts import clock

F = TypeVar("F", bound=Callable[..., Any])

# Python passes over this many array entries in about a tenth of the time that numba takes to load.
_MAX_ENTRIES_IN_PYTHON = 100_000


def kernel(function: F) -> F:
    """Compile a function. Sums keep their order; a multiply and an add may fuse."""
    return cast(F, _Kernel(function, fastmath={"contract"}))


def summing_kernel(function: F) -> F:
    """Compile a function whose sums may be reordered, so that they vectorise."""
    return cast(F, _Kernel(function, fastmath={"contract", "reassoc", "nsz"}))


def brief_kernel(function: F) -> F:
    """A `kernel` that keeps the GIL, since to get it back would take longer than the call."""
    return cast(F, _Kernel(function, fastmath={"contract"}, nogil=False))


def brief_summing_kernel(function: F) -> F:
    """A `summing_kernel` that keeps the GIL."""
    return cast(F, _Kernel(function, fastmath={"contract", "reassoc", "nsz"}, nogil=False))


def borrowing_kernel(function: F) -> F:
    """A `kernel` that makes and returns no array, and so is spared counting references to them."""
    return cast(F, _Kernel(function, fastmath={"contract"}, _nrt=False))


def checking_kernel(function: F) -> F:
    """A `kernel` that runs as plain Python while that is quicker than loading numba.

    It must make one pass over its arrays and round nothing, so that both ways give one result.
    """
    return cast(F, _CheckingKernel(function, fastmath={"contract"}))


class _Kernel:
    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        update_wrapper(self, function)
        self._function = function
        self._options = options

    @cached_property
    def dispatcher(self) -> Any:
        """numba's own callable."""
        clock.pause()
        try:
            from grownets._util.compiling import dispatcher_for
        finally:
            clock.resume()
        # Threads that arrive together must all get the same one.
        return vars(self).setdefault("dispatcher", dispatcher_for(self._function, self._options))

    @property
    def _numba_type_(self) -> Any:
        """numba asks for this when one kernel calls another."""
        return self.dispatcher._numba_type_

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.dispatcher(*arguments, **keywords)

    def __reduce__(self) -> str:
        return self._function.__qualname__


class _CheckingKernel(_Kernel):
    _entries = 0

    def __call__(self, *arguments: Any) -> Any:
        if "numba" not in sys.modules:
            self._entries += _count_entries(arguments)
            if self._entries <= _MAX_ENTRIES_IN_PYTHON:
                return self._function(*arguments)
        return self.dispatcher(*arguments)


def _count_entries(value: Any) -> int:
    return sum(map(_count_entries, value)) if isinstance(value, tuple) else int(np.size(value))
