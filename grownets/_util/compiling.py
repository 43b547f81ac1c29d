"""Compiling kernels with numba, and the cache of what it compiles."""

import hashlib
import pickle
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from enum import EnumMeta
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core import caching, event
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import is_jitted

from grownets._util.garbage import collector_paused
from grownets._util.interrupts import clock, current_deadline, interruptible

# A full disk, a damaged file, or numba's RuntimeError when no cache folder is writable.
_CACHE_ERRORS = (OSError, EOFError, pickle.UnpicklingError, RuntimeError)
# No kernel takes this long to compile, so the process that holds its lock has been suspended.
_MAX_WAIT_SECONDS = 30
# Ctrl-C cannot raise inside numba, so a wait looks for it this often.
_POLL_SECONDS = 0.25


def dispatcher_for(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    options = {"error_model": "numpy", "nogil": True, "no_cfunc_wrapper": True} | options
    compiled = numba.njit(**options)(function)
    cache = _Cache(compiled)
    compile_signature = compiled.compile

    @interruptible()  # It may be a model's first call.
    def compile_once(signature: Any) -> Any:
        if isinstance(signature, tuple):
            # Or else each constant that a kernel passes would get a version of its own.
            signature = tuple(map(numba.types.unliteral, signature))
        # Collecting the compiler's garbage would take a seventh of its time.
        with global_compiler_lock, cache.locks, collector_paused():
            return compile_signature(signature)

    compiled._cache = cache  # numba has no public way to choose a cache.
    compiled.compile = compile_once
    return compiled


class _Cache(caching.NullCache):  # type: ignore[misc]
    """numba's cache, but a failure only costs a compilation, and stale code is never loaded.

    numba notices edits to a kernel's own file only, though it compiles in the constants and kernels
    of other files. So each entry's files are named after a digest of all that went into it.
    """

    def __init__(self, compiled: Any) -> None:
        self._compiled = compiled
        self.locks = ExitStack()
        """Those on the entries that this process is compiling."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(*_CACHE_ERRORS):
            entry = self._entry(signature)
            found = entry.load_overload(signature, context)
            if found is None:
                self._wait_for_others(entry)
                found = entry.load_overload(signature, context)
            return found
        return None

    def _wait_for_others(self, entry: Any) -> None:
        """Of the processes that need a kernel at once, one compiles it and the others load it."""
        from filelock import FileLock, Timeout

        lock = FileLock(f"{entry._cache_file._index_path}.lock", timeout=_POLL_SECONDS)
        clock.pause()
        try:
            for _ in range(round(_MAX_WAIT_SECONDS / _POLL_SECONDS)):
                with suppress(Timeout):
                    self.locks.enter_context(lock)
                if lock.is_locked or current_deadline().interrupted:
                    break
        finally:
            clock.resume()

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(*_CACHE_ERRORS):
            entry = self._entry(signature)
            try:
                entry.save_overload(signature, result)
            except _CACHE_ERRORS:
                entry.flush()  # The index is damaged, or names a file that was not written.

    def _entry(self, signature: Any) -> Any:
        fields = [getattr(argument, "fields", None) for argument in signature]
        parts = [numba.__version__, str(signature), str(fields)]
        parts += _describe(self._compiled, (), set())
        digest = hashlib.sha256("\n".join(parts).encode()).hexdigest()[:16]
        function = self._compiled.py_func
        named = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
        named.__qualname__ = f"{function.__name__}_{digest}"
        return caching.FunctionCache(named)


def _describe(value: Any, names: tuple[str, ...], seen: set[Any]) -> Iterator[str]:
    """Text that changes whenever the value would compile differently.

    `names` are those that the code which refers to the value uses, as globals or as attributes.
    """
    if callable(value):
        value = getattr(value, "dispatcher", value)  # A kernel stands for what numba made of it.
    if is_jitted(value):
        yield value.__name__
        if value not in seen:
            seen.add(value)
            function = value.py_func
            names = _names(function.__code__)
            used = [function.__globals__.get(name) for name in names]
            parts = (value.targetoptions, function.__code__, function.__defaults__, used)
            yield from _describe(parts, names, seen)
    elif isinstance(value, CodeType):
        yield from _describe((value.co_code, value.co_names, value.co_consts), names, seen)
    elif isinstance(value, ModuleType):
        yield value.__name__
        # NumPy loads submodules on demand, so its attributes differ between processes.
        if value is not np and (value, names) not in seen:
            seen.add((value, names))
            yield from _describe([vars(value).get(name) for name in names], names, seen)
    elif isinstance(value, dict):
        yield from _describe(sorted(value.items()), names, seen)
    elif isinstance(value, set | frozenset):
        yield str(sorted(map(repr, value)))
    elif isinstance(value, tuple | list | EnumMeta):
        yield f"{len(value)} items {getattr(value, '_fields', '')}"
        for item in value:
            yield from _describe(item, names, seen)
    elif isinstance(value, np.ndarray | np.generic):
        yield f"{value.dtype} {value.shape} {value.tobytes().hex()}"
    elif callable(value):
        yield f"{getattr(value, '__name__', '')} {getattr(value, '_fields', '')}"
    else:
        yield repr(value)


def _names(code: CodeType) -> tuple[str, ...]:
    inner = [each for each in code.co_consts if isinstance(each, CodeType)]
    return code.co_names + tuple(name for each in inner for name in _names(each))


class _Compiling(event.Listener):  # type: ignore[misc]
    def __init__(self) -> None:
        self.announcements: list[Callable[[], None]] = []

    def on_start(self, _: object) -> None:
        clock.pause()
        while self.announcements:
            self.announcements.pop()()

    def on_end(self, _: object) -> None:
        clock.resume()


_compiling = _Compiling()
event.register("numba:compile", _compiling)


def on_first_compile(announce: Callable[[], None]) -> None:
    """Call `announce` once, if this process has to compile a kernel that is not cached."""
    _compiling.announcements = [announce]
