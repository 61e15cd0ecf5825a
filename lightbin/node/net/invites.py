"""An invite as a line of text, and a stranger's first visit to the group that it names."""

import asyncio
import base64
import binascii
from typing import Self

from msgspec.msgpack import Decoder

from lightbin.crypto.hashing import digest
from lightbin.crypto.keys import Identity
from lightbin.errors import InputError, LightbinError
from lightbin.node.net.links import Link
from lightbin.node.net.transports import Address, ByteStream, Listen, TransportName
from lightbin.protocol.charter.acts import Voucher
from lightbin.protocol.charter.roster import make_voucher
from lightbin.protocol.checkpoints.records import Pin
from lightbin.protocol.limits import MAX_CREDENTIAL_BYTES, MAX_ENVELOPE_BYTES
from lightbin.protocol.link.frames import Hello, JoinRequest, Refusal, Welcome, read_link_frame
from lightbin.protocol.link.table import other_version
from lightbin.protocol.versions import VERSION
from lightbin.protocol.wire import Hash, Key, Record, Violation, decode, encode

_PREFIX = "lightbin1_"
_CHECK_BYTES = 4
# A member turns a stranger away well before this.
_PATIENCE_S = 300


class Invite(Record, frozen=True):
    group_id: Hash
    transport: TransportName
    contacts: tuple[tuple[Key, str], ...]
    """Keys and addresses of members to try."""
    ticket: Key | None
    """A private key. Without one, the application's own rule decides."""
    pin: Pin | None = None

    def __str__(self) -> str:
        payload = encode(self)
        checked = payload + digest("invite", payload)[:_CHECK_BYTES]
        return _PREFIX + base64.urlsafe_b64encode(checked).decode().rstrip("=")

    @classmethod
    def parse(cls, text: str) -> Self:
        # Mail and chat programs wrap long lines.
        text = "".join(text.split())
        if not text.startswith(_PREFIX):
            raise InputError(f"that is not an invite: one starts with {_PREFIX}")
        try:
            checked = base64.urlsafe_b64decode(text.removeprefix(_PREFIX) + "==")
            payload, check = checked[:-_CHECK_BYTES], checked[-_CHECK_BYTES:]
            if digest("invite", payload)[:_CHECK_BYTES] == check:
                return decode(Decoder(cls), payload, "invite")
        except binascii.Error, ValueError, Violation:
            pass
        raise InputError("the invite is cut short or mistyped: copy all of it")


async def ask_to_join(
    invite: Invite, identity: Identity, name: str, credentials: bytes, listen: Listen
) -> tuple[bytes, Voucher | None]:
    """Returns the genesis, and for an observer the pass that it must show on every link."""
    if len(credentials) > MAX_CREDENTIAL_BYTES:
        raise InputError(f"credentials have at most {MAX_CREDENTIAL_BYTES:,} bytes")
    ticket = Identity(invite.ticket) if invite.ticket else None
    voucher = make_voucher(invite.group_id, ticket, name, identity) if ticket else None
    failures = []
    async with listen(invite.group_id, identity, None, lambda _: None) as transport:
        for key, address in invite.contacts:
            try:
                stream = await transport.dial(key, Address.parse(address))
                request = JoinRequest(name, voucher, credentials, wants_genesis=True)
                genesis, as_observer = await _ask(stream, request, identity.public_key)
            except (OSError, ValueError, Violation, _Refused) as error:
                why = "no answer" if isinstance(error, TimeoutError) else error
                failures.append(f"{address}: {getattr(error, 'strerror', None) or why}")
                continue
            if digest("group", genesis) == invite.group_id:
                return genesis, voucher if as_observer else None
            failures.append(f"{address}: it is in another group")
    raise LightbinError(f"could not join ({'; '.join(failures) or 'the invite has no address'})")


class _Refused(Exception):
    pass


async def _ask(stream: ByteStream, request: JoinRequest, me: bytes) -> tuple[bytes, bool]:
    link, genesis, welcomes = Link(stream, dialler=me), bytearray(), list[Welcome]()
    greetings: list[Hello] = []

    def take(data: bytes) -> None:
        match frame := read_link_frame(data):
            case Hello(version) if version != VERSION:
                raise _Refused(other_version(version, VERSION))
            case Hello():
                greetings.append(frame)
            case Refusal(reason):
                raise _Refused(reason)
            case Welcome(total_bytes, piece):
                genesis.extend(piece)
                if len(genesis) >= total_bytes:
                    welcomes.append(frame)
                    link.ended.set()

    link.send(encode(Hello(VERSION)))
    link.send(encode(request))
    writing = asyncio.create_task(link.write_frames())
    try:
        async with asyncio.timeout(_PATIENCE_S):
            await link.read_frames(take, lambda: MAX_ENVELOPE_BYTES, _PATIENCE_S)
    except ConnectionError:
        if greetings:
            raise
        raise _Refused("it hung up on the greeting, as lightbin 0.1 does: upgrade it") from None
    finally:
        writing.cancel()
        await asyncio.gather(writing, stream.close(), return_exceptions=True)
    return bytes(genesis), welcomes[0].as_observer
