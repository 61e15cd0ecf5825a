"""The board's promises in one epoch, checked from what peers send, deliver and recover.

None of the protocol's rules is used here, only its message formats.
"""

from collections import defaultdict
from collections.abc import Collection, Container, Iterable
from contextlib import suppress

from lightbin.protocol.board.blocks import Block, Proposal, SignedBlock, read_block
from lightbin.protocol.board.ledger import SealedRound, Stored
from lightbin.protocol.board.messages import BlockPosts, Message, read_frame
from lightbin.protocol.board.posts import NO_HASH, Position, Post, check_post, read_post
from lightbin.protocol.board.votes import Certificate, Vote, VoteKind
from lightbin.protocol.charter.acts import Rekey
from lightbin.protocol.group import Group, Member
from lightbin.protocol.wire import Violation
from lightbin.testnet.netsim.plan import StoreLoss


class BrokenPromise(Exception):
    def __init__(self, promise: str, detail: str) -> None:
        super().__init__(f"{promise}: {detail}")
        self.promise = promise


class EpochChecker:
    """Told only of honest members. `punctual` are those that post in time once all is calm."""

    def __init__(self, group: Group, honest: Collection[int], punctual: Collection[int]) -> None:
        self.log: list[SealedRound] = []
        self.sealed_by = dict.fromkeys(honest, 0)
        self.first_timely_round: int | None = None
        self.group = group
        self._punctual = set(punctual)
        self._acknowledged: defaultdict[int, list[Post]] = defaultdict(list)
        self._seen: set[Message] = set()
        self._signed: dict[tuple[int, str, object], bytes] = {}
        self._in_circulation: dict[Position, bytes] = {}
        self._forked: set[Position] = set()
        self._sealed_positions: set[Position] = set()
        self._restored: set[int] = set()
        self._amnesiacs: set[int] = set()
        """Rolled back in a storm. Until they find that out, their votes count as faults."""
        self._voteless: set[int] = set()
        self._blocks: dict[bytes, Block] = {}
        self._voters: defaultdict[tuple[VoteKind, int, bytes], set[int]] = defaultdict(set)

    def sealed(self, member: int | None, sealed: SealedRound) -> None:
        """`member` is `None` for an honest peer that is not a member in this epoch."""
        if sealed.number > len(self.log):
            raise BrokenPromise("agreement", f"{member} skipped to round {sealed.number}")
        if sealed.number == len(self.log):
            self._check_new_round(sealed)
            self.log.append(sealed)
            self._sealed_positions |= {
                Position(e.author, e.incarnation, e.sequence) for e in sealed.entries
            }
        elif sealed != self.log[sealed.number]:
            raise BrokenPromise("agreement", f"{member} sealed another round {sealed.number}")
        if member is not None:
            self.sealed_by[member] = sealed.number + 1

    def acknowledged(self, member: int, post: Post) -> None:
        self._acknowledged[member].append(post)

    def stored(
        self, member: int | None, items: Iterable[Stored], on_disk: Container[bytes]
    ) -> None:
        """`on_disk` has the hashes of all the posts that it has stored."""
        for item in items:
            if isinstance(item, SignedBlock):
                self._blocks[item.hash] = item.block
            elif isinstance(item, Vote):
                self._check_vote(item, on_disk)
            elif isinstance(item, Post) and item.raw not in self._seen:
                try:
                    check_post(self.group, item)
                except Violation:
                    raise BrokenPromise("authenticity", f"{member} kept a forged post") from None

    def changed_key(self, author: Member, rekey: Rekey) -> None:
        if rekey.serial == author.serial:
            self._punctual.discard(self.group.member_with_key[author.key])

    def crashed(self) -> None:
        # What a peer had only heard may be gone, and with it one half of a fork.
        self._in_circulation.clear()
        self._forked.clear()
        self._seen = {message for message in self._seen if not isinstance(message, bytes)}

    def lost_store(self, member: int, loss: StoreLoss) -> None:
        self.sealed_by[member] = 0
        self._acknowledged[member].clear()
        self._punctual.discard(member)
        self._restored.add(member)
        if loss.kind == "rollback":
            self._amnesiacs.add(member)
        elif loss.kind == "restore" and self.group.tolerance:
            self._voteless.add(member)

    def recovered(self, member: int, rounds: int, stored_posts: Collection[bytes]) -> None:
        if rounds < self.sealed_by[member]:
            raise BrokenPromise("durability", f"{member} lost sealed round {rounds}")
        for post in self._acknowledged[member]:
            if post.hash not in stored_posts:
                raise BrokenPromise(
                    "durability", f"{member} lost its round {post.entry.round} post"
                )

    def sent(self, member: int | None, frame: bytes, on_disk: Container[Message]) -> None:
        for message in read_frame(frame):
            if message not in self._seen:
                self._seen.add(message)
                # One that has lost its store may pass on what it signed before.
                is_own = (
                    member not in (None, *self._restored) and self._signer_of(message) == member
                )
                if is_own and message not in on_disk:
                    raise BrokenPromise("durability", f"{member} sent what it had not stored")
                self._inspect(message)

    def outstanding(self) -> BrokenPromise | None:
        """What the log must come to hold if the run goes on, but does not hold yet."""
        last = self.log[-1]
        # Once one branch is sealed, whoever holds the other sees both.
        forkers = {position.author for position in self._forked & self._sealed_positions}
        if forkers := forkers - last.excluded:
            return BrokenPromise("exclusion", f"{min(forkers)} forked and was never excluded")
        if shut_out := self._punctual - {entry.author for entry in last.entries}:
            return BrokenPromise("inclusion", f"{min(shut_out)} never got back into the rounds")
        return None

    def _signer_of(self, message: Message) -> int | None:
        match message:
            case bytes():
                return read_post(self.group, message).entry.author
            case Proposal():
                return self.group.proposer(read_block(self.group, message).block.slot)
            case Vote():
                return message.sealer
        return None

    def _check_vote(self, vote: Vote, on_disk: Container[bytes]) -> None:
        """One that an honest sealer has just cast."""
        if vote.sealer in self._voteless:
            raise BrokenPromise("no conflicting signatures", f"{vote.sealer} voted once restored")
        self._voters[vote.kind, vote.slot, vote.block].add(vote.sealer)
        if vote.kind is not VoteKind.NOTARIZE or not (block := self._blocks.get(vote.block)):
            return
        if not all(name in on_disk for name in block.named_posts):
            raise BrokenPromise("durability", f"{vote.sealer} voted for posts that it had not kept")
        parent = self._blocks.get(block.parent)
        for slot in range(parent.slot + 1 if parent else 1, block.slot):
            if not self._could_be_nullified(slot):
                raise BrokenPromise("agreement", f"{vote.sealer} let a block pass over slot {slot}")

    def _could_be_nullified(self, slot: int) -> bool:
        willing = self._voters[VoteKind.NULLIFY, slot, NO_HASH]
        others = sum(s in self.sealed_by and s not in willing for s in self.group.sealers)
        return 3 * others < len(self.group.sealers)

    def _inspect(self, message: Message) -> None:
        match message:
            case bytes():
                post = read_post(self.group, message)
                self._note_signature(post.entry.author, "post", post.position, post.hash)
                if self._in_circulation.setdefault(post.position, post.hash) != post.hash:
                    self._forked.add(post.position)
            case BlockPosts(posts):
                for post in (read_post(self.group, raw) for raw in posts if raw not in self._seen):
                    with suppress(Violation):
                        check_post(self.group, post)
                        self._note_signature(post.entry.author, "post", post.position, post.hash)
            case Proposal():
                signed = read_block(self.group, message)
                slot = signed.block.slot
                self._note_signature(self.group.proposer(slot), "block", slot, signed.hash)
            case Vote():
                self._note_vote(message.sealer, message)
            case Certificate():
                for sealer, _ in message.signatures:
                    self._note_vote(sealer, message)

    def _note_vote(self, sealer: int, vote: Vote | Certificate) -> None:
        # A nullify names no block, so it conflicts with any finalize.
        subject = "notarize" if vote.kind is VoteKind.NOTARIZE else "finalize or nullify"
        self._note_signature(sealer, subject, vote.slot, vote.block)

    def _note_signature(self, member: int, subject: str, place: object, content: bytes) -> None:
        first = self._signed.setdefault((member, subject, place), content)
        is_excused = member in self._amnesiacs and subject != "post"
        if first != content and member in self.sealed_by and not is_excused:
            raise BrokenPromise(
                "no conflicting signatures", f"{member}: {subject} twice at {place}"
            )

    def _check_new_round(self, sealed: SealedRound) -> None:
        before = self.log[-1] if self.log else None
        if framed := sealed.excluded & self.sealed_by.keys():
            raise BrokenPromise("no honest peer is blamed", f"{min(framed)} was excluded")
        if before and any(entry.author in before.excluded for entry in sealed.entries):
            raise BrokenPromise("exclusion", f"an excluded member posted in round {sealed.number}")
        if self.first_timely_round is not None and sealed.number >= self.first_timely_round:
            expected = {entry.author for entry in before.entries} if before else self._punctual
            included = {entry.author for entry in sealed.entries if entry.round == sealed.number}
            if left_out := (expected & self._punctual) - included:
                raise BrokenPromise("inclusion", f"round {sealed.number} lacks {min(left_out)}")
