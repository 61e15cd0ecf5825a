"""msgpack in and out. Bytes become typed values here or are refused."""

from typing import Annotated

import msgspec
from msgspec import Meta
from msgspec.msgpack import Decoder

from lightbin.crypto.hashing import DIGEST_BYTES
from lightbin.crypto.keys import KEY_BYTES, SIGNATURE_BYTES

Hash = Annotated[bytes, Meta(min_length=DIGEST_BYTES, max_length=DIGEST_BYTES)]
Key = Annotated[bytes, Meta(min_length=KEY_BYTES, max_length=KEY_BYTES)]
Signature = Annotated[bytes, Meta(min_length=SIGNATURE_BYTES, max_length=SIGNATURE_BYTES)]
Count = Annotated[int, Meta(ge=0, lt=2**53)]

encode = msgspec.msgpack.encode


class Violation(Exception):
    """Bytes that no honest peer would send."""


class Record(msgspec.Struct, array_like=True, frozen=True, forbid_unknown_fields=True):
    """A value that travels as a msgpack array of its fields, behind its tag if it has one."""


def decode_whole[T](decoder: Decoder[T], data: bytes, what: str) -> T:
    """For records with default values, which msgspec would also take with fields missing."""
    value = decode(decoder, data, what)
    whole = encode(value)
    if whole != data and msgspec.msgpack.decode(whole) != msgspec.msgpack.decode(data):
        raise Violation(f"malformed {what}: a record lacks some of its fields")
    return value


def decode[T](decoder: Decoder[T], data: bytes, what: str) -> T:
    try:
        return decoder.decode(data)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Violation(f"malformed {what}: {error}") from None
