"""When an epoch ends early, and what scoring is told."""

from charter_log import NEW, Log

from lightbin.protocol.charter.acts import (
    Add,
    Admit,
    Approve,
    ClaimKey,
    Expire,
    Follow,
    Offer,
    Rekey,
    Remove,
    Retire,
    Withdraw,
)
from lightbin.protocol.charter.inputs import Departed, EndWanted, Noticed
from lightbin.protocol.group import Role
from lightbin.protocol.scoring.phases import fixed_phases


def test_a_busy_epoch_ends_by_its_load_which_guests_do_not_add_to(monkeypatch):
    monkeypatch.setattr("lightbin.protocol.charter.charter._MOST_IDLE_LOAD", 3 * 2**15)
    log = Log(2, sealers=[0])
    log.passes(Admit("guest", NEW.public_key, Role.GUEST))
    for author, epoch in ((2, 1), (1, 2)):
        for _ in range(3):
            assert log.group.epoch == 1
            log.seal((author, bytes(2**15)))
        assert log.group.epoch == epoch
    assert log.charter.load == 0


def test_scoring_is_told_once_of_each_member_that_will_post_no_more():
    log = Log(4, sealers=[0])
    log.seal(closes=0)
    assert log.inputs == []
    log.say(3, Approve(Remove(3)))
    assert log.inputs == [Departed(3), EndWanted()]
    log.passes(Rekey(2, NEW.public_key))
    assert (log.inputs, log.group.epoch) == ([Departed(2), EndWanted()], 0)


def test_a_guest_can_offer_probes_but_not_add_or_retire_objects():
    log, notices = Log(1), [Offer(1), Follow(0.5, 1), Withdraw(), Expire(0)]
    log.passes(Admit("guest", NEW.public_key, Role.GUEST))
    log.say(1, Add(("c",)), Retire(("a",)), *notices)
    assert log.inputs == [Noticed(1, notice) for notice in notices]


def test_a_change_of_members_renews_nobodys_allowance_of_early_ends():
    log = Log(2, sealers=[0])
    log.say(0, ClaimKey(1))
    log.passes(Admit("guest", NEW.public_key, Role.GUEST))
    allowances = dict(log.charter.early_ends)
    assert sorted(allowances.values()) == [1, 1]
    log.passes(Remove(1))
    assert log.charter.early_ends == allowances


def test_a_run_of_version_1_ends_with_its_last_phase_or_at_once_if_it_has_no_objects():
    log = Log(version=1)
    log.seal(closes=0)
    assert log.group.epoch == 0
    log.seal(closes=len(fixed_phases(log.group)) - 1)
    assert log.group.epoch == 1
    log.seal(closes=0)
    assert log.group.epoch == 2
