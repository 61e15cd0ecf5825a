"""What a peer knows of its own standing, and what it carries from one epoch to the next."""

from only_sealer import OnlySealer
from signers import Signers

from lightbin.crypto.keys import Identity
from lightbin.protocol.board.messages import write_frames
from lightbin.protocol.board.notes import sign_note
from lightbin.protocol.board.rounds import RoundPlan
from lightbin.protocol.board.votes import VoteKind
from lightbin.protocol.charter.acts import Add, Appoint, Approve, ClaimKey, QueuedAct, Remove
from lightbin.protocol.charter.charter import Charter
from lightbin.protocol.effects import Progress, SavedState, StartConfig
from lightbin.protocol.group import Group, Role, Timing
from lightbin.protocol.link.frames import Envelope, Hello, Refusal, RollCall
from lightbin.protocol.peer import Peer
from lightbin.protocol.recovery.orphans import OrphanedAct
from lightbin.protocol.versions import VERSION
from lightbin.protocol.wire import encode


class Follower:
    """The last of five members, which has no seat. It is linked to member 0."""

    def __init__(self):
        self.signers = signers = Signers(5, sealers=range(4))
        saved = SavedState(Charter.found(signers.group))
        self.peer = Peer(signers.group, signers.keys[4:], saved, StartConfig())
        self.link = signers.keys[0].public_key
        self.peer.link_up(self.link, dialled=False, now=0)
        self.peer.router.receive(self.link, encode(Hello(VERSION)), 0)

    def sees_sealed(self, *queued):
        """Acts of its own key, a block each, in one frame."""
        signers, block, messages = self.signers, None, []
        for number, each in enumerate(queued):
            note = sign_note(signers.group, signers.keys[4], number, encode([each]))
            block = signers.block(slot=number + 1, parent=block, notes=[note])
            messages += [block.proposal, signers.certificate(VoteKind.FINALIZE, block)]
        frames = write_frames(messages)
        self.peer.router.receive(self.link, encode(Envelope(0, b"", next(frames))), 0)
        self.peer.poll(0)


def test_own_acts_count_as_unsealed_until_they_are_sealed():
    follower, queued = Follower(), QueuedAct(1, Add(("c",)))
    peer = follower.peer
    assert (peer.unsealed_count, peer.is_silenced, peer.is_linked) == (0, False, False)
    peer.outbox.add([queued])
    assert (peer.unsealed_count, peer.is_silenced) == (1, False)
    follower.sees_sealed(queued)
    assert (peer.unsealed_count, peer.has_resigned, peer.has_left) == (0, False, False)
    assert peer.is_linked


def test_a_member_that_leaves_knows_so_and_who_it_was():
    follower, queued = Follower(), QueuedAct(1, Approve(Remove(4)))
    peer = follower.peer
    peer.outbox.add([queued])
    follower.sees_sealed(queued)
    assert (peer.me, peer.last_name, peer.has_left, peer.has_resigned) == (None, "m4", True, True)
    assert (peer.progress.me, peer.progress.may_post) == (None, False)


def test_a_sealer_stays_suspect_in_the_next_epoch():
    follower = Follower()
    follower.peer.replica.suspects.add(0)
    follower.sees_sealed(QueuedAct(1, Approve(Remove(4))))
    assert (follower.peer.group.epoch, follower.peer.replica.suspects) == (1, {0})


def test_a_peer_may_post_once_in_a_round_and_only_in_its_epoch():
    peer, nobody = OnlySealer().peer, frozenset()
    assert (peer.is_sealer, peer.is_sole_sealer) == (True, True)
    assert peer.publish(1, 0, b"", 0) is None
    assert peer.progress == Progress(0, 0, 0, nobody, nobody, 0, True, False)
    post = peer.publish(0, 0, b"", 0)
    assert peer.progress == Progress(0, 0, 0, frozenset([0]), nobody, 0, False, False)
    assert (peer.overheard(0), peer.overheard(1)) == ([post.entry], [])


def test_a_small_charter_is_stored_at_the_end_of_every_epoch():
    sealer = OnlySealer()
    for leaver in (2, 1):
        sealer.says(leaver, Approve(Remove(leaver)))
        assert sealer.turn.writes.charter


def test_a_sealer_says_anew_that_it_is_ready_when_other_seats_are_chosen():
    sealer = OnlySealer()
    peer = sealer.peer
    for serial in (1, 2):
        peer.outbox.add([QueuedAct(serial, Approve(Appoint(serial, Role.SEALER)))])
        for second in range(5):
            peer.poll(10 * serial + second)
        assert [member.serial for member in peer.handover.absent()] == [1, 2][:serial]


def test_sealers_are_not_changed_during_a_batch():
    peer = OnlySealer().peer
    peer.take_plan(0, RoundPlan(0, frozenset([0]), 30), is_batch=True)
    peer.publish(0, 0, b"", 0)
    peer.poll(0)
    peer.outbox.add([QueuedAct(1, Approve(Appoint(1, Role.SEALER)))])
    peer.poll(0)
    for is_batch in (True, False):
        peer.take_plan(0, None, is_batch=is_batch)
        peer.poll(0)
        assert (peer.handover is None) == is_batch


def test_a_roll_call_goes_only_to_a_member_that_links_while_seats_are_to_change():
    sealer = OnlySealer()
    member, stranger = sealer.signers.keys[2].public_key, Identity(bytes(32)).public_key
    assert RollCall not in map(type, sealer.links(member))
    sealer.peer.outbox.add([QueuedAct(1, Approve(Appoint(2, Role.SEALER)))])
    for _ in range(3):
        sealer.peer.poll(0)
    assert RollCall in map(type, sealer.links(member))
    assert sealer.links(stranger) == [Hello(VERSION)]


def test_acts_of_a_disowned_branch_are_said_again():
    sealer, queued = OnlySealer(), QueuedAct(1, Add(("c",)))
    sealer.peer.orphans.waiting[1] = OrphanedAct(queued, None)
    writes = sealer.peer.poll(0).writes
    assert (writes.released, writes.done, writes.own_sealed) == ([1], [queued], [1])


def test_an_old_copy_is_not_fenced_by_a_claim_that_it_has_merely_forgotten():
    follower = Follower()
    follower.sees_sealed(QueuedAct(1, Add(("c",))), QueuedAct(2, ClaimKey(2)))
    guard = follower.peer.guard
    assert (guard.incarnation.is_fenced, guard.is_claimed) == (False, False)


def test_a_refused_member_with_two_keys_tries_each_for_eight_gossip_delays():
    signers = Signers(2)
    group = Group.found(b"", signers.group.members, [0], [], Timing(gossip_delay_ms=2000))
    keys, link = [signers.keys[1], Identity(bytes(32))], signers.keys[0].public_key
    peer = Peer(group, keys, SavedState(Charter.found(group)), StartConfig())
    for now, tried in ((0, 1), (15, 1), (16, 0)):
        peer.link_up(link, dialled=True, now=now)
        peer.router.receive(link, encode(Refusal("not a member")), now)
        peer.poll(now)
        assert peer.link_identity is keys[tried]
