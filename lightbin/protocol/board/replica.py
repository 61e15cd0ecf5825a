"""One peer's copy of the board, as a machine with no I/O.

The driver reports what happened (`link_up`, `link_down`, `receive`, `publish`), calls `poll`, and
carries out the `Ready` that it gets: store first, then send. Time is any monotonic clock.
"""

from collections import Counter
from collections.abc import Sequence, Set
from dataclasses import dataclass

from lightbin.crypto.keys import Identity
from lightbin.protocol.board.blocks import (
    Proposal,
    SignedBlock,
    check_block,
    read_block,
)
from lightbin.protocol.board.clock import Clock
from lightbin.protocol.board.eclipse import EclipseGuard
from lightbin.protocol.board.feed import OwnFeed
from lightbin.protocol.board.gossip import Gossip
from lightbin.protocol.board.ledger import SealedRound, Stored, rebuild_ledger
from lightbin.protocol.board.messages import BlockPosts, Flood, SyncStatus, read_frame
from lightbin.protocol.board.notes import Note, NoteUsage, check_note, room_for, sign_note
from lightbin.protocol.board.overlay import Overlay
from lightbin.protocol.board.pool import Pool
from lightbin.protocol.board.posts import (
    Post,
    check_post,
    read_post,
)
from lightbin.protocol.board.relay import Relay
from lightbin.protocol.board.repair import Repair
from lightbin.protocol.board.rounds import RoundPlan, RoundRules
from lightbin.protocol.board.sealer import Sealer
from lightbin.protocol.board.simplex import Simplex
from lightbin.protocol.board.tree import BlockTree, Candidate
from lightbin.protocol.board.votes import Certificate, Vote, VoteKind, check_certificate, check_vote
from lightbin.protocol.group import Group
from lightbin.protocol.limits import MAX_UNCHECKED_POST_BYTES
from lightbin.protocol.wire import Violation


@dataclass(frozen=True, slots=True)
class Ready:
    store: list[Stored]
    """These must be on disk before any of the rest takes effect."""
    frames: list[tuple[int, bytes]]
    rounds: list[SealedRound]
    links: frozenset[int]
    """The peers to keep a link with."""
    wake_at: float


@dataclass(frozen=True, slots=True)
class ReplicaConfig:
    """What a replica must be told of the machine that it runs on."""

    feed: int = 0
    """Random, and new at each start. So even an old copy of a store signs no position twice."""
    reachable: bool = True
    """Whether others can dial it."""
    void: Set[bytes] = frozenset()
    """Blocks that their sealer has disowned, to mend a fork."""


DEFAULT_CONFIG = ReplicaConfig()


