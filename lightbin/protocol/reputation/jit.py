"""Compiling with numba, whose cache on disk must save time and never be a cause of failure."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any


def jit(function: Callable[..., None]) -> Callable[..., None]:
    """For arguments of the same types in every call."""
    from numba import njit, typeof

    compiled: Any = None

    def compile_for(types: tuple[Any, ...]) -> Any:
        # The cache may have no folder or no room, and a damaged file can raise anything.
        with suppress(Exception):
            cached: Any = njit(cache=True, nogil=True)(function)
            with suppress(Exception):
                cached.compile(types)
            if not cached.signatures:
                cached.recompile()  # This empties the cache.
                cached.compile(types)
            return cached
        return njit(nogil=True)(function)

    def call(*arguments: object) -> None:
        nonlocal compiled
        if compiled is None:
            compiled = compile_for(tuple(map(typeof, arguments)))
        compiled(*arguments)

    return call
