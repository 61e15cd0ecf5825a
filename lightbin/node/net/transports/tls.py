"""Streams over asyncio and TLS 1.3.

Each end shows a certificate for its key, and the handshake proves that it holds that key.
Python's `ssl` insists on an issuer, so the certificates are issued by a key that anyone can derive
from the group id: it keeps groups apart and grants nothing.
"""

import asyncio
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from socket import socket
from tempfile import NamedTemporaryFile

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from lightbin.crypto.hashing import digest
from lightbin.crypto.keys import Identity
from lightbin.node.net.transports import HANDSHAKE_TIMEOUT_S, READ_BYTES, Accept, Address, Transport
from lightbin.node.net.transports.sockets import connect
from lightbin.node.net.transports.supervisor import Supervisor


class TlsStream:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter):
        self._reader, self._writer = reader, writer
        peer = _key_behind(writer.get_extra_info("ssl_object"))
        if peer is None:
            writer.transport.abort()
            raise ConnectionError("the other end has no Ed25519 key")
        self.peer = peer

    async def read(self) -> bytes:
        return await self._reader.read(READ_BYTES)

    async def write(self, data: bytes) -> None:
        self._writer.write(data)
        await self._writer.drain()

    async def close(self) -> None:
        # A polite TLS shutdown would wait on the other end. Frames carry their own length.
        self._writer.transport.abort()
        with suppress(OSError):
            await self._writer.wait_closed()


class TlsTransport(Supervisor):
    def __init__(self, group_id: bytes, identity: Identity, accept: Accept) -> None:
        super().__init__(accept)
        self.address: Address | None = None
        self._client, self._server = _contexts(group_id, identity)

    async def dial(self, peer: bytes, address: Address) -> TlsStream:
        async with asyncio.timeout(HANDSHAKE_TIMEOUT_S):
            ends = await asyncio.open_connection(
                sock=await connect(address), ssl=self._client, server_hostname="", limit=READ_BYTES
            )
        return TlsStream(*ends)

    async def greet(self, connection: socket) -> None:
        loop = asyncio.get_running_loop()
        reader = asyncio.StreamReader(READ_BYTES)
        transport, protocol = await loop.connect_accepted_socket(
            lambda: asyncio.StreamReaderProtocol(reader),
            connection,
            ssl=self._server,
            ssl_handshake_timeout=HANDSHAKE_TIMEOUT_S,
        )
        self.hand_over(TlsStream(reader, asyncio.StreamWriter(transport, protocol, reader, loop)))


@asynccontextmanager
async def listen(
    group_id: bytes, identity: Identity, address: Address | None, accept: Accept
) -> AsyncIterator[Transport]:
    transport = TlsTransport(group_id, identity, accept)
    async with transport.accepting(address, transport.greet) as transport.address:
        yield transport


def _key_behind(session: ssl.SSLObject | None) -> bytes | None:
    certificate = session.getpeercert(binary_form=True) if session else None
    try:
        key = x509.load_der_x509_certificate(certificate or b"").public_key()
    except Exception:  # OpenSSL accepts certificates that this parser refuses in several ways.
        return None
    return key.public_bytes_raw() if isinstance(key, Ed25519PublicKey) else None


def _contexts(group_id: bytes, identity: Identity) -> tuple[ssl.SSLContext, ssl.SSLContext]:
    issuer = Ed25519PrivateKey.from_private_bytes(digest("tls issuer", group_id))
    own = Ed25519PrivateKey.from_private_bytes(identity.private_bytes)
    client, server = (
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER),
    )
    server.num_tickets = 0
    # `ssl` reads keys only from files. This one is private to the user and gone in a moment.
    with NamedTemporaryFile(buffering=0) as credentials:
        credentials.write(own.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
        credentials.write(_certificate(own, issuer))
        for context in (client, server):
            context.minimum_version = ssl.TLSVersion.TLSv1_3
            context.check_hostname = False
            context.verify_mode = ssl.CERT_REQUIRED
            context.load_verify_locations(cadata=_certificate(issuer, issuer).decode())
            context.load_cert_chain(credentials.name)
    return client, server


def _certificate(subject: Ed25519PrivateKey, issuer: Ed25519PrivateKey) -> bytes:
    is_issuer = subject is issuer
    return (
        x509.CertificateBuilder()
        .subject_name(x509.Name.from_rfc4514_string("CN=group" if is_issuer else "CN=member"))
        .issuer_name(x509.Name.from_rfc4514_string("CN=group"))
        .public_key(subject.public_key())
        .serial_number(1 if is_issuer else 2)
        # Valid at any time, so that a wrong wall clock cannot cut a peer off.
        .not_valid_before(datetime(1960, 1, 1, tzinfo=UTC))
        .not_valid_after(datetime(9999, 12, 31, tzinfo=UTC))
        .add_extension(x509.BasicConstraints(ca=is_issuer, path_length=None), critical=True)
        .sign(issuer, algorithm=None)
        .public_bytes(Encoding.PEM)
    )