class Replica:
    """One epoch of the board. A key that is no member's gets a replica that only follows."""

    def __init__(
        self,
        group: Group,
        identity: Identity,
        stored: Sequence[Stored] = (),
        config: ReplicaConfig = DEFAULT_CONFIG,
    ) -> None:
        self.group = group
        self.me = group.member_with_key.get(identity.public_key, len(group.members))
        self.is_member = self.me < len(group.members)
        self.refusals: Counter[tuple[int, str]] = Counter()
        """Posts that were not taken, by the link that brought them and the reason."""
        self.may_vote = True
        self.forgotten_slot: int | None = None
        """The first slot by which this key is seen to have signed something that is not here."""
        self.rival_sources: set[int] = set()
        """Links that have sent the finalization of a block that the ledger has passed over."""
        self._identity = identity
        self._void = config.void

        self.clock = clock = Clock(group.timing.gossip_delay_ms / 1000)
        self.ledger = ledger = rebuild_ledger(group, stored)
        self.pool = pool = Pool(group, ledger)
        self.feed = OwnFeed(group, identity, pool, config.feed)
        self.tree = tree = BlockTree(group, ledger, pool)
        self.simplex = simplex = Simplex(group, ledger.tip)
        self.overlay = Overlay(group, self.me)
        self.gossip = gossip = Gossip(clock)
        self.rounds = rounds = RoundRules(group, pool, gossip, clock)
        self.repair = Repair(ledger, pool, tree, simplex, gossip, clock)
        self.relay = Relay(group, rounds, ledger, pool, tree, simplex, self.overlay, gossip, clock)
        self.guard = EclipseGuard(
            self.me, pool, rounds, self.overlay, gossip, clock, reachable=config.reachable
        )
        self.suspects: set[int] = set()
        """Members that have missed a slot or a round, and have signed nothing since."""
        self.sealer: Sealer | None = None
        if group.is_sealer(self.me):
            self.sealer = Sealer(
                group, identity, ledger, tree, simplex, rounds, clock, self.suspects
            )

        self._unstored: list[Stored] = []
        self._must_store = False
        self._unspread: list[tuple[Candidate, int | None]] = []
        self._early: dict[int, tuple[Post, int]] = {}
        self._rounds_delivered = 0
        self._own_posts = {i.hash for i in stored if type(i) is Post and i.entry.author == self.me}
        self._recover(stored)

    def link_up(self, peer: int) -> None:
        self.gossip.link_up(peer)
        self.repair.link_up(peer)

    def link_down(self, peer: int) -> None:
        self.gossip.link_down(peer)
        self.repair.link_down(peer)

    def receive(self, peer: int, frame: bytes, now: float) -> None:
        """Raises `Violation` for bytes that no honest peer sends. The link should then end."""
        self.clock.now = now
        self.repair.heard(peer)
        for message in read_frame(frame):
            self.gossip.heard(peer, message)
            match message:
                case bytes():
                    self._take_post(read_post(self.group, message), peer)
                case BlockPosts(posts):
                    self._take_contents(posts, peer)
                case Note():
                    self._take_note(message, peer)
                case Proposal():
                    self._take_block(read_block(self.group, message), peer)
                case Vote():
                    self._take_vote(message, peer)
                case Certificate():
                    self._take_certificate(message, peer)
                case Flood() if message.round < len(self.ledger.rounds):
                    self.repair.saw_gap(peer)
                case Flood():
                    self.relay.take_flood(message, peer)
                case SyncStatus():
                    self.repair.take_status(peer, message)

    def publish(self, round_number: int, body: bytes, now: float) -> Post | None:
        """Post for a round that is open or past, unless this member has, or has no room to."""
        self.clock.now = now
        if post := self.feed.next_post(round_number, body):
            self._take_post(post, source=None)
            self._must_store = True
        return post

    def take_plan(self, plan: RoundPlan | None) -> None:
        self.rounds.plan = plan

    def room_for_note(self) -> int:
        """The most bytes that `say` would take now."""
        tip = self.ledger.tip
        if not self.is_member or self.me in self.pool.notes or self.me in tip.exposed:
            return 0
        return room_for(self.group, self.me, tip.usages)

    def say(self, body: bytes) -> None:
        """The note is not stored. Whoever says it must say it again after a restart."""
        number = self.ledger.tip.usages.get(self.me, NoteUsage()).notes
        self._take_note(sign_note(self.group, self._identity, number, body), source=None)

    def note_forgotten(self, slot: int) -> None:
        self.forgotten_slot = min(self.forgotten_slot or slot, slot)

    def drop_void(self, void: Set[bytes]) -> None:
        self._void = void
        self.simplex.drop_void(void)
        self.tree.drop_void(void)

    def poll(self, now: float) -> Ready:
        self.clock.start_turn(now)
        self._seal()
        self._do_duties()
        if self.relay.run():
            self._do_duties()
        self.repair.run()
        self.guard.run(self.ledger.tip.next_round)

        store: list[Stored] = []
        if self._must_store:
            store, self._unstored, self._must_store = self._unstored, [], False
        rounds = self.ledger.rounds[self._rounds_delivered :]
        self._rounds_delivered += len(rounds)
        links = self.overlay.wanted_links(len(self.ledger.rounds))
        return Ready(store, self.gossip.due_frames(), rounds, links, self.clock.wake_at)

    def _is_on_duty(self) -> bool:
        tree_position = self.gossip.tree_position
        return not tree_position or (
            self.sealer is not None and self.me in tree_position.voters_below
        )

    def _do_duties(self) -> None:
        while self._is_on_duty():
            self._check_unchecked_posts()
            may_sign = self.may_vote and self.forgotten_slot is None
            if not (self.sealer and may_sign and (duty := self.sealer.next_duty())):
                return
            self._perform(duty)
            self._seal()

    def _take_post(self, post: Post, source: int | None) -> None:
        if post.hash in self.pool.posts or post.hash in self.ledger.posts:
            return
        rival = self.pool.rival_of(post)
        objection = self.pool.objection(post)
        accepted = not (rival or objection)
        awaiting = self.tree.awaiting(post)
        if not (rival or accepted or awaiting or post.hash in self.tree.unchecked):
            if source is not None and objection:
                if not self._set_aside(post, source):
                    self.refusals[source, objection] += 1
                if post.entry.round >= self.pool.next_round_of(post.entry.author):
                    self.repair.saw_gap(source)
            return
        check_post(self.group, post)
        if post.entry.author == self.me and post.hash not in self._own_posts:
            self._own_posts.add(post.hash)
            if source is not None:
                self.note_forgotten(self.simplex.slot)
        self.suspects.discard(post.entry.author)
        self.tree.unchecked.pop(post.hash, None)
        self._keep(post)
        for candidate in awaiting:
            candidate.supply(post)
        if rival:
            self.pool.add_fork(rival, post)
            self.gossip.spread(rival.raw, source=None)
            self.gossip.spread(post.raw, source)
        elif accepted:
            self.pool.add(post, self.clock.now)
            # A peer that is catching up has no news for anyone.
            if not (awaiting and self.simplex.finalizations):
                self.gossip.spread(post.raw, source)

    def _set_aside(self, post: Post, source: int) -> bool:
        """Others may seal a round first and post for the next, and the tree sends nothing twice."""
        entry = post.entry
        if entry.round != len(self.ledger.rounds) + 1 or entry.author in self._early:
            return False
        check_post(self.group, post)
        self._early[entry.author] = (post, source)
        return True

    def _take_contents(self, posts: Sequence[bytes], source: int) -> None:
        """While all goes well, only voters check these. The rest rely on their certificate."""
        is_lazy = not self._is_on_duty()
        size = len(self.group.members)
        for raw in posts:
            post = read_post(self.group, raw)
            if not (awaiting := self.tree.awaiting(post)):
                continue
            # Anybody can forge these, so there is room for few. A rival must be checked as a proof.
            has_room = len(raw) <= MAX_UNCHECKED_POST_BYTES and len(self.tree.unchecked) < size
            is_plain = post.entry.author not in self.pool.feeds and post.entry.author != self.me
            if is_lazy and has_room and is_plain:
                self.tree.unchecked[post.hash] = post
                for candidate in awaiting:
                    candidate.supply(post)
            else:
                self._take_unchecked_post(post, source)

    def _check_unchecked_posts(self) -> None:
        """Before any vote, and in a flood, when every peer must be able to pass on every post."""
        for post in list(self.tree.unchecked.values()):
            self._take_unchecked_post(post, source=None)

    def _take_unchecked_post(self, post: Post, source: int | None) -> None:
        try:
            self._take_post(post, source)
        except Violation:
            # The fault is the proposer's, and no honest sealer will vote for its block.
            self.tree.condemn(post)

    def _take_note(self, note: Note, source: int | None) -> None:
        if self.pool.accepts_note(note):
            check_note(self.group, note)
            self.suspects.discard(note.author)
            self.pool.notes[note.author] = note
            self.gossip.shout(note, source)
        elif source is not None and (
            note.number > self.ledger.tip.usages.get(note.author, NoteUsage()).notes
        ):
            self.repair.saw_gap(source)

    def _take_block(self, signed: SignedBlock, source: int) -> None:
        slot = signed.block.slot
        is_moot = slot <= self.ledger.tip.slot or signed.hash in self._void
        if is_moot or signed.hash in self.tree.candidates:
            return
        fresh = slot >= self.simplex.slot and slot not in self.tree.proposal_of
        if (fresh and self.simplex.is_near(slot)) or self._is_certified(signed):
            check_block(self.group, signed, self.pool.notes)
            if self.group.proposer(slot) == self.me:
                self.note_forgotten(slot)
            self._add_block(signed, source)

    def _is_certified(self, signed: SignedBlock) -> bool:
        notarized = self.simplex.notarized
        return notarized.get(signed.block.slot) == signed.hash or any(
            ancestor.signed.block.parent == signed.hash
            for block in notarized.values()
            for ancestor in self.tree.lineage(block)
        )

    def _take_vote(self, vote: Vote, source: int) -> None:
        simplex, kind, slot = self.simplex, vote.kind, vote.slot
        is_news = simplex.lacks(kind, slot) and vote.sealer not in simplex.tally(kind, slot)
        if is_news and simplex.is_near(slot) and vote.block not in self._void:
            check_vote(self.group, vote)
            if vote.sealer == self.me:
                self.note_forgotten(slot)
            self._add_vote(vote, source)

    def _take_certificate(self, certificate: Certificate, source: int) -> None:
        kind, slot = certificate.kind, certificate.slot
        if certificate.block in self._void:
            return
        if self.simplex.lacks(kind, slot):
            check_certificate(self.group, certificate, self.simplex.tally(kind, slot))
            is_signer = any(sealer == self.me for sealer, _ in certificate.signatures)
            if is_signer and (kind, slot) not in self.simplex.own_votes:
                self.note_forgotten(slot)
            self._add_certificate(certificate, source)
            self._seal()
        elif kind is VoteKind.FINALIZE and self._is_passed_over(certificate):
            self.rival_sources.add(source)

    def _is_passed_over(self, certificate: Certificate) -> bool:
        ledger = self.ledger
        return certificate.slot <= ledger.tip.slot and certificate.block not in ledger.blocks

    def _perform(self, duty: SignedBlock | Vote) -> None:
        if isinstance(duty, SignedBlock):
            self._add_block(duty, source=None)
            self._must_store = True
            return
        self.simplex.add_own_vote(duty)
        self._keep(duty, urgent=True)
        self._add_vote(duty, source=None)

    def _add_vote(self, vote: Vote, source: int | None) -> None:
        self.suspects.discard(vote.sealer)
        if certificate := self.simplex.add_vote(vote):
            self._add_certificate(certificate, source=None)
        else:
            self.gossip.spread(vote, source)

    def _add_block(self, signed: SignedBlock, source: int | None) -> None:
        self.suspects.discard(self.group.proposer(signed.block.slot))
        candidate = self.tree.add(signed)
        self._keep(signed)
        if signed.block.slot >= self.simplex.slot:
            self._unspread.append((candidate, source))
            self._spread_complete_blocks()

    def _add_certificate(self, certificate: Certificate, source: int | None) -> None:
        self.simplex.add_certificate(certificate)
        # A finalization is stored with its blocks, in `_seal`, so a stored chain is always whole.
        if certificate.kind is not VoteKind.FINALIZE:
            self._keep(certificate)
        self.gossip.spread_certificate(certificate, source)

    def _spread_complete_blocks(self) -> None:
        """Whoever passes a block on can supply its posts."""
        for candidate, source in self._unspread:
            if not candidate.missing:
                posts = [post.raw for post in candidate.posts.values()]
                self.gossip.spread_block(candidate.signed.proposal, posts, source)
        self._unspread = [
            (candidate, source)
            for candidate, source in self._unspread
            if candidate.missing and candidate.signed.block.slot >= self.simplex.slot
        ]

    def _seal(self) -> None:
        """Move every finalized block that is here in full to the ledger."""
        self._spread_complete_blocks()
        height = self.ledger.tip.height
        for _, certificate in sorted(self.simplex.finalizations.items()):
            if not self.tree.resolve(certificate.block):
                break
            for candidate in reversed(list(self.tree.lineage(certificate.block))):
                assert candidate.tip is not None
                unchecked = self.tree.unchecked
                self._unstored += [unchecked.pop(n) for n in candidate.posts if n in unchecked]
                self.ledger.append(candidate.signed, candidate.posts, candidate.tip)
                self.suspects.update(candidate.tip.missed)
            self.ledger.finalizations[certificate.block] = certificate
            self.suspects.difference_update(sealer for sealer, _ in certificate.signatures)
            self._keep(certificate, urgent=True)
            self.tree.drop_sealed()
            self.clock.speed_up()
        if self.ledger.tip.height > height:
            self.pool.drop_sealed()
            self.simplex.drop_sealed(self.ledger.tip)
            self.relay.move_on(self.ledger.chain[height:])
            early, self._early = self._early, {}
            for post, source in early.values():
                self._take_post(post, source if source in self.gossip.speaking else None)

    def _keep(self, item: Stored, *, urgent: bool = False) -> None:
        """What came from others can be fetched again, so it waits for the next urgent write."""
        self._unstored.append(item)
        self._must_store |= urgent

    def _recover(self, stored: Sequence[Stored]) -> None:
        floor = self.ledger.tip.slot
        posts = [i for i in stored if isinstance(i, Post) and i.hash not in self.ledger.posts]
        for item in stored:
            if (item.block if isinstance(item, Vote | Certificate) else item.hash) in self._void:
                continue
            if isinstance(item, SignedBlock) and item.block.slot > floor:
                self.tree.add(item)
            elif isinstance(item, Certificate) and item.slot > floor:
                self.simplex.add_certificate(item)
            elif isinstance(item, Vote) and item.slot > floor:
                self.simplex.add_own_vote(item)
                self._add_vote(item, source=None)
        for post in posts:
            self._take_post(post, source=None)
        self._unstored.clear()
