"""An operation is written once, as a typed function. Routes, OpenAPI and commands all use it."""

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, get_type_hints

import msgspec

from lightbin.errors import InputError
from lightbin.node.driver.seal_timeout import seal_timeout
from lightbin.node.http.messages import Change, Receipt, Request
from lightbin.node.http.questions import Questions
from lightbin.values import Motion

if TYPE_CHECKING:
    from lightbin.node.node import Node


Method = Literal["GET", "POST"]


class Service:
    """What the operations act on."""

    def __init__(self, node: Node, questions: Questions | None = None) -> None:
        self.node = node
        self.is_asking = questions is not None
        self.opinions_set = 0
        self.questions = questions or Questions()
        self.scale = node.home.group().scale
        self.scale_ends = (self.scale.low, self.scale.high) if self.scale else None


@dataclass(frozen=True)
class Endpoint[Q: Request, R]:
    """A GET takes its request as the query, and a POST as a JSON body."""

    method: Method
    path: str
    request: type[Q]
    reply: type[R]
    operation: Callable[[Service, Q], Awaitable[R]]

    @property
    def summary(self) -> str:
        return inspect.getdoc(self.operation) or ""

    def decode(self, body: bytes) -> Q:
        try:
            return msgspec.json.decode(body or b"{}", type=self.request)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise InputError(str(error)) from None

    def checked(self, request: Q) -> Q:
        """As a server would read it. Making a struct checks nothing."""
        try:
            return self.decode(msgspec.json.encode(request))
        except UnicodeError:
            raise InputError("a name is not valid text") from None


def endpoint[Q: Request, R](
    method: Method, path: str
) -> Callable[[Callable[[Service, Q], Awaitable[R]]], Endpoint[Q, R]]:
    def describe(operation: Callable[[Service, Q], Awaitable[R]]) -> Endpoint[Q, R]:
        _, request, reply = get_type_hints(operation).values()
        return Endpoint(method, f"/v1{path}", request, reply, operation)

    return describe


async def receipt_for(change: Awaitable[Motion | None], request: Change) -> Receipt:
    with seal_timeout(request.wait_s) as limit:
        motion = await change
    return Receipt(not limit.ran_out, motion)
