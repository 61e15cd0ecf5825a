"""A peer's own acts, from when it does them until they are sealed."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from types import UnionType

from msgspec import Raw

from lightbin.errors import LightbinError
from lightbin.protocol.charter.acts import Add, AddDescribed, Publish, QueuedAct
from lightbin.protocol.charter.details import Details
from lightbin.protocol.limits import MAX_NOTE_ACTS, MAX_NOTE_BYTES, MAX_WAITING_ACTS
from lightbin.protocol.wire import encode

_ARRAY_HEADER_BYTES = 3
_ACT_OVERHEAD_BYTES = 64
_GRADE_BYTES = 2


def batches_of(
    names: Iterable[str], bytes_beside: Callable[[str], int] = lambda _: 0
) -> Iterator[tuple[str, ...]]:
    """Each small enough for an act that fits a note."""
    batch: list[str] = []
    size = 0
    for name in names:
        own = len(encode(name)) + bytes_beside(name)
        if (size := size + own) > MAX_NOTE_BYTES - _ACT_OVERHEAD_BYTES:
            yield tuple(batch)
            batch, size = [], own
        batch.append(name)
    if batch:
        yield tuple(batch)


def additions_of(objects: Mapping[str, Details], *, again: bool = False) -> list[Add]:
    if not any(objects.values()):
        return [Add(names, again) for names in batches_of(objects)]
    batches = batches_of(objects, lambda name: len(encode(objects[name])))
    return [AddDescribed(names, again, tuple(objects[name] for name in names)) for names in batches]


def publications_of(grades: Mapping[str, int]) -> list[Publish]:
    batches = batches_of(grades, lambda _: _GRADE_BYTES)
    return [Publish(names, tuple(grades[name] for name in names)) for names in batches]


class Outbox:
    def __init__(self, stored: list[QueuedAct]) -> None:
        self.waiting = {queued.nonce: queued for queued in stored}
        self._unstored: list[QueuedAct] = []

    def add(self, acts: list[QueuedAct]) -> None:
        if len(self.waiting) + len(acts) > MAX_WAITING_ACTS:
            raise LightbinError(f"at most {MAX_WAITING_ACTS:,} changes can wait to be sealed")
        self.waiting.update((queued.nonce, queued) for queued in acts)
        self._unstored += acts

    def drop(self, kinds: UnionType) -> list[int]:
        nonces = [nonce for nonce, queued in self.waiting.items() if isinstance(queued.act, kinds)]
        return [self.waiting.pop(nonce).nonce for nonce in nonces]

    def take_through(self, nonce: int | None) -> list[QueuedAct]:
        """Acts are sealed in order. So if this one is, all before it are too."""
        nonces = list(self.waiting)
        return (
            [self.waiting.pop(n) for n in nonces[: nonces.index(nonce) + 1]]
            if nonce in nonces
            else []
        )

    def take_unstored(self) -> list[QueuedAct]:
        unstored, self._unstored = self._unstored, []
        return unstored


def pack_note(acts: Iterable[QueuedAct], room: int) -> bytes | None:
    """The first acts, as many as fit."""
    batch: list[Raw] = []
    for queued in islice(acts, MAX_NOTE_ACTS):
        encoded = encode(queued)
        if (room := room - len(encoded)) < _ARRAY_HEADER_BYTES:
            break
        batch.append(Raw(encoded))
    return encode(batch) if batch else None
