"""What a replica does with bytes that no honest peer sends."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import structs
from signers import Signers, Subject

from lightbin.errors import InputError
from lightbin.protocol import limits
from lightbin.protocol.board.blocks import Proposal, read_block
from lightbin.protocol.board.messages import Flood, SyncStatus, read_frame, write_frames
from lightbin.protocol.board.posts import NO_HASH, Entry, read_post, sign_post
from lightbin.protocol.board.votes import VoteKind
from lightbin.protocol.group import Group, Member, Timing
from lightbin.protocol.moves import Join, Report, Trust, Vectors, read_move
from lightbin.protocol.wire import Violation, encode

SIGNERS = Signers()
POST = SIGNERS.post(1, body=b"hello")
BLOCK = SIGNERS.block([POST])
VOTE = SIGNERS.vote(2, VoteKind.NOTARIZE, BLOCK)
STRANGERS = Signers(5, nonce=b"another group")


def post_by(author, signer, epoch=0, body=b""):
    entry = Entry(epoch, author, 0, 0, NO_HASH, 0, body)
    return sign_post(SIGNERS.group, STRANGERS.keys[signer], entry)


@pytest.mark.parametrize(
    ("message", "complaint"),
    [
        (post_by(1, signer=2), "bad post signature"),
        (post_by(4, signer=4), "not of this group"),
        (post_by(1, signer=1, epoch=1), "not of this group"),
        (post_by(1, signer=1, body=bytes(limits.MAX_POST_BYTES)), "over the limit"),
        (STRANGERS.post(1), "bad post signature"),
        (POST.raw[:-64] + SIGNERS.post(1).raw[-64:], "bad post signature"),
        (Proposal(BLOCK.proposal.payload, VOTE.signature), "bad block signature"),
        (structs.replace(VOTE, kind=VoteKind.FINALIZE), "bad finalize signature"),
        (structs.replace(VOTE, slot=2), "bad notarize signature"),
        (structs.replace(VOTE, sealer=9), "not a sealer"),
        (SIGNERS.certificate(VoteKind.FINALIZE, BLOCK, signers=[1, 2]), "short of 3"),
        (SIGNERS.certificate(VoteKind.FINALIZE, BLOCK, signers=[1, 2, 2]), "twice"),
        (
            structs.replace(SIGNERS.certificate(VoteKind.NOTARIZE, BLOCK), kind=VoteKind.FINALIZE),
            "bad",
        ),
        (STRANGERS.certificate(VoteKind.NULLIFY, 1, signers=[1, 2, 3]), "bad nullify signature"),
        (SyncStatus(0, 0, (0,), ()), "another size"),
        (SyncStatus(0, 0, (0,) * 4, (NO_HASH,) * (limits.MAX_WANTED_HASHES + 1)), "malformed"),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_a_bad_message_is_refused_and_changes_nothing(subject, message, complaint):
    with pytest.raises(Violation, match=complaint):
        subject.hear(message)
    replica = subject.replica
    assert replica.pool.posts == replica.tree.candidates == {}
    assert replica.simplex.tallies == replica.simplex.certificates == {}


def test_a_member_without_a_seat_cannot_vote():
    signers = Signers(5, sealers=[0, 1, 2, 3])
    with pytest.raises(Violation, match="not a sealer"):
        Subject(signers).hear(signers.certificate(VoteKind.NULLIFY, 1, signers=[2, 3, 4]))


@pytest.mark.parametrize(
    "frame",
    [
        b"",
        b"\x91" * 500_000,
        b"\x91\x93\xa5flood\x00" + b"\x91" * 500_000,
        b"\xdd\xff\xff\xff\xff",
        b"\x91\xc6\xff\xff\xff\xff",
        encode([Flood(0)] * (limits.MAX_FRAME_MESSAGES + 1)),
        encode([bytes(limits.MAX_FRAME_BYTES)]),
    ],
    ids=["empty", "nested", "nested extra", "long array", "long bin", "many", "large"],
)
def test_a_malformed_frame_is_refused(frame):
    with pytest.raises(Violation):
        read_frame(frame)


@pytest.mark.parametrize("key", [bytes(32), b"\x01" + bytes(31), b"\xff" * 32, b"short"])
def test_a_weak_key_cannot_be_a_member(key):
    with pytest.raises(InputError, match="not a valid Ed25519"):
        Group.found(b"", [Member("weak", key)], [0], ["a"], Timing())


def test_a_replayed_post_is_held_once_and_not_passed_on_again(subject):
    subject.hear(*[POST] * 100)
    subject.hear(POST)
    assert list(subject.replica.pool.posts) == [POST.hash]


def test_a_member_can_make_a_replica_hold_only_so_much(signers, subject):
    feed = [signers.post(3)]
    for round_number in range(1, 200):
        feed.append(signers.post(3, round_number, after=feed[-1]))
    rivals = [signers.post(3, body=bytes([n])) for n in range(200)]
    votes = [signers.vote(3, VoteKind.NULLIFY, slot) for slot in range(1, 200)]
    blocks = [signers.block([rival], slot=3 + 4 * (n % 50)) for n, rival in enumerate(rivals)]
    subject.hear(*feed, *rivals, *votes, *blocks, *map(Flood, range(200)))
    replica = subject.replica
    assert len(replica.pool.posts) == 1 + limits.MAX_ROUNDS_AHEAD + 1
    assert len(replica.simplex.tallies) == 1 + limits.MAX_SLOTS_AHEAD
    assert len(replica.tree.candidates) == limits.MAX_SLOTS_AHEAD // 4


def test_a_proposer_cannot_make_a_replica_fetch_without_end(signers, subject):
    junk = [signers.post(1, round_number=50 + n) for n in range(500)]
    subject.hear(signers.block(junk), *junk)
    (candidate,) = subject.replica.tree.candidates.values()
    assert candidate.invalid
    assert len(candidate.posts) < 2 * limits.MAX_UNSEALED_POSTS_PER_AUTHOR


def test_requests_for_repair_are_limited_in_size_and_rate(signers, subject):
    big = signers.post(1, body=bytes(limits.MAX_POST_BYTES - 200))
    subject.hear(big)
    for _ in range(1000):
        subject.hear(SyncStatus(0, 0, (0,) * 4, (big.hash,) * 1000))
        subject.wait(0.0001)
    assert 1 <= subject.sent.count(big.raw) <= 3


def corruptions(samples):
    """Noise, and valid encodings with a few bytes replaced, added or removed."""

    @st.composite
    def spliced(draw):
        sample = draw(st.sampled_from(samples))
        start = draw(st.integers(0, len(sample)))
        return (
            sample[:start] + draw(st.binary(max_size=4)) + sample[start + draw(st.integers(0, 4)) :]
        )

    return st.binary() | spliced()


MESSAGES = [
    POST.raw,
    BLOCK.proposal,
    VOTE,
    SIGNERS.certificate(VoteKind.FINALIZE, BLOCK),
    Flood(0),
    SyncStatus(1, 1, (0, 1, 2, 3), (POST.hash,)),
]


@settings(max_examples=1000)
@given(corruptions([frame for message in MESSAGES for frame in write_frames([message])]))
def test_no_frame_crashes_a_replica_or_plants_a_post(frame):
    subject = Subject(SIGNERS)
    with suppress(Violation):
        subject.replica.receive(subject.peer, frame, 0)
    subject.wait(1)
    assert set(subject.replica.pool.posts) <= {POST.hash}


@given(corruptions([POST.raw]))
def test_the_post_decoder_returns_the_bytes_as_sent_or_refuses(raw):
    with suppress(Violation):
        assert read_post(SIGNERS.group, raw).raw == raw


@given(corruptions([BLOCK.proposal.payload]))
def test_the_block_decoder_gives_other_bytes_another_hash_or_refuses(payload):
    with suppress(Violation):
        signed = read_block(SIGNERS.group, Proposal(payload, bytes(64)))
        assert (signed.hash == BLOCK.hash) == (payload == BLOCK.proposal.payload)


@given(corruptions([SIGNERS.group.genesis]))
def test_the_genesis_decoder_gives_other_bytes_another_id_or_refuses(genesis):
    with suppress(InputError):
        assert (Group(genesis).id == SIGNERS.group.id) == (genesis == SIGNERS.group.genesis)


MOVES = [
    Join(NO_HASH, NO_HASH, 5),
    Report((1, 2), (100, 0)),
    Trust(((1, 2),)),
    Vectors({"0/1": b"x"}),
]


@given(corruptions([encode(move) for move in MOVES]))
def test_the_move_decoder_gives_a_sound_move_or_none(body):
    move = read_move(body)
    assert move is None or read_move(encode(move)) == move
