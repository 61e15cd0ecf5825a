"""`docs/vectors.json` against the wire format as its page describes it, and against the code."""

import json
from hashlib import sha256

from checkout import CHECKOUT
from msgspec.msgpack import decode
from nacl.signing import SigningKey, VerifyKey

from lightbin.crypto.keys import Identity
from lightbin.crypto.stream import RandomStream
from lightbin.protocol.board.messages import read_frame, write_frames
from lightbin.protocol.board.overlay import Overlay
from lightbin.protocol.board.replica import Replica
from lightbin.protocol.charter.charter import Charter
from lightbin.protocol.group import Group
from lightbin.protocol.history import Fold
from lightbin.protocol.scoring.public import PublicState

VECTORS = json.loads((CHECKOUT / "docs" / "vectors.json").read_text())
GENESIS = bytes.fromhex(VECTORS["genesis"])
FRAMES = [bytes.fromhex(round_["frame"]) for round_ in VECTORS["rounds"]]
KEYS = [bytes.fromhex(key) for key in VECTORS["private_keys"]]


def digest(*parts):
    return sha256(b"".join(len(part).to_bytes(4) + part for part in parts)).digest()


def test_the_page_is_enough_to_check_the_vectors():
    _, _, members, *_ = decode(GENESIS)
    sealers = [i for i, member in enumerate(members) if member[2] == "sealer"]
    group_id = parent = digest(b"group", GENESIS)
    assert group_id.hex() == VECTORS["group_id"]
    assert [key for _, key, *_ in members] == [bytes(SigningKey(key).verify_key) for key in KEYS]

    def check(member, kind, payload, signature):
        statement = b"lightbin/1 " + kind + b"\0" + group_id + bytes(8) + payload
        VerifyKey(members[member][1]).verify(statement, signature)

    for frame, expected in zip(FRAMES, VECTORS["rounds"], strict=True):
        (_, kind, slot, name, votes), (_, block, signature), *posts = decode(frame)
        for post in posts:
            check(decode(post[:-64])[1], b"post", post[:-64], post[-64:])
        check(sealers[slot % len(sealers)], b"block", block, signature)
        for sealer, vote in votes:
            check(sealer, kind.encode(), slot.to_bytes(8) + name, vote)
        assert decode(block)[3] == parent
        assert decode(block)[6] == [digest(b"post", post) for post in posts]
        parent = digest(b"block", block)
        assert parent.hex() == name.hex() == expected["block_hash"]


def test_a_replica_seals_the_vectors_and_derives_their_leaders_seed_and_sample():
    group = Group(GENESIS)
    public = PublicState(group)
    replica = Replica(group, Identity(KEYS[0]))
    fold = Fold(group, replica.ledger, Charter.found(group))
    replica.link_up(1)
    for frame in FRAMES:
        assert list(write_frames(read_frame(frame))) == [frame]
        replica.receive(1, frame, now=0)
        replica.poll(now=0)
        fold.advance()
        public.absorb(fold.blocks[-1])
    assert public.agenda.randomness.election.leaders == VECTORS["leaders"]
    assert public.agenda.randomness.beacon.seeds[0].hex() == VECTORS["first_seed"]
    assert public.survey.hand(0) == VECTORS["sample"]
    assert [sorted(Overlay(group, m).neighbours(m)) for m in range(4)] == VECTORS["neighbours"]


def test_the_stream():
    vector = VECTORS["stream"]
    stream = RandomStream(vector["label"], vector["number"])
    assert stream.take(16).hex() == vector["first_16_bytes"]
    assert stream.below(1000) == vector["then_below_1000"]
    assert stream.permutation(8).tolist() == vector["then_permutation_8"]
