"""A node on the application's own py-libp2p host, which runs under trio."""

import asyncio
from contextlib import AsyncExitStack, asynccontextmanager
from unittest.mock import AsyncMock

import pytest
from groups import OBJECTS, PATIENCE_S, likes, score_all, until
from signers import Signers

import lightbin
from lightbin.node.home.config import LOOPBACK
from lightbin.node.net.invites import Invite
from lightbin.node.net.transports import Address, bind, load_transport

pytest.importorskip("libp2p", reason="py-libp2p is not installed")

import libp2p
import trio
from libp2p.host.exceptions import StreamFailure
from libp2p.network.config import ConnectionConfig
from libp2p.network.stream.exceptions import StreamError
from libp2p.peer.peerinfo import info_from_p2p_addr
from libp2p.security.insecure.transport import PLAINTEXT_PROTOCOL_ID, InsecureTransport
from libp2p_hosts import QUIC, TCP, keys_of, running_host
from multiaddr import Multiaddr

SIGNERS = Signers(2)
ANN, BOB = SIGNERS.keys
ANY_PORT = Address("127.0.0.1", 0)


@asynccontextmanager
async def listening(listen, key):
    accepted = asyncio.Queue()
    async with listen(SIGNERS.group.id, key, ANY_PORT, accepted.put_nowait) as transport:
        transport.accepted = accepted
        yield transport


async def test_a_node_links_over_a_lent_host_and_leaves_it_running(tmp_path):
    key = ANN.private_bytes
    lender, other = (
        lightbin.Home.create(tmp_path / "ann", private_key=key),
        lightbin.Home.create(tmp_path / "bob"),
    )
    lender.found(OBJECTS, timing=lightbin.Timing(250, 600_000, 600_000, deals=1))
    async with running_host(keys_of(ANN)) as host:
        lent, protocols = host.lent, set(host.get_mux().handlers)
        async with lightbin.Node(lender, host=lent) as ann:
            assert ann.address.split(":")[1] in str(host.get_addrs()[0])
            await other.accept(await ann.group.invite())
            async with lightbin.Node(other) as bob:
                await bob.sync()
                first, second = await score_all([ann, bob], likes, 45)
                assert ann.reputation()["bob"] > 0
        assert first.board_hash == second.board_hash
        assert set(host.get_mux().handlers) == protocols
        assert host.get_addrs()

        with pytest.raises(lightbin.InputError, match="not the home's"):
            await lightbin.Node(other, host=lent).__aenter__()


def test_the_hosts_own_trio_run_joins_and_scores_and_may_be_cancelled(tmp_path, caplog):
    founder = lightbin.Home.create(tmp_path / "ann")
    founder.found(OBJECTS[:4], timing=lightbin.Timing(250, 600_000, 600_000, deals=1))

    async def probe(name):
        await trio.lowlevel.checkpoint()
        return likes(name)

    async def main(invite):
        host = libp2p.new_host(key_pair=keys_of(BOB))
        with trio.move_on_after(PATIENCE_S) as scope:
            async with host.run([Multiaddr(TCP)]):
                (where,) = host.get_addrs()
                key = BOB.private_bytes
                home = lightbin.Home.create(tmp_path / "bob", address=where, private_key=key)
                await home.accept(invite)
                async with lightbin.Node(home, host=lightbin.LentHost(host)) as bob:
                    assert bob.address == f"127.0.0.1:{where.value_for_protocol('tcp')}"
                    ann.add_addresses({"bob": where})
                    scores = await bob.score(probe, 4)
                    scope.cancel()
                    await bob.sync()
        assert scope.cancelled_caught
        return scores

    with lightbin.BlockingNode(founder, scores=False) as ann:
        scores = trio.run(main, ann.group.invite())
    assert [score.value for score in scores.values()] == list(map(likes, OBJECTS[:4]))
    assert [record.message for record in caplog.records if record.name == "lightbin"] == []


@pytest.mark.parametrize(
    ("address", "advertised"),
    [(LOOPBACK, "ann.test:7400"), ("/ip6/::1/tcp/0", "[::1]:7400")],
)
async def test_a_node_advertises_its_hosts_address_unless_told_another(
    tmp_path, address, advertised
):
    home = lightbin.Home.create(tmp_path / "ann", address=address, private_key=ANN.private_bytes)
    home.found()
    announced = ["/ip4/127.0.0.1/tcp/1", "/dns4/ws.test/tcp/80/ws", "/dns4/ann.test/tcp/7400"]
    async with (
        running_host(keys_of(ANN), announce_addrs=list(map(Multiaddr, announced))) as host,
        lightbin.Node(home, host=host.lent) as ann,
    ):
        assert ann.address == advertised
        assert Invite.parse(ann.group.calling_card()).contacts == ((ANN.public_key, advertised),)


