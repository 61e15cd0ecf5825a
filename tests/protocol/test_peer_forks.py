"""A peer is shown a finalization, and its store says whether the chain has that block."""

import pytest
from only_sealer import OnlySealer

from lightbin.crypto.keys import Identity
from lightbin.protocol.board.votes import VoteKind
from lightbin.protocol.charter.acts import Add
from lightbin.protocol.link.archive import LookupResult
from lightbin.protocol.link.frames import Finalizations, Inquiry, Ping, Pong, Refusal
from lightbin.protocol.recovery.forks import sign_mend

STRANGER = Identity(bytes(32)).public_key


@pytest.fixture
def sealer():
    return OnlySealer()


def block_in(sealer, slot):
    return sealer.signers.block(slot=slot)


def show(sealer, key, slot, is_held, signers=None):
    """Returns what the peer sends back. `is_held` is None if the chain is shorter than that."""
    certificate = sealer.signers.certificate(VoteKind.FINALIZE, block_in(sealer, slot), signers)
    sealer.gets(key, Finalizations.of(0, certificate), now=1)
    (lookup,) = sealer.turn.lookups
    sealer.peer.answered(lookup, LookupResult(held=[is_held]), now=0)
    return sealer.gets(key, Pong(0, 0), now=1)


def test_a_sealer_that_is_shown_a_block_it_forgot_heeds_even_a_stranger_and_stops(sealer):
    sealer.links(STRANGER)
    assert Ping() in show(sealer, STRANGER, 3, is_held=None)
    assert (sealer.peer.guard.incarnation.floor, sealer.peer.replica.may_vote) == ((0, 3), False)


def test_a_stranger_gains_nothing_by_showing_a_block_that_is_known(sealer):
    sealer.links(STRANGER)
    assert show(sealer, STRANGER, 3, is_held=True) == [Refusal("not a member")]
    assert sealer.peer.replica.may_vote


def test_a_rival_block_is_told_to_all_and_its_branch_is_traced_back(sealer):
    sent = show(sealer, sealer.link, 3, is_held=False)
    assert sealer.peer.forks.record.rival.place == (0, 3)
    assert {Inquiry(0, 0), sealer.peer.forks.record.rival.as_frame()} <= set(sent)


def test_whoever_shows_a_disowned_block_is_sent_the_mend(sealer):
    mend = sign_mend(sealer.peer.group, sealer.signers.keys[0], (0, 3), [block_in(sealer, 3).hash])
    sealer.peer.router.take_mend(mend)
    (lookup,) = sealer.peer.poll(0).lookups
    sealer.peer.answered(lookup, LookupResult(held=[False]), now=0)
    assert mend in show(sealer, sealer.link, 3, is_held=False)
    assert (sealer.peer.forks.record.rival, sealer.peer.replica.may_vote) == (None, True)


@pytest.mark.parametrize("is_held", [True, False])
def test_chains_are_compared_when_a_block_differs_even_if_it_proves_nothing(sealer, is_held):
    sealer.says(1, Add(("c",)))
    sent = show(sealer, sealer.link, 1, is_held, signers=[1])
    assert (Inquiry(0, 0) in sent, sealer.peer.forks.record.rival) == (not is_held, None)


def test_a_caller_waits_for_its_next_answer_as_long_as_the_last_one_cost(sealer):
    sealer.gets(sealer.link, Inquiry(0, 0))
    sealer.peer.answered(*sealer.turn.lookups, LookupResult(rest_s=2), now=0)
    sealer.gets(sealer.link, Inquiry(0, 0), now=1)
    assert (len(sealer.turn.lookups), len(sealer.peer.poll(2).lookups)) == (0, 1)
