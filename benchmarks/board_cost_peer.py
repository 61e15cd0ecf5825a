"""One process of `board_cost.py`."""

import asyncio
import socket
import time
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import trio
from libp2p import create_yamux_muxer_option, new_swarm
from libp2p.crypto import ed25519, x25519
from libp2p.host.basic_host import BasicHost
from libp2p.network.config import ConnectionConfig, RetryConfig
from libp2p.pubsub.gossipsub import PROTOCOL_ID, GossipSub
from libp2p.pubsub.pubsub import Pubsub
from libp2p.security.noise import transport as noise
from libp2p.tools.anyio_service import background_trio_service
from msgspec import structs

from lightbin import Home
from lightbin.crypto.keys import SIGNATURE_BYTES, is_signed_by
from lightbin.crypto.stream import RandomStream
from lightbin.node.driver.driver import Driver
from lightbin.node.driver.hooks import Hooks
from lightbin.node.net.transports import HANDSHAKE_TIMEOUT_S, Address, bind
from lightbin.node.net.transports.libp2p.lent import multiaddr, peer_id
from lightbin.node.net.transports.tls import _contexts
from lightbin.protocol.board.overlay import Overlay
from lightbin.protocol.board.rounds import RoundPlan
from lightbin.protocol.group import RINGS, Group
from lightbin.protocol.wire import encode

POST_BYTES = 200
TOPIC = "posts"
NO_DEADLINE_S = 3600
MESH, MESH_LOW, MESH_HIGH = 6, 4, 12
# Stock GossipSub needs spare links to pick a mesh of 6 from. The sparse one has only lightbin's.
LINK_RINGS = {"gossipsub": 4, "gossipsub-sparse": RINGS}


@dataclass(frozen=True)
class Job:
    system: str
    home: Path
    rounds: int


def post(member, round_number):
    return round_number.to_bytes(4) + RandomStream("post", member, round_number).take(
        POST_BYTES - 4
    )


async def follow_orders(launcher, job, next_order, play_round):
    launcher.send("linked")
    await next_order()
    await play_round(0)
    launcher.send("warm")
    await next_order()
    started = time.process_time()
    for round_number in range(1, job.rounds + 1):
        await play_round(round_number)
    launcher.send("done")
    await next_order()
    launcher.send(time.process_time() - started)
    await next_order()


async def run_lightbin(launcher, job, home, group, me):
    async def next_order():
        return await asyncio.to_thread(launcher.recv)

    async def play_round(round_number):
        plan = RoundPlan(round_number, frozenset(range(len(group.members))), NO_DEADLINE_S)
        rounds = board.peer.replica.ledger.rounds
        board.peer.take_plan(0, plan, is_batch=True)
        board.publish(0, round_number, post(me, round_number))
        await board.until(lambda: round_number < len(rounds))
        assert len(rounds[round_number].entries) == len(group.members)

    board = Driver(home, Hooks())
    async with board.running():
        launcher.send(str(board.connections.address))
        board.connections.add_addresses(await next_order())
        neighbours = Overlay(group, me).neighbours(me)
        await board.until(lambda: neighbours <= set(board.peer.replica.gossip.speaking))
        await follow_orders(launcher, job, next_order, play_round)


