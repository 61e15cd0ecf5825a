"""Noticing when a Byzantine replica really departs from the protocol, whatever comes of it."""

from collections.abc import Callable, Iterable
from typing import Any

from lightbin.protocol.board.messages import Message
from lightbin.protocol.board.posts import Post
from lightbin.protocol.epoch import schedule_of
from lightbin.testnet.netsim import byzantine
from lightbin.testnet.netsim.byzantine import Byzantine


class Recorded(Byzantine):
    """Goes before a behaviour among a class's bases. By default, any changed message counts."""

    def __init__(self, *parts: Any, record: Callable[[], None], **options: Any) -> None:
        self.record = record
        super().__init__(*parts, **options)

    def rewrite(self, peer: int, message: Message) -> Iterable[Message]:
        sent = list(super().rewrite(peer, message))
        if self.is_misdeed(message, sent):
            self.record()
        return sent

    def is_misdeed(self, message: Message, sent: list[Message]) -> bool:
        return sent != [message]


class Rusher(Recorded, byzantine.Rusher):
    def is_misdeed(self, message: Message, sent: list[Message]) -> bool:
        block, round_ = self.own_block(message), self.ledger.tip.next_round
        if not (block and block.closes and block.round == round_.number):
            return False
        duration_s = schedule_of(self.group)[block.round].duration_s
        is_early = self.clock.now < self.rounds.started_at(round_) + duration_s
        return is_early and bool(self.rounds.awaited(round_))


class Censor(Recorded, byzantine.Censor):
    def is_misdeed(self, message: Message, sent: list[Message]) -> bool:
        block, held = self.own_block(message), self.pool.feeds.get(self.victim, [])
        return block is not None and any(
            post.entry.round == block.round and post.hash not in block.posts for post in held
        )


class Withholder(Recorded, byzantine.Withholder):
    def is_misdeed(self, message: Message, sent: list[Message]) -> bool:
        block, withheld = self.own_block(message), self.pool.feeds.get(self.me, [])
        return block is not None and any(post.hash in block.posts for post in withheld)


class Gatekeeper(Recorded, byzantine.Gatekeeper):
    def _take_post(self, post: Post, source: int | None) -> None:
        super()._take_post(post, source)
        is_dropped = not (post.hash in self.pool.posts or self.pool.objection(post))
        if post.entry.author == self.victim and is_dropped:
            self.record()


class Garbler(Recorded, byzantine.Garbler):
    def _garble(self, frame: bytes) -> bytes:
        if (garbled := super()._garble(frame)) != frame:
            self.record()
        return garbled


class Double(Recorded):
    """An honest replica, whose misdeed is to post while another has the same key."""

    def is_misdeed(self, message: Message, sent: list[Message]) -> bool:
        return self.own_post(message) is not None
