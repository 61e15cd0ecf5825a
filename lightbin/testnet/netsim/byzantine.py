"""Replicas that attack the board. Each is the honest machine with something changed."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from random import Random
from typing import ClassVar

from msgspec import structs

from lightbin.crypto.keys import SIGNATURE_BYTES, Identity
from lightbin.protocol.board.blocks import Block, Proposal, SignedBlock, read_block, sign_block
from lightbin.protocol.board.ledger import Stored
from lightbin.protocol.board.messages import (
    BlockPosts,
    Message,
    SyncStatus,
    bundle,
    read_frame,
    write_frames,
)
from lightbin.protocol.board.notes import Note, NoteUsage, sign_note
from lightbin.protocol.board.posts import NO_HASH, Entry, Post, hash_post, read_post, sign_post
from lightbin.protocol.board.replica import Ready, Replica, ReplicaConfig
from lightbin.protocol.board.rounds import RoundPlan
from lightbin.protocol.board.votes import Certificate, Vote, VoteKind, sign_vote
from lightbin.protocol.charter.acts import Add, Approve, QueuedAct, Rekey, Remove
from lightbin.protocol.group import Group
from lightbin.protocol.wire import encode

_LEFT_OPEN = {"closes": False, "ends": False, "missed": ()}


class Byzantine(Replica):
    patience: ClassVar[float] = 1
    """The share of a round's duration that it waits."""
    relays_heartbeats: ClassVar[bool] = True

    def __init__(
        self,
        group: Group,
        identity: Identity,
        stored: Sequence[Stored],
        config: ReplicaConfig,
        random: Random,
        victim: int,
        record: Callable[[], None] = lambda: None,
    ) -> None:
        """`record` is called whenever it really departs from the protocol, whatever comes of it."""
        self.record = record
        self._true_duration_s = 0.0
        self.random = random
        self.victim = victim
        # Twins share one feed, and so fork it.
        super().__init__(group, identity, stored, replace(config, feed=0))

    def take_plan(self, plan: RoundPlan | None) -> None:
        self._true_duration_s = plan.duration_s if plan else 0
        super().take_plan(plan and plan._replace(duration_s=self.patience * plan.duration_s))

    def note_forgotten(self, slot: int) -> None:
        """It signs much that it does not keep, and is not troubled by that."""

    def rewrite(self, peer: int, message: Message) -> Iterable[Message]:
        """What `peer` gets in place of `message`."""
        return [message]

    def is_misdeed(self, message: Message, sent: list[Message]) -> bool:
        return sent != [message]

    def poll(self, now: float) -> Ready:
        ready = super().poll(now)
        frames = [
            (peer, rewritten)
            for peer, frame in ready.frames
            for rewritten in write_frames(self._rewrite_all(peer, read_frame(frame)))
        ]
        return replace(ready, frames=frames)

    def _rewrite_all(self, peer: int, messages: Iterable[Message]) -> Iterator[Message]:
        for message in messages:
            if isinstance(message, BlockPosts):
                # Unbundled, so that each post is withheld or changed as it would be alone.
                for changed in self._rewrite_all(peer, message.posts):
                    if isinstance(changed, bytes) and changed in message.posts:
                        changed = BlockPosts((changed,))
                    yield changed
            else:
                sent = list(self.rewrite(peer, message))
                if self.is_misdeed(message, sent):
                    self.record()
                yield from sent

    def own_block(self, message: Message) -> Block | None:
        block = read_block(self.group, message).block if isinstance(message, Proposal) else None
        return block if block and self.group.proposer(block.slot) == self.me else None

    def own_post(self, message: Message) -> Post | None:
        post = read_post(self.group, message) if isinstance(message, bytes) else None
        return post if post and post.entry.author == self.me else None

    def rival_block(self, block: Block) -> SignedBlock:
        """Another valid block for the same slot."""
        rival = structs.replace(block, posts=block.posts[:-1], **_LEFT_OPEN)
        return sign_block(self.group, self._identity, rival)

    def propose(self, block: Block, **changes: object) -> Proposal:
        return sign_block(self.group, self._identity, structs.replace(block, **changes)).proposal

    def is_in_second_half(self, peer: int) -> bool:
        return sorted({*self.gossip.speaking, peer}).index(peer) % 2 == 1


class Silent(Byzantine):
    relays_heartbeats = False

    def rewrite(self, peer: int, message: Message) -> Iterable[Message]:
        return []


class Staller(Byzantine):
    """Posts and votes, but never proposes."""

    def rewrite(self, peer: int, message: Message) -> Iterable[Message]:
        return [] if self.own_block(message) else [message]


class Blackhole(Byzantine):
    """Looks alive, but relays nothing."""

    relays_heartbeats = False

    def rewrite(self, peer: int, message: Message) -> Iterable[Message]:
        is_own = isinstance(message, Vote) and message.sealer == self.me
        if (
            is_own
            or isinstance(message, SyncStatus)
            or self.own_post(message)
            or self.own_block(message)
        ):
            yield message


