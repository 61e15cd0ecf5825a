"""A group whose every key the test holds, for making any message and showing it to one replica."""

from lightbin.crypto.hashing import digest
from lightbin.crypto.keys import Identity
from lightbin.protocol.board.blocks import Block, SignedBlock, sign_block
from lightbin.protocol.board.messages import SyncStatus, read_frame, write_frames
from lightbin.protocol.board.posts import NO_HASH, Entry, Post, sign_post
from lightbin.protocol.board.replica import Replica, ReplicaConfig
from lightbin.protocol.board.rounds import RoundPlan
from lightbin.protocol.board.votes import Certificate, Vote, VoteKind, sign_vote
from lightbin.protocol.group import Group, Member, Timing
from lightbin.protocol.versions import VERSION

DELAY_S = 1
ROUND_S = 30


class Signers:
    def __init__(self, members=4, sealers=None, nonce=b"test", short_round_s=ROUND_S):
        self.keys = [Identity(digest("test key", member)) for member in range(members)]
        roster = [Member(f"m{member}", key.public_key) for member, key in enumerate(self.keys)]
        seats = range(members) if sealers is None else sealers
        self.group = Group.found(
            nonce, roster, seats, ["a", "b"], Timing(1000 * DELAY_S, 1000 * short_round_s)
        )

    def post(self, author, round_number=0, body=b"", after=None):
        sequence, previous = (after.entry.sequence + 1, after.hash) if after else (0, NO_HASH)
        entry = Entry(0, author, 0, sequence, previous, round_number, body)
        return sign_post(self.group, self.keys[author], entry)

    def posts(self, authors=None):
        return [self.post(author) for author in authors or range(len(self.keys))]

    def block(
        self,
        posts=(),
        slot=1,
        parent=None,
        closes=False,
        forks=(),
        notes=(),
        version=VERSION,
        ends=False,
        missed=(),
    ):
        before = parent.block if parent else None
        block = Block(
            0,
            slot,
            before.height + 1 if before else 1,
            parent.hash if parent else self.group.id,
            before.round + before.closes if before else 0,
            closes,
            tuple(post.hash for post in posts),
            tuple((first.hash, second.hash) for first, second in forks),
            tuple(notes),
            version,
            ends,
            tuple(missed),
        )
        return sign_block(self.group, self.keys[self.group.proposer(slot)], block)

    def vote(self, sealer, kind, subject):
        """`subject` is a block, or a slot to nullify."""
        slot, name = (
            (subject, NO_HASH) if kind is VoteKind.NULLIFY else (subject.block.slot, subject.hash)
        )
        return sign_vote(self.group, self.keys[sealer], kind, slot, name)

    def certificate(self, kind, subject, signers=None):
        votes = [
            self.vote(s, kind, subject) for s in signers or self.group.sealers[-self.group.quorum :]
        ]
        signatures = tuple((vote.sealer, vote.signature) for vote in votes)
        return Certificate(kind, votes[0].slot, votes[0].block, signatures)

    def finalized(self, block):
        return [self.certificate(VoteKind.FINALIZE, block), block]


class Subject:
    """Member 0's replica, with a disk and a clock. It talks with the last member."""

    plans = True

    def __init__(self, signers, rounds=100):
        self._last_round = rounds - 1
        self.signers = signers
        self.peer = len(signers.keys) - 1
        self.now = 0.0
        self.disk = []
        self.restart()

    def restart(self, **options):
        group, key = self.signers.group, self.signers.keys[0]
        self.replica = Replica(group, key, list(self.disk), ReplicaConfig(**options))
        self.rounds, self.sent = [], []
        (status,) = write_frames([SyncStatus(0, 0, (0,) * len(group.members), ())])
        for peer in {self.peer, *self.replica.overlay.neighbours(0)}:
            self.replica.link_up(peer)
            self.replica.receive(peer, status, self.now)
        self._turn()

    def hear(self, *items):
        """Its own posts count as published, or it would take itself for an old copy."""
        for post in (i for i in items if isinstance(i, Post) and i.entry.author == 0):
            self.replica._take_post(post, source=None)
        self.hear_from_a_link(*items)

    def hear_from_a_link(self, *items):
        messages = [
            i.raw if isinstance(i, Post) else i.proposal if isinstance(i, SignedBlock) else i
            for i in items
        ]
        for frame in write_frames(messages):
            self.replica.receive(self.peer, frame, self.now)
        self._turn()

    def wait(self, seconds):
        end = self.now + seconds
        while self._wake_at <= end:
            self.now = max(self.now, self._wake_at)
            self._turn()
        self.now = end

    def publish(self, round_number, body=b""):
        post = self.replica.publish(round_number, body, self.now)
        self._turn()
        return post

    def votes(self, kind):
        """Its own votes of that kind, as slots and blocks."""
        own = (item for item in self.disk if isinstance(item, Vote) and item.kind is kind)
        return [(vote.slot, vote.block) for vote in own]

    def _turn(self):
        if self.plans:
            self._plan()
        ready = self.replica.poll(self.now)
        self.disk += ready.store
        self.rounds += ready.rounds
        self.sent += [m for to, frame in ready.frames if to == self.peer for m in read_frame(frame)]
        self.links, self._wake_at = ready.links, ready.wake_at
        if ready.rounds:
            self._turn()

    def _plan(self):
        """Each round awaits all who are present."""
        round_ = self.replica.ledger.tip.next_round
        is_last = round_.number == self._last_round
        self.replica.take_plan(RoundPlan(round_.number, round_.present, ROUND_S, is_last))
