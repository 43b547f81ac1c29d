"""How many threads a computation may use."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController, threadpool_limits

T = TypeVar("T")
R = TypeVar("R")
Starter = Callable[[Callable[[], None]], Callable[[], None]]
"""Starts a call, and gives a function that waits for its end."""

_threads: ContextVar[int | None] = ContextVar("threads", default=None)


def map_threads(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Map over threads, in order. This speeds up kernels, which release the GIL."""
    workers = min(_allowed_threads(), len(items))
    if workers <= 1:
        return [function(item) for item in items]
    # Each item sees the caller's deadline, and starts no threads of its own.
    context = copy_context()
    context.run(_threads.set, 1)
    with ThreadPoolExecutor(workers) as pool:
        return list(pool.map(lambda item: context.copy().run(function, item), items))


@contextmanager
def side_threads() -> Iterator[Starter]:
    """Runs long calls of kernels beside the Python code of this thread.

    With one thread allowed, the call is made when it is waited for.
    """
    workers = _allowed_threads() - 1
    if not workers:
        yield lambda call: call
        return
    with ThreadPoolExecutor(workers) as pool:
        yield lambda call: pool.submit(call).result


def _allowed_threads() -> int:
    import numba

    return _threads.get() or int(numba.config.NUMBA_NUM_THREADS)


@contextmanager
def single_threaded() -> Iterator[None]:
    """One thread for kernels, BLAS and OpenMP: for a run that shares the machine with others."""
    _load_scipy_blas()
    token = _threads.set(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        _threads.reset(token)


@contextmanager
def serial_blas() -> Iterator[None]:
    """One BLAS thread. It is faster on small matrices, and sums do not depend on the cores."""
    with _controller().limit(limits=1, user_api="blas"):
        yield


@cache
def _controller() -> Any:
    _load_scipy_blas()
    return ThreadpoolController()


def _load_scipy_blas() -> None:
    """SciPy has a BLAS of its own, and a limit reaches only the libraries that are loaded."""
    import scipy.linalg  # noqa: F401
