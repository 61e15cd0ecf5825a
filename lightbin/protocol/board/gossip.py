"""Outgoing messages, batched for each link. A frame costs far more than a message in it."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field

from lightbin.protocol.board.clock import Clock
from lightbin.protocol.board.messages import Message, write_frames

_MAX_LINGER_S = 0.02


@dataclass(slots=True)
class _Outbox:
    messages: dict[Message, None] = field(default_factory=dict)
    flush_at: float = math.inf


class Gossip:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._linger_s = min(_MAX_LINGER_S, clock.base_delay_s / 20)
        self._outboxes: dict[int, _Outbox] = {}
        self._speaking: dict[int, _Outbox] = {}

    @property
    def speaking(self) -> Collection[int]:
        """Linked peers that have sent something. Nothing is spread to a mute one."""
        return self._speaking.keys()

    @property
    def linked(self) -> Collection[int]:
        return self._outboxes.keys()

    def link_up(self, peer: int) -> None:
        self.link_down(peer)
        self._outboxes[peer] = _Outbox()

    def link_down(self, peer: int) -> None:
        self._outboxes.pop(peer, None)
        self._speaking.pop(peer, None)

    def heard(self, peer: int, message: Message) -> None:
        outbox = self._speaking[peer] = self._outboxes[peer]
        outbox.messages.pop(message, None)

    def send(self, peer: int, message: Message) -> None:
        outbox = self._outboxes[peer]
        outbox.messages[message] = None
        # Posts come in crowds and can wait for company. Consensus cannot.
        wait_s = self._linger_s if isinstance(message, bytes) else 0
        outbox.flush_at = min(outbox.flush_at, self._clock.now + wait_s)

    def send_now(self, peer: int, messages: list[Message]) -> None:
        for message in messages:
            self.send(peer, message)
        if messages:
            self._outboxes[peer].flush_at = self._clock.now

    def spread(self, message: Message, source: int | None) -> None:
        for peer in self._speaking:
            if peer != source:
                self.send(peer, message)

    def due_frames(self) -> list[tuple[int, bytes]]:
        frames: list[tuple[int, bytes]] = []
        for peer, outbox in self._outboxes.items():
            if self._clock.reached(outbox.flush_at):
                frames.extend((peer, frame) for frame in write_frames(outbox.messages))
                outbox.messages, outbox.flush_at = {}, math.inf
        return frames
