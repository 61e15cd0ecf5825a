"""The node for programs with no event loop."""

from collections.abc import AsyncIterator, Awaitable, Callable
from functools import update_wrapper
from typing import TYPE_CHECKING, Any, Concatenate

from lightbin.bridges.background import call_in_background
from lightbin.bridges.blocking import BlockingIterator, BlockingProxy
from lightbin.node.node import Node

if TYPE_CHECKING:
    type _Method[S, **P, T] = Callable[Concatenate[S, P], T]

    def _plain[**P, T](_: _Method[Node, P, T]) -> _Method[Any, P, T]: ...
    def _waits[**P, T](_: _Method[Node, P, Awaitable[T]]) -> _Method[Any, P, T]: ...
    def _iterates[**P, T](
        _: _Method[Node, P, AsyncIterator[T]],
    ) -> _Method[Any, P, BlockingIterator[T]]: ...


class BlockingNode(BlockingProxy, of=Node):
    """A `Node` with no `async` or `await`. Open it with `with`, and call it from any thread.

    It gossips and seals in the background. Ctrl-C cancels the call that is waiting.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._target = call_in_background(self._bind(Node, *args, **kwargs))

    update_wrapper(__init__, Node.__init__, assigned=["__doc__"])

    if TYPE_CHECKING:  # It has all of a node's methods. To a type checker, the others are `Any`.
        score = _waits(Node.score)
        scores = _waits(Node.scores)
        consensus = _waits(Node.consensus)
        explain = _waits(Node.explain)
        publish = _waits(Node.publish)
        posts = _waits(Node.posts)
        follow = _iterates(Node.follow)
        events = _iterates(Node.events)
        objects = _plain(Node.objects)
        reputation = _plain(Node.reputation)
        status = _plain(Node.status)
