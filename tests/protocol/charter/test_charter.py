"""The fold of notes, act by act, with no network."""

from dataclasses import replace

import pytest
from charter_log import NEW, Log
from msgspec.msgpack import decode
from signers import Signers

from lightbin import InputError
from lightbin.crypto.keys import Identity
from lightbin.protocol import limits
from lightbin.protocol.board.ledger import BlockOutcome
from lightbin.protocol.board.notes import NoteUsage, room_for
from lightbin.protocol.charter.acts import (
    Add,
    AddTrust,
    Admit,
    Appoint,
    AppPost,
    Approve,
    ClaimKey,
    Handover,
    Publish,
    QueuedAct,
    Rekey,
    Remove,
    Retire,
    Withdraw,
)
from lightbin.protocol.charter.inputs import Added, Published, Retired
from lightbin.protocol.charter.roster import own_rekey
from lightbin.protocol.group import Group, Role
from lightbin.protocol.versions import RULES
from lightbin.protocol.wire import encode


@pytest.fixture
def small_limits(monkeypatch):
    def shrink(**changes):
        monkeypatch.setitem(RULES, 2, replace(RULES[2], **changes))

    return shrink


def test_new_sealers_take_over_on_the_word_of_a_quorum_of_them():
    log = Log(5, sealers=[0, 1, 2])
    log.passes(Appoint(3, Role.SEALER))
    forged = Handover((*log.ready(0, 1).signatures, (3, bytes(64))))
    stranger = Handover((*log.ready(0, 1).signatures, *log.ready(4).signatures))
    for short in (log.ready(0, 3), log.ready(0, 3, 3), forged, stranger):
        log.say(0, short)
    log.say(4, log.ready(0, 1, 3))
    assert (log.group.epoch, log.sealers) == (0, [0, 1, 2])
    log.say(2, log.ready(0, 1, 3))
    assert (log.group.epoch, log.sealers) == (1, [0, 1, 2, 3])


def test_a_word_given_for_other_seats_or_in_another_epoch_hands_over_nothing():
    log = Log(3, sealers=[0])
    log.passes(Appoint(1, Role.SEALER))
    word = log.ready(0, 1)
    log.say(0, word, Approve(Appoint(2, Role.SEALER)))
    assert log.group.epoch == 0
    log.passes(Remove(2))
    log.say(0, word)
    assert (log.group.epoch, log.sealers) == (1, [0])


def test_seats_do_not_change_with_the_end_of_a_run_alone():
    log = Log(2, sealers=[0])
    log.seal(closes=0)
    log.passes(Appoint(1, Role.SEALER))
    log.seal(closes=1)
    assert (log.group.epoch, log.sealers) == (1, [0])


def test_a_handover_comes_before_a_run_that_would_begin_in_the_same_block():
    log = Log(2, sealers=[0])
    log.passes(Appoint(1, Role.SEALER))
    log.seal((0, encode([QueuedAct(0, log.ready(0, 1))])), closes=0)
    assert (log.sealers, list(log.charter.objects.unscored)) == ([0, 1], ["a", "b"])


def test_a_newcomer_waits_for_the_name_of_a_sealer_that_has_yet_to_hand_over():
    log = Log(2)
    log.passes(Remove(1))
    log.passes(Admit("m1", NEW.public_key, Role.MEMBER))
    assert [member.serial for member in log.group.members] == [0, 1]
    log.say(0, log.ready(0))
    assert [member.serial for member in log.group.members] == [0, 2]


def test_an_expelled_sealer_stays_seated_until_the_others_are_ready_but_has_no_say():
    log = Log()
    log.seal(closes=0)
    log.seal(closes=1, standing=BlockOutcome(frozenset(), frozenset([3])))
    assert (log.sealers, log.say(3, Add(("c",)))) == ([0, 1, 2, 3], [])
    log.say(0, log.ready(0, 1, 2))
    assert log.sealers == [0, 1, 2]


@pytest.mark.parametrize("motion", [Rekey(3, NEW.public_key), Remove(3)])
def test_a_key_counts_for_nothing_from_the_act_that_ends_it(motion):
    log = Log(4, sealers=[0])
    log.seal(closes=0)
    other = own_rekey(log.group.id, 3, Identity.generate())
    acts = [Approve(other), Approve(Remove(3)), Retire(("a",)), AppPost("t", b""), ClaimKey(7)]
    bodies = [
        (0, encode([QueuedAct(0, Approve(motion))])),
        (3, encode([QueuedAct(0, act) for act in acts])),
    ]
    assert log.seal(*bodies) == [Approve(motion)]


