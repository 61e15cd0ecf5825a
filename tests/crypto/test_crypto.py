from hashlib import sha256

from lightbin.crypto.chains import HashChain, link_before
from lightbin.crypto.hashing import digest
from lightbin.crypto.keys import Identity, is_signed_by
from lightbin.crypto.stream import RandomStream


def test_a_digest_is_sha256_of_its_parts_behind_their_lengths():
    spelt_out = b"\0\0\0\1x" + b"\0\0\0\2ab" + b"\0\0\0\x08" + b"\0\0\0\0\0\0\0\7"
    assert digest("x", b"ab", 7) == sha256(spelt_out).digest()
    assert digest("x", b"a", b"b") != digest("x", b"ab")


def test_a_signature_holds_only_for_its_message_and_key():
    key, other = Identity.generate(), Identity.generate()
    signature = key.sign(b"message")
    assert is_signed_by(key.public_key, b"message", signature)
    assert not is_signed_by(key.public_key, b"massage", signature)
    assert not is_signed_by(other.public_key, b"message", signature)
    assert not is_signed_by(key.public_key, b"essage", signature + b"m")


def test_the_signature_that_fits_every_message_under_a_weak_key_is_refused():
    identity_point = b"\x01" + bytes(31)
    assert not is_signed_by(identity_point, b"anything", identity_point + bytes(32))


def test_a_chain_is_revealed_backwards_and_only_by_its_owner():
    chain = HashChain(b"secret", owner=1, length=3)
    assert [link_before(link, 1) for link in chain.links] == [chain.anchor, *chain.links[:-1]]
    assert link_before(chain.links[0], 2) != chain.anchor


def test_a_stream_is_the_same_however_it_is_read():
    whole, parts = RandomStream("test", 1), RandomStream("test", 1)
    assert whole.take(200) == parts.take(7) + parts.take(193)
    assert sorted(whole.permutation(50)) == list(range(50))
