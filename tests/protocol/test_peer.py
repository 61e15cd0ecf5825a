"""Notes, the ends of epochs and the door, on a single peer."""

import pytest
from only_sealer import OnlySealer
from signers import Signers

from lightbin.crypto.keys import Identity
from lightbin.node.driver.health import problems_of
from lightbin.protocol import limits
from lightbin.protocol.board.chain_state import ChainState
from lightbin.protocol.board.messages import SyncStatus, read_frame, write_frames
from lightbin.protocol.board.notes import sign_note
from lightbin.protocol.board.replica import Replica
from lightbin.protocol.charter.acts import Add, Approve, QueuedAct, Redeem, Rekey, Remove, Ticket
from lightbin.protocol.charter.roster import make_voucher, own_rekey
from lightbin.protocol.group import Role
from lightbin.protocol.link.frames import (
    Addresses,
    Envelope,
    Hello,
    JoinRequest,
    Ping,
    Pong,
    Refusal,
    SignedAddress,
    read_link_frame,
)
from lightbin.protocol.versions import VERSION
from lightbin.protocol.wire import Violation, encode

STRANGER = Identity(bytes(32))
EMPTY_STATUS = Envelope(0, b"", next(write_frames([SyncStatus(0, 0, (0, 0, 0), ())])))


@pytest.fixture
def sealer():
    return OnlySealer()


def test_a_note_counts_once_and_only_in_its_own_epoch(sealer):
    group, key = sealer.peer.group, sealer.signers.keys[1]
    note = sign_note(group, key, 0, encode([QueuedAct(0, Add(("c",)))]))
    sealer.hears(note)
    sealer.hears(note)
    assert sealer.peer.position == (0, 1)
    sealer.says(2, Approve(Remove(2)))
    with pytest.raises(Violation, match="bad note signature"):
        sealer.hears(note)


def test_a_block_cannot_hold_a_note_out_of_turn_twice_or_over_the_quota(monkeypatch):
    signers = Signers()
    first, second = (sign_note(signers.group, signers.keys[1], n, bytes(1000)) for n in range(2))
    tip = ChainState.genesis(signers.group)
    assert (
        tip.extend(signers.group, b"", signers.block(notes=[first]).block, {}).usages[1].notes == 1
    )
    for notes in ([second], [first, first]):
        with pytest.raises(Violation, match="out of turn"):
            tip.extend(signers.group, b"", signers.block(notes=notes).block, {})
    monkeypatch.setattr(limits, "MAX_NOTE_BYTES_PER_EPOCH", 1000)
    with pytest.raises(Violation, match="over its quota"):
        tip.extend(signers.group, b"", signers.block(notes=[first]).block, {})


def test_a_proposer_cannot_forge_a_note():
    signers = Signers()
    forged = sign_note(signers.group, signers.keys[2], 0, b"")
    forged = type(forged)(3, 0, b"", forged.signature)
    replica = Replica(signers.group, signers.keys[0])
    replica.link_up(1)
    with pytest.raises(Violation, match="bad note signature"):
        replica.receive(1, next(write_frames([signers.block(notes=[forged]).proposal])), 0)


def test_a_member_cannot_stop_all_runs_by_changing_its_key_for_ever(sealer):
    key = None
    for _ in range(limits.MAX_EARLY_ENDS_PER_MEMBER + 1):
        sealer.says(
            2, Approve(own_rekey(sealer.peer.group.id, 2, new := Identity.generate())), key=key
        )
        key = new
    assert sealer.peer.position == (limits.MAX_EARLY_ENDS_PER_MEMBER, 1)


def test_a_member_cannot_claim_the_key_that_another_is_changing_to(sealer):
    honest = own_rekey(sealer.peer.group.id, 1, STRANGER)
    sealer.says(2, Approve(Rekey(2, honest.key)), Approve(Rekey(2, honest.key, honest.proof)))
    assert sealer.peer.charter.roster.members[2].key != honest.key


def test_guests_who_come_and_go_cannot_keep_a_waiting_run_from_starting(sealer):
    ticket = Identity.generate()
    sealer.peer.outbox.add([QueuedAct(1, Approve(Ticket(ticket.public_key, Role.GUEST, 9)))])
    sealer.peer.poll(0)
    for name in "abcde":
        guest = Identity.generate()
        sealer.says(
            1,
            Redeem(name, guest.public_key, make_voucher(sealer.peer.group.id, ticket, name, guest)),
        )
    assert (sealer.peer.group.epoch, len(sealer.peer.charter.roster.members)) == (1, 8)


def test_a_member_cannot_change_anothers_key_or_remove_it(sealer):
    sealer.says(2, Approve(Rekey(1, STRANGER.public_key)), Approve(Remove(1)), Approve(Remove(0)))
    assert tuple(sealer.peer.charter.roster.members.values()) == sealer.signers.group.members