class Equivocator(Byzantine):
    """Shows half of its links another block, and votes every way that it can."""

    def rewrite(self, peer: int, message: Message) -> Iterable[Message]:
        if not isinstance(message, Proposal):
            return [message]
        signed = read_block(self.group, message)
        if self.own_block(message) and self.is_in_second_half(peer):
            signed = self.rival_block(signed.block)
        if not self.group.is_sealer(self.me):
            return [message]
        slot = signed.block.slot
        choices = [
            (VoteKind.NOTARIZE, signed.hash),
            (VoteKind.FINALIZE, signed.hash),
            (VoteKind.NULLIFY, NO_HASH),
        ]
        votes = [
            sign_vote(self.group, self._identity, kind, slot, block) for kind, block in choices
        ]
        return [signed.proposal, *votes]


class Forger(Byzantine):
    """Tells each half of its links that a different block of its own was finalized."""

    def rewrite(self, peer: int, message: Message) -> Iterable[Message]:
        if not (isinstance(message, Proposal) and (block := self.own_block(message))):
            return [message]
        shown = (
            self.rival_block(block)
            if self.is_in_second_half(peer)
            else read_block(self.group, message)
        )
        own = sign_vote(
            self.group, self._identity, VoteKind.FINALIZE, block.slot, shown.hash
        ).signature
        forgeries = [
            [(self.me, own)],
            [(self.me, own)] * self.group.quorum,
            [(sealer, self.random.randbytes(SIGNATURE_BYTES)) for sealer in self.group.sealers],
        ]
        signatures = tuple(self.random.choice(forgeries))
        return [shown.proposal, Certificate(VoteKind.FINALIZE, block.slot, shown.hash, signatures)]


class Smuggler(Byzantine):
    """Proposes blocks with a post whose signature is forged, for others to pass on unchecked."""

    def rewrite(self, peer: int, message: Message) -> Iterable[Message]:
        if not (block := self.own_block(message)):
            return [message]
        posts = [post for name in block.posts if (post := self.tree.find_post(name))]
        if not posts:
            return [message]
        forged = posts[0].raw[:-SIGNATURE_BYTES] + bytes(SIGNATURE_BYTES)
        block = structs.replace(block, posts=(hash_post(forged), *block.posts[1:]))
        contents = bundle([forged, *(post.raw for post in posts[1:])])
        return [sign_block(self.group, self._identity, block).proposal, *contents]


class Impostor(Byzantine):
    """Proposes blocks with a note in its victim's name."""

    def rewrite(self, peer: int, message: Message) -> Iterable[Message]:
        block = self.own_block(message)
        if not block or self.victim >= len(self.group.members):
            return [message]
        number = self.ledger.tip.usages.get(self.victim, NoteUsage()).notes
        body = encode([QueuedAct(block.slot, Add(("forged",)))])
        others = (note for note in block.notes if note.author != self.victim)
        notes = (*others, Note(self.victim, number, body, bytes(SIGNATURE_BYTES)))
        return [self.propose(block, notes=notes)]


class Backtracker(Byzantine):
    """Proposes for its slot ahead of time, as if the block before it had come to nothing."""

    _proposed_for = 0

    def poll(self, now: float) -> Ready:
        ready, slot = super().poll(now), self.simplex.slot + 1
        if self.group.proposer(slot) == self.me and slot > self._proposed_for:
            self._proposed_for = slot
            draft = self.rounds.draft(self.ledger.tip, slot)
            (frame,) = write_frames([self.propose(draft, posts=(), **_LEFT_OPEN)])
            ready.frames.extend((peer, frame) for peer in self.gossip.speaking)
            self.record()
        return ready


class Usurper(Byzantine):
    """Backs motions that nobody else does: to remove its victim, and to give it another key."""

    def publish(self, round_number: int, body: bytes, now: float) -> Post | None:
        if self.victim < len(self.group.members) and self.room_for_note() > 0:
            serial = self.group.members[self.victim].serial
            key = Identity(self.random.randbytes(32)).public_key
            motion = Rekey(serial, key) if self.random.random() < 0.5 else Remove(serial)
            self.say(encode([QueuedAct(0, Approve(motion))]))
            self.record()
        return super().publish(round_number, body, now)


class Rusher(Byzantine):
    """Closes a round as soon as the block would be valid, without waiting for anybody."""

    patience = 0

    def is_misdeed(self, message: Message, sent: list[Message]) -> bool:
        block, round_ = self.own_block(message), self.ledger.tip.next_round
        if not (block and block.closes and block.round == round_.number):
            return False
        ends_at = self.rounds.started_at(round_) + self._true_duration_s
        return self.clock.now < ends_at and bool(self.rounds.awaited(round_))