async def test_hosts_that_are_connected_by_quic_link_over_it():
    async with (
        running_host(keys_of(ANN), QUIC) as first,
        running_host(keys_of(BOB), QUIC) as second,
        listening(first.lent.listen, ANN) as ann,
        listening(second.lent.listen, BOB) as bob,
    ):
        (where,) = second.get_addrs()
        await first.call(first.connect, info_from_p2p_addr(where))
        udp_port = int(where.value_for_protocol("udp"))
        outbound = await ann.dial(BOB.public_key, Address("127.0.0.1", udp_port))
        inbound = await bob.accepted.get()
        assert (outbound.peer, inbound.peer) == (BOB.public_key, ANN.public_key)
        await outbound.write(b"!")
        assert await inbound.read() == b"!"
        await asyncio.gather(outbound.close(), inbound.close())


async def test_a_plaintext_stream_is_refused_and_the_host_lives():
    async def read_from(host, peer, protocol):
        await (await host.new_stream(peer, [protocol])).read(1)

    def plaintext_host(identity):
        keys = keys_of(identity)
        return running_host(keys, sec_opt={PLAINTEXT_PROTOCOL_ID: InsecureTransport(keys)})

    async with (
        plaintext_host(ANN) as first,
        plaintext_host(BOB) as second,
        listening(first.lent.listen, ANN) as ann,
    ):
        second.set_stream_handler(ann.protocol, AsyncMock())
        bobs_port = int(second.get_addrs()[0].value_for_protocol("tcp"))
        with pytest.raises(ConnectionError, match="encrypted"):
            await ann.dial(BOB.public_key, Address("127.0.0.1", bobs_port))
        with pytest.raises((StreamFailure, StreamError)):
            await second.call(read_from, second, first.get_id(), ann.protocol)
        assert ann.accepted.empty()


async def test_connections_that_have_ended_do_not_count_against_the_hosts_limit():
    few = ConnectionConfig(min_connections=0, low_watermark=0, high_watermark=2, max_connections=2)
    async with (
        running_host(keys_of(ANN), connection_config=few) as host,
        listening(host.lent.listen, ANN) as ann,
        listening(load_transport("libp2p"), BOB) as bob,
    ):
        limiter = host.get_network()._inbound_limiter
        for _ in range(3):
            outbound = await bob.dial(ANN.public_key, ann.address)
            await (await ann.accepted.get()).close()
            assert await outbound.read() == b""
            await outbound.close()
            await until(lambda: limiter.available_tokens == 2)


async def test_a_host_may_put_its_stream_on_a_connection_that_a_node_dialled():
    async with (
        running_host(keys_of(ANN)) as host,
        listening(host.lent.listen, ANN) as ann,
        listening(load_transport("libp2p"), BOB) as bob,
    ):
        outranked = await bob.dial(ANN.public_key, ann.address), await ann.accepted.get()
        outbound, inbound = await ann.dial(BOB.public_key, bob.address), await bob.accepted.get()
        assert len(host.get_network().get_connections()) == 1
        await asyncio.gather(*(stream.close() for stream in outranked))
        await outbound.write(b"!")
        assert await inbound.read() == b"!"
        await asyncio.gather(outbound.close(), inbound.close())


@pytest.mark.parametrize("closes", [True, False], ids=["it is closed", "its trio run ends"])
async def test_the_owner_learns_that_the_host_has_stopped(closes):
    async with AsyncExitStack() as application:
        host = await application.enter_async_context(running_host(keys_of(ANN)))
        async with listening(host.lent.listen, ANN) as ann:
            await (host.call(host.close) if closes else application.aclose())
            assert str(await ann.failure()) == "the lent host has stopped"
        with pytest.raises(lightbin.LightbinError, match="not running"):
            await listening(host.lent.listen, ANN).__aenter__()


async def test_a_host_tries_every_address_of_a_name(monkeypatch):
    async with (
        running_host(keys_of(ANN)) as host,
        listening(host.lent.listen, ANN) as ann,
        listening(load_transport("libp2p"), BOB) as bob,
    ):
        with bind(ANY_PORT) as deaf:

            async def resolve(_):
                return [(None,) * 4 + (where,) for where in (deaf.getsockname(), bob.address)]

            monkeypatch.setattr("lightbin.node.net.transports.libp2p.lent.resolve", resolve)
            outbound = await ann.dial(BOB.public_key, bob.address._replace(host="peer.test"))
        await asyncio.gather(outbound.close(), (await bob.accepted.get()).close())
