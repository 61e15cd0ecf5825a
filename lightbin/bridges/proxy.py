"""Standing in for an object that lives on the background loop, whatever its methods are."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Iterator
from functools import cache, partial, wraps
from typing import Any, Self

from lightbin.bridges.background import call_in_background

Function = Callable[..., Any]


class Proxy(ABC):
    """A subclass says how its callers wait, iterate and are called back."""

    _target: Any

    def __init_subclass__(cls, of: type = object) -> None:
        """It gets the public methods and properties `of` that class, with their docs."""
        for name, member in inspect.getmembers_static(of):
            if name.startswith("_"):
                continue
            if isinstance(member, property):
                setattr(cls, name, property(_plain_method(member.__get__), doc=member.__doc__))
            elif inspect.iscoroutinefunction(member):
                setattr(cls, name, wraps(member)(cls._waiting_method(member)))
            elif inspect.isfunction(member):
                setattr(cls, name, wraps(member)(_plain_method(member)))

    @classmethod
    def make(cls, target_class: type, /, *args: Any, **kwargs: Any) -> Self:
        return cls._around(call_in_background(cls._bind(target_class, *args, **kwargs)))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._target, name)

    @classmethod
    @abstractmethod
    def _waiting_method(cls, method: Function) -> Function:
        """In place of a coroutine method."""

    @classmethod
    @abstractmethod
    def _iterator(cls, source: AsyncIterator[Any]) -> object:
        """In place of an async iterator."""

    @classmethod
    @abstractmethod
    def _callback(cls, function: Function) -> Function:
        """What the target is to call in place of a function of the caller's."""

    @classmethod
    def _bind(cls, function: Function, /, *args: Any, **kwargs: Any) -> Callable[[], Any]:
        def carry(argument: object) -> object:
            if callable(argument):
                # The target may ask for its signature.
                return wraps(argument, updated=())(cls._callback(argument))
            # A database's cursor, say, can be read only on the caller's thread.
            return list(argument) if isinstance(argument, Iterator) else argument

        return partial(function, *map(carry, args), **{k: carry(v) for k, v in kwargs.items()})

    @classmethod
    def _hand_back(cls, result: Any) -> Any:
        """Values go as they are. What has something to await belongs to the loop."""
        if isinstance(result, AsyncIterator):
            return cls._iterator(result)
        kind: type = type(result)
        return cls._around(result) if _has_coroutines(kind) else result

    @classmethod
    def _around(cls, target: object) -> Self:
        flavour = next(base for base in cls.__mro__ if Proxy in base.__bases__)
        kind: type = type(target)
        proxy: Self = object.__new__(_proxy_class(flavour, kind))
        proxy._target = target
        return proxy


def _plain_method(method: Function) -> Function:
    def call(self: Proxy, /, *args: Any, **kwargs: Any) -> Any:
        bound = self._bind(partial(method, self._target), *args, **kwargs)
        return self._hand_back(call_in_background(bound))

    return call


@cache
def _has_coroutines(kind: type) -> bool:
    return bool(inspect.getmembers_static(kind, inspect.iscoroutinefunction))


@cache
def _proxy_class(flavour: type, kind: type) -> type:
    about = {"__doc__": kind.__doc__, "__module__": flavour.__module__}
    return type(kind.__name__, (flavour,), about, of=kind)