def test_a_pass_is_good_only_for_the_name_and_key_that_it_was_made_out_to(sealer):
    ticket, other = Identity.generate(), Identity.generate().public_key
    sealer.peer.outbox.add([QueuedAct(1, Approve(Ticket(ticket.public_key, Role.MEMBER, 2)))])
    sealer.peer.poll(0)
    voucher = make_voucher(sealer.peer.group.id, ticket, "new", STRANGER)
    sealer.says(1, Redeem("new", other, voucher), Redeem("other", STRANGER.public_key, voucher))
    assert len(sealer.peer.charter.roster.members) == 3
    sealer.says(1, Redeem("new", STRANGER.public_key, voucher))
    assert sealer.peer.group.members[3].name == "new"

    sealer.says(3, Approve(Remove(3)), key=STRANGER)
    sealer.says(1, Redeem("new", STRANGER.public_key, voucher))
    assert len(sealer.peer.charter.roster.members) == 3


@pytest.mark.parametrize(
    "frame",
    [EMPTY_STATUS, Ping(), JoinRequest("x", make_voucher(b"", STRANGER, "x", STRANGER), b"", True)],
)
def test_a_stranger_learns_nothing(sealer, frame):
    sealer.says(1, Add(("secret",)))
    assert sealer.links(STRANGER.public_key) == [Hello(VERSION)]
    assert sealer.peer.router.frame_limit(STRANGER.public_key) == limits.MAX_STRANGER_FRAME_BYTES
    assert [type(sent) for sent in sealer.gets(STRANGER.public_key, frame)] == [Refusal]
    assert sealer.turn.hang_ups == [STRANGER.public_key]


def test_an_unknown_key_at_a_dialled_address_is_told_nothing_but_a_status(sealer):
    sealer.says(1, Add(("secret",)))
    sealer.links(STRANGER.public_key, dialled=True)
    sent = sealer.gets(STRANGER.public_key, EMPTY_STATUS)
    envelopes = [frame for frame in sent if isinstance(frame, Envelope)]
    assert {type(message) for e in envelopes for message in read_frame(e.frame)} == {SyncStatus}
    sealer.says(2, Approve(Remove(2)))
    assert Refusal("not a member") in sealer.gets(STRANGER.public_key, EMPTY_STATUS)
    assert sealer.turn.lookups == []


def test_idle_strangers_give_way_and_are_sent_off_in_the_end(sealer):
    keys = [bytes([n]) * 32 for n in range(limits.MAX_STRANGERS + 5)]
    for key in keys:
        sealer.peer.link_up(key, dialled=False, now=0)
    assert sealer.peer.poll(0).hang_ups == keys[:5]
    assert sealer.peer.poll(61).hang_ups == keys[5:]
    assert list(sealer.peer.link_table.links) == [sealer.link]


def test_a_link_that_replaces_another_begins_with_the_greeting(sealer):
    sealer.peer.link_table.refuse(sealer.link, "meant for the old link")
    sealer.peer.link_up(sealer.link, dialled=False, now=0)
    turn = sealer.peer.poll(0)
    assert next(read_link_frame(f) for key, f in turn.frames if key == sealer.link) == Hello(
        VERSION
    )
    assert turn.hang_ups == []


def test_nobody_can_announce_anothers_address(sealer):
    forged = SignedAddress(sealer.signers.keys[2].public_key, 1, "192.0.2.1:1", bytes(64))
    with pytest.raises(Violation, match="bad signature on an address"):
        sealer.gets(sealer.link, Addresses((forged,)))


@pytest.mark.parametrize(("first", "version"), [(Ping(), 1), (Hello(3), 3)])
def test_a_member_of_another_version_is_told_so_and_is_named(sealer, first, version):
    key = sealer.signers.keys[2].public_key
    sealer.peer.link_up(key, dialled=False, now=0)
    assert f"version {VERSION} of lightbin's protocol" in sealer.gets(key, first)[-1].reason
    assert f"and m2 version {version}: upgrade" in problems_of(sealer.peer)[0]
    assert isinstance(sealer.links(key)[0], Refusal) == (version == 1)
    assert problems_of(sealer.peer) == []


def test_a_member_that_ends_epochs_cheaply_causes_few_checkpoints_of_a_large_charter(sealer):
    for batch in range(2):
        sealer.says(1, Add(tuple(f"{batch}{number:0200}" for number in range(1000))))
    key, checkpoints = None, 0
    for _ in range(limits.MAX_EARLY_ENDS_PER_MEMBER):
        sealer.says(
            2, Approve(own_rekey(sealer.peer.group.id, 2, new := Identity.generate())), key=key
        )
        key, checkpoints = new, checkpoints + bool(sealer.turn.writes.charter)
    # The first for its own restarts, and the first that it shares.
    assert (sealer.peer.group.epoch, checkpoints) == (limits.MAX_EARLY_ENDS_PER_MEMBER, 2)


def test_a_sealer_that_wakes_from_sleep_asks_around_before_it_signs(sealer):
    sealer.peer.resume(nonce=5)
    sealer.says(1, Add(("c",)))
    assert sealer.peer.position == (0, 0)
    sealer.gets(sealer.link, Pong(0, 0), now=6)
    assert sealer.peer.position == (0, 1)
    assert sealer.peer.replica.publish(0, b"", now=6).entry.incarnation == 5