async def run_flood(launcher, job, home, group, me):
    """Along lightbin's links: check each post once, and pass it on. Nothing else."""
    identity, neighbours = home.identity(), Overlay(group, me).neighbours(me)
    seen, counts, complete, links = set(), Counter(), defaultdict(asyncio.Event), []

    client, listener = _contexts(group.id, identity) if job.system == "flood-tls" else (None, None)

    async def next_order():
        return await asyncio.to_thread(launcher.recv)

    def deliver(message, source):
        seen.add(message)
        for writer in links:
            if writer is not source:
                writer.write(len(message).to_bytes(4) + message)
        counts[round_number := int.from_bytes(message[4:8])] += 1
        if counts[round_number] == len(group.members):
            complete[round_number].set()

    async def read(reader, writer):
        links.append(writer)
        while True:
            try:
                message = await reader.readexactly(int.from_bytes(await reader.readexactly(4)))
            except EOFError, OSError:
                return
            if message not in seen:
                key = group.members[int.from_bytes(message[:4])].key
                assert is_signed_by(key, message[:-SIGNATURE_BYTES], message[-SIGNATURE_BYTES:])
                deliver(message, writer)

    async def play_round(round_number):
        payload = me.to_bytes(4) + post(me, round_number)
        deliver(payload + identity.sign(payload), None)
        await complete[round_number].wait()

    async with (
        await asyncio.start_server(read, "127.0.0.1", ssl=listener) as server,
        asyncio.TaskGroup() as tasks,
    ):
        launcher.send(str(Address(*server.sockets[0].getsockname())))
        addresses = await next_order()
        for peer in (peer for peer in neighbours if peer > me):
            ends = await asyncio.open_connection(
                *Address.parse(addresses[group.name(peer)]), ssl=client
            )
            tasks.create_task(read(*ends))
        while len(links) < len(neighbours):
            await asyncio.sleep(0.1)
        await follow_orders(launcher, job, next_order, play_round)


def new_noise_host(identity):
    keys = ed25519.create_new_key_pair(identity.private_bytes)
    security = noise.Transport(keys, x25519.create_new_key_pair().private_key)
    swarm = new_swarm(
        keys,
        sec_opt={noise.PROTOCOL_ID: security},
        muxer_opt=create_yamux_muxer_option(),
        retry_config=RetryConfig(max_retries=0),
        connection_config=ConnectionConfig(
            min_connections=0,
            low_watermark=0,
            inbound_upgrade_timeout=HANDSHAKE_TIMEOUT_S,
            outbound_upgrade_timeout=HANDSHAKE_TIMEOUT_S,
        ),
    )
    return BasicHost(swarm, disable_identify_address_discovery=True)


async def run_gossipsub(launcher, job, home, group, me):
    authors = defaultdict(set)
    complete = defaultdict(trio.Event)

    async def next_order():
        return await trio.to_thread.run_sync(launcher.recv)

    async def collect(subscription):
        while True:
            message = await subscription.get()
            round_number = int.from_bytes(message.data[:4])
            authors[round_number].add(message.from_id)
            if len(authors[round_number]) == len(group.members):
                complete[round_number].set()

    async def play_round(round_number):
        await pubsub.publish(TOPIC, post(me, round_number))
        await complete[round_number].wait()

    linked = Group(encode(structs.replace(group.terms, rings=LINK_RINGS[job.system])))
    neighbours = Overlay(linked, me).neighbours(me)
    host = new_noise_host(home.identity())
    # The usual mesh sizes and heartbeat. Spam protection would drop posts silently.
    router = GossipSub(
        [PROTOCOL_ID],
        MESH,
        MESH_LOW,
        MESH_HIGH,
        heartbeat_interval=1,
        spam_protection_enabled=False,
    )
    pubsub = Pubsub(host, router)
    # Held for good, or py-libp2p might share the port with another peer unawares.
    claim = bind(Address("127.0.0.1", 0))
    claim.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
    address = Address(*claim.getsockname())
    async with (
        host.run([multiaddr(address)]),
        background_trio_service(pubsub),
        background_trio_service(router),
        trio.open_nursery() as tasks,
    ):
        await host.get_network().auto_connector.stop()
        await pubsub.wait_until_ready()
        tasks.start_soon(collect, await pubsub.subscribe(TOPIC))
        launcher.send(str(address))
        addresses = await next_order()
        for peer in neighbours:
            if peer > me:
                where = multiaddr(Address.parse(addresses[group.name(peer)]))
                await host.get_network().dial_addr(where, peer_id(group.members[peer].key))
        while len(router.mesh.get(TOPIC, ())) < min(MESH_LOW, len(neighbours)):
            await trio.sleep(0.1)
        await follow_orders(launcher, job, next_order, play_round)


def main(launcher):
    job = launcher.recv()
    home = Home(job.home)
    group = home.group()
    arguments = (launcher, job, home, group, group.member_with_key[home.public_key])
    if job.system in LINK_RINGS:
        trio.run(run_gossipsub, *arguments)
    else:
        asyncio.run((run_flood if "flood" in job.system else run_lightbin)(*arguments))
