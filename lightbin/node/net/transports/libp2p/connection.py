"""One TCP connection under trio: py-libp2p's Noise and yamux on it, and the limits that they lack.

All that a connection does runs in its own task, so no failure reaches another.
"""

import logging
import math
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

import trio
from libp2p.custom_types import TProtocol
from libp2p.identity.identify.pb.identify_pb2 import Identify
from libp2p.io.trio import TrioTCPStream
from libp2p.network.connection.raw_connection import RawConnection
from libp2p.protocol_muxer.multiselect import Multiselect
from libp2p.protocol_muxer.multiselect_client import MultiselectClient
from libp2p.protocol_muxer.multiselect_communicator import MultiselectCommunicator
from libp2p.security.noise import transport as noise
from libp2p.stream_muxer.exceptions import MuxedStreamEOF, MuxedStreamReset
from libp2p.stream_muxer.yamux import yamux
from libp2p.utils.varint import encode_varint_prefixed, read_varint_prefixed_bytes_limited

from lightbin.node.net.transports import HANDSHAKE_TIMEOUT_S
from lightbin.node.net.transports.libp2p.streams import (
    CLOSE_TIMEOUT_S,
    WINDOW_STEP_BYTES,
    TrioStream,
    ed25519_key_of,
)
from lightbin.protocol.limits import KIB, MIB

log = logging.getLogger("lightbin")

MAX_STREAMS = 32
# When both ends dial at once, a libp2p host may put its stream on the other's connection.
_MOST_LINKS = 2
_WINDOW_BYTES = MIB
_LONGEST_PROTOCOL_BYTES = KIB
_IDENTIFY = TProtocol("/ipfs/id/1.0.0")
_AGENT = Identify(agent_version="lightbin").SerializeToString()


class Connection:
    def __init__(
        self,
        security: noise.Transport,
        protocol: TProtocol,
        take: Callable[[bytes, TrioStream], None],
    ) -> None:
        self.peer = b""
        self._security, self._protocol, self._take = security, protocol, take
        self._life = trio.CancelScope()
        self._why_it_ended = "no answer"
        self._is_settled = trio.Event()
        self._first_link: _YamuxStream | None = None
        self._links: set[_YamuxStream] = set()
        """The streams that speak the group's protocol."""

    async def run(self, tcp: socket.socket, *, is_dialler: bool) -> None:
        self._life.deadline = trio.current_time() + HANDSHAKE_TIMEOUT_S
        try:
            with self._life, trio.socket.from_stdlib_socket(tcp) as wrapped:
                raw = RawConnection(TrioTCPStream(trio.SocketStream(wrapped)), is_dialler)
                await self._serve(await self._shake_hands(raw))
        except Exception as error:
            while isinstance(error, ExceptionGroup):
                error = error.exceptions[0]
            self._why_it_ended = str(error) or type(error).__name__
            log.debug("a libp2p connection ended: %r", error)
        finally:
            self._is_settled.set()
            for link in self._links:
                link.end()

    async def first_link(self) -> TrioStream:
        await self._is_settled.wait()
        if not self._first_link:
            raise ConnectionError(self._why_it_ended)
        return self._first_link

    def hang_up(self) -> None:
        self._life.cancel()

    async def _shake_hands(self, raw: RawConnection) -> yamux.Yamux:
        agree_on = _propose if raw.is_initiator else _answer_with
        await agree_on(raw, noise.PROTOCOL_ID)
        pattern = self._security.get_pattern()
        # No identity is expected, since a member may have changed its key.
        session = await (
            pattern.handshake_outbound(raw, None)
            if raw.is_initiator
            else pattern.handshake_inbound(raw)
        )
        self.peer = ed25519_key_of(session.get_remote_peer())
        await agree_on(session, TProtocol(yamux.PROTOCOL_ID))
        checked: Any = _CheckedReads(session, lambda count: self._check_room(muxer, count))
        muxer = yamux.Yamux(checked, session.get_remote_peer(), raw.is_initiator)
        return muxer

    def _check_room(self, muxer: yamux.Yamux, count: int) -> None:
        """py-libp2p's yamux would keep whatever comes, however far past the window."""
        unread = sum(map(len, muxer.stream_buffers.values()))
        if unread + count > yamux.DEFAULT_WINDOW_SIZE + _WINDOW_BYTES * len(self._links):
            # yamux carries on after most errors.
            self.hang_up()
            raise ConnectionError("the other end sent past its window")

    async def _serve(self, muxer: yamux.Yamux) -> None:
        async with trio.open_nursery() as tasks:
            tasks.start_soon(muxer.start)
            if muxer.is_initiator:
                tasks.start_soon(self._open, muxer)
            while len(tasks.child_tasks) <= MAX_STREAMS:
                stream = cast("yamux.YamuxStream", await muxer.accept_stream())
                tasks.start_soon(self._answer, _YamuxStream(stream, self._release), muxer)
            raise ConnectionError("the other end opened too many streams")

    async def _open(self, muxer: yamux.Yamux) -> None:
        stream = _YamuxStream(await muxer.open_stream(), self._release)
        await _propose(stream, self._protocol)
        self._keep(stream)
        self._settle(stream)

    async def _answer(self, stream: _YamuxStream, muxer: yamux.Yamux) -> None:
        try:
            if await _answer_with(stream, self._protocol, _IDENTIFY) == _IDENTIFY:
                # Every host asks, and py-libp2p logs an error unless it is told something.
                await stream.write(encode_varint_prefixed(_AGENT))
                await stream.close()
                return
        except Exception:  # Hosts try other protocols too, and go on without them.
            await stream.reset()
            return
        self._keep(stream)
        self._take(self.peer, stream)
        if not muxer.is_initiator:
            self._settle(stream)

    def _keep(self, stream: _YamuxStream) -> None:
        is_closing = self._first_link and not self._links
        if is_closing or len(self._links) >= _MOST_LINKS:
            raise ConnectionError("the other end opened too many links")
        self._links.add(stream)

    def _settle(self, stream: _YamuxStream) -> None:
        if not self._first_link:
            self._first_link, self._life.deadline = stream, math.inf
            self._is_settled.set()

    def _release(self, stream: _YamuxStream) -> None:
        was_last = self._links == {stream}
        self._links.discard(stream)
        if was_last and self._first_link:
            # A libp2p host drops what it has not read when the connection ends.
            self._life.deadline = trio.current_time() + (0 if stream.has_ended else CLOSE_TIMEOUT_S)


