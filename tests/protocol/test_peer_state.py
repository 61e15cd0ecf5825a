"""What a peer knows of its own standing, and what it carries from one epoch to the next."""

from only_sealer import OnlySealer
from signers import Signers

from lightbin.protocol.board.messages import write_frames
from lightbin.protocol.board.notes import sign_note
from lightbin.protocol.board.rounds import RoundPlan
from lightbin.protocol.board.votes import VoteKind
from lightbin.protocol.charter.acts import Add, Appoint, Approve, QueuedAct, Remove
from lightbin.protocol.charter.charter import Charter
from lightbin.protocol.effects import Progress, SavedState, StartConfig
from lightbin.protocol.group import Role
from lightbin.protocol.link.frames import Envelope, Hello
from lightbin.protocol.peer import Peer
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
        """Acts of its own, in the first block."""
        note = sign_note(self.signers.group, self.signers.keys[4], 0, encode(queued))
        block = self.signers.block(notes=[note])
        frames = write_frames([self.signers.certificate(VoteKind.FINALIZE, block), block.proposal])
        self.peer.router.receive(self.link, encode(Envelope(0, b"", next(frames))), 0)
        self.peer.poll(0)


def test_own_acts_count_as_unsealed_until_they_are_sealed():
    follower, queued = Follower(), QueuedAct(1, Add(("c",)))
    peer = follower.peer
    assert (peer.unsealed_count, peer.is_silenced) == (0, False)
    peer.outbox.add([queued])
    assert (peer.unsealed_count, peer.is_silenced) == (1, False)
    follower.sees_sealed(queued)
    assert (peer.unsealed_count, peer.has_resigned, peer.has_left) == (0, False, False)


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
