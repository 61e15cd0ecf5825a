"""When an epoch ends early, and what scoring is told."""

from charter_log import NEW, Log

from lightbin.protocol.charter.acts import (
    Add,
    Admit,
    Appoint,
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
from lightbin.protocol.charter.inputs import Added, Departed, EndWanted, Noticed
from lightbin.protocol.charter.roster import own_rekey
from lightbin.protocol.group import Role
from lightbin.protocol.limits import MAX_EARLY_ENDS_PER_MEMBER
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


def test_an_object_that_is_added_twice_is_scored_again_only_if_asked():
    log = Log()
    log.seal(closes=0)
    log.say(1, Add(("a",)), Add(("b", "c", "c"), again=True))
    assert log.inputs == [Added(1, 0, []), Added(1, 1, [1])]


def test_a_sealer_to_be_cannot_change_its_key_for_ever_either():
    log = Log(2, sealers=[0])
    log.passes(Appoint(1, Role.SEALER))
    log.charter.early_ends[1] = MAX_EARLY_ENDS_PER_MEMBER
    log.say(1, Approve(own_rekey(log.group.id, 1, NEW)))
    assert log.charter.roster.members[1].key == log.keys[1].public_key