class Censor(Byzantine):
    """Holds its post back to make everyone wait, then closes the round without its victim's."""

    # Just before the others' deadline, so that they have no time to give up on the slot.
    patience = 0.9
    _withheld: tuple[int, bytes] | None = None

    def publish(self, round_number: int, body: bytes, now: float) -> Post | None:
        if self.group.proposer(self.simplex.slot) != self.me:
            return super().publish(round_number, body, now)
        self._withheld = (round_number, body)
        return None

    def is_misdeed(self, message: Message, sent: list[Message]) -> bool:
        block, held = self.own_block(message), self.pool.feeds.get(self.victim, [])
        return block is not None and any(
            post.entry.round == block.round and post.hash not in block.posts for post in held
        )

    def _perform(self, duty: SignedBlock | Vote) -> None:
        parent = self.tree.resolve(duty.block.parent) if isinstance(duty, SignedBlock) else None
        if parent and isinstance(duty, SignedBlock):
            if self._withheld:
                super().publish(*self._withheld, self.clock.now)
            block = self.rounds.draft(parent, duty.block.slot)
            kept = (h for h in block.posts if self.pool.posts[h].entry.author != self.victim)
            plan = self.rounds.plan_of(parent.next_round) if block.closes else None
            missed = sorted({*block.missed, *(plan.awaited & {self.victim} if plan else ())})
            block = structs.replace(block, posts=tuple(kept), missed=tuple(missed))
            duty = sign_block(self.group, self._identity, block)
        super()._perform(duty)


class Withholder(Byzantine):
    """Names its own posts in its blocks, but shows them to one peer at most."""

    def rewrite(self, peer: int, message: Message) -> Iterable[Message]:
        post = self.own_post(message)
        return [] if post and (peer != self.victim or post.entry.round % 2) else [message]

    def is_misdeed(self, message: Message, sent: list[Message]) -> bool:
        block, withheld = self.own_block(message), self.pool.feeds.get(self.me, [])
        return block is not None and any(post.hash in block.posts for post in withheld)


class Forker(Byzantine):
    """Shows half of its links another post at the same position."""

    def rewrite(self, peer: int, message: Message) -> Iterable[Message]:
        post = self.own_post(message)
        if not (post and post.entry.round > 0 and self.is_in_second_half(peer)):
            return [message]
        return [
            sign_post(self.group, self._identity, structs.replace(post.entry, body=b"fork")).raw
        ]


class Shapeshifter(Byzantine):
    """Shows each link a new feed, for this round or the next. That proves no fork."""

    def rewrite(self, peer: int, message: Message) -> Iterable[Message]:
        if not (post := self.own_post(message)):
            return [message]
        round_number = post.entry.round + self.random.choice([0, 0, 1])
        feed = 2**32 + (2 * post.entry.round + round_number) * len(self.group.members) + peer
        entry = Entry(self.group.epoch, self.me, feed, 0, NO_HASH, round_number, post.entry.body)
        return [sign_post(self.group, self._identity, entry).raw]


class Gatekeeper(Byzantine):
    """Relays everything but its victim's posts."""

    def _take_post(self, post: Post, source: int | None) -> None:
        if post.entry.author != self.victim or self.tree.awaiting(post):
            super()._take_post(post, source)
        elif not (post.hash in self.pool.posts or self.pool.objection(post)):
            self.record()


class Boaster(Byzantine):
    """Claims to be far ahead, and never supplies a certificate."""

    def rewrite(self, peer: int, message: Message) -> Iterable[Message]:
        if isinstance(message, SyncStatus):
            return [structs.replace(message, height=10**9, finalized_slot=10**9)]
        return [] if isinstance(message, Certificate) else [message]


class Babbler(Byzantine):
    """Has a note to seal in every round, and shows half of its links another under that number."""

    def publish(self, round_number: int, body: bytes, now: float) -> Post | None:
        if self.room_for_note() >= len(body):
            self.say(body)
        return super().publish(round_number, body, now)

    def rewrite(self, peer: int, message: Message) -> Iterable[Message]:
        if isinstance(message, Note) and message.author == self.me and self.is_in_second_half(peer):
            return [sign_note(self.group, self._identity, message.number, b"babble")]
        return [message]


class Garbler(Byzantine):
    """Changes a byte in some of its frames."""

    def poll(self, now: float) -> Ready:
        ready = super().poll(now)
        return replace(ready, frames=[(peer, self._garble(frame)) for peer, frame in ready.frames])

    def _garble(self, frame: bytes) -> bytes:
        at = self.random.randrange(4 * len(frame))
        if at >= len(frame):
            return frame
        self.record()
        return frame[:at] + bytes([frame[at] ^ self.random.randrange(1, 256)]) + frame[at + 1 :]


class Twin(Byzantine):
    """Runs two nodes with one key, each linked to half of the peers."""

    def is_misdeed(self, message: Message, sent: list[Message]) -> bool:
        return self.own_post(message) is not None


BEHAVIOURS: dict[str, type[Byzantine]] = {
    kind.__name__.lower(): kind for kind in Byzantine.__subclasses__()
}