class _YamuxStream:
    """With a window of a fixed size. py-libp2p's would grow to 16 MiB, for anybody."""

    def __init__(self, stream: yamux.YamuxStream, release: Callable[[_YamuxStream], None]):
        self._stream, self._muxer, self._id = stream, stream.conn, stream.stream_id
        self._release = release
        self._unread = self._muxer.stream_buffers.get(self._id, bytearray())
        self._uncredited_bytes = 0
        self._growth_bytes = _WINDOW_BYTES - yamux.DEFAULT_WINDOW_SIZE

    @property
    def has_ended(self) -> bool:
        return bool(self._stream.recv_closed)

    async def read(self, most: int) -> bytes:
        try:
            data: bytes = await self._muxer.read_stream(self._id, most)
        except MuxedStreamEOF, MuxedStreamReset:
            # What came just before the end may be the reason for it.
            data = bytes(self._unread[:most])
            del self._unread[:most]
            return data
        self._uncredited_bytes += len(data)
        if self._uncredited_bytes >= WINDOW_STEP_BYTES:
            credit = self._uncredited_bytes + self._growth_bytes
            self._uncredited_bytes = self._growth_bytes = 0
            await self._stream.send_window_update(credit)
        return data

    async def write(self, data: bytes) -> None:
        await self._stream.write(data)

    async def close(self) -> None:
        try:
            with trio.move_on_after(CLOSE_TIMEOUT_S):
                await self._stream.close()
        finally:
            self._release(self)
            self._forget()

    async def reset(self) -> None:
        with suppress(Exception):
            await self._stream.reset()
        self._forget()

    def end(self) -> None:
        self._stream.recv_closed = self._stream.closed = True
        if (waiting := self._muxer.stream_events.get(self._id)) is not None:
            waiting.set()

    def _forget(self) -> None:
        """yamux then drops whatever else comes for the stream."""
        self.end()
        for table in (self._muxer.streams, self._muxer.stream_buffers, self._muxer.stream_events):
            table.pop(self._id, None)


class _CheckedReads:
    def __init__(self, session: Any, check: Callable[[int], None]) -> None:
        self.write, self.close = session.write, session.close
        self._session, self._check = session, check

    async def read(self, count: int) -> bytes:
        self._check(count)
        return cast("bytes", await self._session.read(count))


class _ShortLines(MultiselectCommunicator):
    """py-libp2p's own reads a protocol name of any length."""

    async def read(self) -> str:
        line = await read_varint_prefixed_bytes_limited(self.read_writer, _LONGEST_PROTOCOL_BYTES)
        return line.decode().removesuffix("\n")


async def _propose(stream: Any, *protocols: TProtocol) -> TProtocol | None:
    lines = _ShortLines(stream)
    return await MultiselectClient().select_one_of(protocols, lines, HANDSHAKE_TIMEOUT_S)


async def _answer_with(stream: Any, *protocols: TProtocol) -> TProtocol | None:
    offer = Multiselect(dict.fromkeys(protocols))
    chosen, _ = await offer.negotiate(_ShortLines(stream), HANDSHAKE_TIMEOUT_S)
    return chosen
