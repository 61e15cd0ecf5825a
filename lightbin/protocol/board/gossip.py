"""Outgoing messages, batched for each link. A frame costs far more than a message in it."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

from lightbin.protocol.board.blocks import Proposal
from lightbin.protocol.board.clock import Clock
from lightbin.protocol.board.messages import Message, bundle, write_frames
from lightbin.protocol.board.overlay import TreePosition
from lightbin.protocol.board.votes import Certificate, Vote, VoteKind

_MAX_LINGER_S = 0.1
_LINGERS_PER_DELAY = 16


@dataclass(slots=True)
class _LinkQueue:
    messages: dict[Message, None] = field(default_factory=dict)
    flush_at: float = math.inf

    def drop(self, is_moot: Callable[[Message], bool]) -> None:
        self.messages = {m: None for m in self.messages if not is_moot(m)}


class Gossip:
    """News is queued for every link. In a tree, most of it is held back: see `relay`."""

    def __init__(self, clock: Clock) -> None:
        self.tree_position: TreePosition | None = None
        self.holding_since = math.inf
        self.flooding_since = -math.inf
        self._clock = clock
        self._linger_s = min(_MAX_LINGER_S, clock.base_delay_s / _LINGERS_PER_DELAY)
        self._outboxes: dict[int, _LinkQueue] = {}
        self._speaking: dict[int, _LinkQueue] = {}

    @property
    def speaking(self) -> Collection[int]:
        """Linked peers that have sent something. Nothing is spread to a mute one."""
        return self._speaking.keys()

    def link_up(self, peer: int) -> None:
        self.link_down(peer)
        self._outboxes[peer] = _LinkQueue()

    def link_down(self, peer: int) -> None:
        self._outboxes.pop(peer, None)
        self._speaking.pop(peer, None)

    def heard(self, peer: int, message: Message) -> None:
        outbox = self._speaking[peer] = self._outboxes[peer]
        if outbox.messages:
            outbox.messages.pop(message, None)

    def send(self, peer: int, *messages: Message) -> None:
        """At once, along with all else that is queued for the peer."""
        if outbox := self._outboxes.get(peer):
            outbox.messages.update(dict.fromkeys(messages))
            outbox.flush_at = self._clock.now

    def spread(self, message: Message, source: int | None) -> None:
        now, tree_position = self._clock.now, self.tree_position
        # Posts and votes come in crowds, so they wait for company.
        in_a_crowd = isinstance(message, bytes | Vote)
        onward: Collection[int] = ()
        if tree_position:
            self.holding_since = min(self.holding_since, now)
            if isinstance(message, Certificate) and message.kind is VoteKind.NOTARIZE:
                onward = tree_position.children_to_voters
            elif not in_a_crowd:
                onward = tree_position.children
        for peer, outbox in self._speaking.items():
            if peer == source:
                continue
            outbox.messages[message] = None
            held = tree_position and peer in tree_position.members and peer not in onward
            if not held:
                outbox.flush_at = min(outbox.flush_at, now + in_a_crowd * self._linger_s)

    def spread_block(self, proposal: Proposal, posts: Sequence[bytes], source: int | None) -> None:
        """Down the tree, its posts go with it. A flood has brought them already."""
        self.spread(proposal, source)
        if tree_position := self.tree_position:
            contents = list(bundle(posts))
            for peer, outbox in self._speaking.items():
                if peer != source and (
                    peer in tree_position.children or peer not in tree_position.members
                ):
                    for post in outbox.messages.keys() & posts:
                        del outbox.messages[post]
                    self.send(peer, *contents)

    def spread_certificate(self, certificate: Certificate, source: int | None) -> None:
        """It takes the place of its votes, and a finalization that of the notarization too."""
        kind, slot = certificate.kind, certificate.slot
        moot = {(kind, slot), (VoteKind.NOTARIZE if kind is VoteKind.FINALIZE else kind, slot)}
        for outbox in self._speaking.values():
            outbox.drop(lambda m: isinstance(m, Vote | Certificate) and (m.kind, m.slot) in moot)
        self.spread(certificate, source)

    def shout(self, message: Message, source: int | None) -> None:
        """On every link at once, whatever the tree."""
        for peer in self._speaking.keys() - {source}:
            self.send(peer, message)

    def follow(self, tree_position: TreePosition, *, holding: bool) -> None:
        self.holding_since = self._clock.now if holding else math.inf
        self.tree_position, self.flooding_since = tree_position, math.inf

    def flood(self) -> None:
        self.tree_position, self.holding_since = None, math.inf
        self.flooding_since = min(self.flooding_since, self._clock.now)
        for peer in self._outboxes:
            self.send(peer)

    def drop_held(self, is_moot: Callable[[Message], bool]) -> None:
        for outbox in self._outboxes.values():
            if outbox.flush_at == math.inf:
                outbox.drop(is_moot)

    def due_frames(self) -> list[tuple[int, bytes]]:
        frames: list[tuple[int, bytes]] = []
        for peer, outbox in self._outboxes.items():
            if self._clock.reached(outbox.flush_at):
                frames.extend((peer, frame) for frame in write_frames(outbox.messages))
                outbox.messages, outbox.flush_at = {}, math.inf
        return frames
