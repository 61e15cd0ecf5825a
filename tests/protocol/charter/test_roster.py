"""Invites, motions and the changes of members that they make."""

import pytest
from charter_log import NEW, Log

from lightbin.crypto.keys import Identity, is_signed_by
from lightbin.protocol.charter.acts import (
    AddTrust,
    Admit,
    Appoint,
    Approve,
    ClaimKey,
    Redeem,
    Rekey,
    Remove,
    Revoke,
    Ticket,
)
from lightbin.protocol.charter.roster import make_voucher, own_rekey
from lightbin.protocol.group import Role, statement

TICKET = Identity(bytes([1]) * 32)


def enter(log, name):
    holder = Identity(name.encode() * 32)
    log.say(0, Redeem(name, holder.public_key, make_voucher(log.group.id, TICKET, name, holder)))
    return log.charter.roster.named(name) is not None


def test_an_invite_admits_as_many_as_it_says():
    log = Log(1)
    log.passes(Ticket(TICKET.public_key, Role.MEMBER, 2))
    assert [enter(log, name) for name in "abc"] == [True, True, False]
    assert (log.charter.roster.tickets, log.charter.roster.entered) == ({}, {})


def test_a_revoked_invite_admits_nobody():
    log = Log(1)
    log.passes(Ticket(TICKET.public_key, Role.MEMBER, 2))
    log.passes(Revoke(TICKET.public_key))
    assert not enter(log, "a")


def test_proofs_are_signed_as_of_epoch_0_which_a_stranger_need_not_know():
    group_id, key = bytes(32), NEW.public_key
    rekey, voucher = own_rekey(group_id, 3, NEW), make_voucher(group_id, TICKET, "a", NEW)
    assert is_signed_by(key, statement(group_id, 0, "rekey", (3).to_bytes(8)), rekey.proof)
    assert is_signed_by(key, statement(group_id, 0, "pass", key + b"a"), voucher.countersignature)


def test_a_motion_that_can_do_nothing_is_objected_to():
    log = Log(2, sealers=[0])
    log.passes(ticket := Ticket(TICKET.public_key, Role.MEMBER, 1))
    for motion, words in [
        (Admit("m1", NEW.public_key, Role.MEMBER), "is taken"),
        (Admit("x", NEW.public_key, Role.OBSERVER), "not members"),
        (Admit("x", log.keys[1].public_key, Role.MEMBER), "already a member's"),
        (Rekey(1, bytes(32)), "not a valid"),
        (Appoint(1, Role.MEMBER), "cannot be made"),
        (Appoint(0, Role.MEMBER), "only sealer"),
        (Remove(2), "no such member"),
        (ticket, "not new"),
        (Ticket(NEW.public_key, Role.MEMBER, 0), "not new"),
        (Revoke(NEW.public_key), "no such invite"),
    ]:
        assert words in log.charter.roster.objection(motion)


def test_support_outlasts_a_checkpoint_and_can_be_withdrawn():
    log = Log(5, sealers=range(4))
    kept, withdrawn = Remove(4), Appoint(4, Role.GUEST)
    log.passes(kept, backers=[0, 1])
    log.say(0, ClaimKey(1))
    assert log.group.epoch == 1
    log.passes(withdrawn, backers=[0, 1])
    log.say(1, Approve(withdrawn, yes=False))
    log.passes(withdrawn, backers=[2])
    assert log.group.members[4].role is Role.MEMBER
    log.passes(kept, backers=[2])
    assert (len(log.group.members), log.charter.roster.pending) == (4, {})


def test_a_guest_that_comes_in_before_a_handover_stays_a_guest():
    log = Log(2, sealers=[0])
    log.passes(Appoint(1, Role.SEALER))
    log.passes(Admit("guest", NEW.public_key, Role.GUEST))
    assert [member.role for member in log.group.members] == [Role.SEALER, Role.MEMBER, Role.GUEST]


def test_a_member_that_leaves_is_forgotten_and_the_others_are_not():
    log = Log(3, sealers=[0])
    for author in (1, 2):
        motion = Approve(Admit(str(author), NEW.public_key, Role.GUEST))
        log.say(author, motion, ClaimKey(7), AddTrust("g", 0, 1), AddTrust("g", 2, 1))
    log.say(1, Approve(Appoint(2, Role.GUEST)))
    log.passes(Remove(2))
    assert (log.charter.ratings, list(log.charter.homes)) == ({1: {"g": {0: 1}}}, [1])
    assert [motion.name for motion in log.charter.roster.pending] == ["1"]
    assert not log.charter.roster.objection(Admit("m2", log.keys[2].public_key, Role.MEMBER))


@pytest.mark.parametrize(
    ("amounts", "total"), [((2, 3), 5), ((0.1, 0.2, -0.3), 0), ((1e-15,), 1e-15), ((1, -3), -2)]
)
def test_ratings_add_up_and_leave_no_crumb_when_they_cancel(amounts, total):
    log = Log()
    log.say(1, *(AddTrust("g", 0, amount) for amount in amounts), AddTrust("g", 9, 1))
    assert log.charter.ratings == {1: {"g": {0: total}}}


def test_a_member_with_all_its_edges_can_change_them_but_gets_no_more(monkeypatch):
    monkeypatch.setattr("lightbin.protocol.charter.charter.MAX_EDGES_PER_MEMBER", 2)
    log = Log()
    log.say(1, *(AddTrust("g", serial, 1) for serial in (0, 2, 3, 0)))
    assert log.charter.ratings == {1: {"g": {0: 2, 2: 1}}}


def test_a_newcomer_waits_for_the_key_of_a_sealer_that_has_yet_to_hand_over():
    log = Log(2)
    log.passes(Remove(1))
    log.passes(Admit("other", log.keys[1].public_key, Role.MEMBER))
    assert [member.serial for member in log.group.members] == [0, 1]