def test_a_replaced_sealers_key_backs_motions_only_where_no_quorum_would_be_left():
    for size, counts in ((4, False), (2, True)):
        log = Log(size)
        log.passes(Rekey(1, NEW.public_key))
        assert bool(log.say(1, Approve(Remove(1)))) == counts
        assert (1 in log.charter.roster.members, log.charter.revoked()) == (True, {1} - {counts})


def test_version_1_blocks_are_read_as_they_always_were():
    log = Log(3, sealers=[0], version=1)
    log.passes(Appoint(1, Role.SEALER))
    assert log.sealers == [0, 1]
    log.seal((2, encode([[0, ["add", ["Zo\u00eb", "Zoe\u0308"]]]])))
    assert (len(log.charter.objects.live), len(log.charter.objects)) == (4, 3)
    log.seal(closes=0)
    log.passes(Rekey(2, NEW.public_key))
    assert log.say(2, Approve(Remove(2)))
    assert log.say(1, Add(("c",)), Withdraw()) == []


def test_scoring_hears_of_objects_by_numbers_that_are_never_given_twice():
    log = Log()
    log.say(1, Retire(("a",)), Add(("a", "b", "c"), again=True), Publish(("x", "a"), (1, -100)))
    assert log.inputs == [Retired([0]), Added(1, 2, [1]), Published(1, [2], [-100])]


def test_a_record_that_lacks_a_field_says_nothing():
    log = Log()
    assert log.seal((1, encode([[0, ["add", ["x"]]]]))) == []
    assert log.seal((1, encode([[0, ["add", ["x"], False]], [0, ["rate", "g", 0, 1]]])))
    terms = decode(log.group.genesis)
    with pytest.raises(InputError, match="lacks some of its fields"):
        Group(encode(terms[:-1]))


def test_a_sealer_cannot_stop_all_runs_by_changing_its_key_or_its_home_for_ever():
    log = Log()
    for number in range(limits.MAX_EARLY_ENDS_PER_MEMBER + 2):
        log.say(0, ClaimKey(number))
    log.say(0, Approve(own_rekey(log.group.id, 0, NEW)))
    assert (log.group.epoch, log.charter.next_seats) == (limits.MAX_EARLY_ENDS_PER_MEMBER, None)
    log.say(1, Retire(("a", "b")))
    log.say(0, ClaimKey(0))
    assert log.group.epoch == limits.MAX_EARLY_ENDS_PER_MEMBER + 1


def test_names_past_the_limit_are_not_added_and_retiring_makes_room(small_limits):
    small_limits(max_object_name_bytes=6)
    log = Log()
    log.say(1, Add(("\u00e9\u00e9", "c", "d")))
    log.say(1, Retire(("a",)), Add(("ee", "f")))
    assert list(log.charter.objects) == ["b", "\u00e9\u00e9", "f"]


def test_a_genesis_that_nobody_could_fetch_is_refused(small_limits):
    small_limits(max_object_name_bytes=1)
    with pytest.raises(InputError, match="names come to over"):
        Signers(nonce=b"large")


@pytest.mark.parametrize("limit", [{"max_run_objects": 3}, {"max_run_cells": 15}])
def test_a_run_takes_the_oldest_objects_and_leaves_the_rest_for_the_next(small_limits, limit):
    small_limits(**limit)
    log = Log()
    log.say(1, Add(("c", "d", "e")))
    log.seal(closes=0)
    assert (log.charter.run, list(log.charter.objects.unscored)) == (("a", "b", "c"), ["d", "e"])


def test_a_members_oldest_motion_lapses_and_its_graphs_are_few():
    log = Log(2, sealers=[0])
    keys = [Identity.generate().public_key for _ in range(limits.MAX_APPROVALS_PER_MEMBER + 1)]
    motions = [Admit(str(number), key, Role.MEMBER) for number, key in enumerate(keys)]
    log.say(1, *map(Approve, motions[:-1]))
    log.say(1, Approve(motions[-1]), *(AddTrust(str(number), 0, 1) for number in range(100)))
    assert list(log.charter.roster.pending) == motions[1:]
    assert len(log.charter.ratings[1]) == limits.MAX_GRAPHS_PER_MEMBER


def test_a_member_has_only_so_many_notes_in_an_epoch():
    group, most = Signers().group, limits.MAX_NOTES_PER_EPOCH
    assert (
        room_for(group, 0, {0: NoteUsage(most - 1, 0)})
        > 0
        > room_for(group, 0, {0: NoteUsage(most, 0)})
    )
