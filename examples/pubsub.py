"""A py-libp2p application hears of 60 files over its own pubsub, and asks which are genuine.

Four peers each check 24. Lightbin runs on the application's host, and in its trio run.
"""

import tempfile
from contextlib import AsyncExitStack
from pathlib import Path

import libp2p
import trio
from libp2p.peer.peerinfo import info_from_p2p_addr
from libp2p.pubsub.floodsub import PROTOCOL_ID, FloodSub
from libp2p.pubsub.pubsub import Pubsub
from libp2p.tools.anyio_service import background_trio_service
from multiaddr import Multiaddr

import lightbin

PEERS = ["ann", "bob", "cho", "dev"]
IS_GENUINE = {f"song-{number}.ogg": number % 3 > 0 for number in range(60)}
TOPIC, BUDGET = "new-files", 24


async def check(file: str) -> bool:
    """Stands in for a download and a look at what came."""
    await trio.sleep(0.001)
    return IS_GENUINE[file]


async def open_node(stack, host, folder: Path, invite: str | None) -> lightbin.Node:
    """The member has the host's key, and tells the others the host's address."""
    lent = lightbin.LentHost(host)
    home = lightbin.Home.create(folder, private_key=host.get_private_key().to_bytes())
    if invite:
        await home.accept(invite, host=lent)
    else:
        home.found(timing=lightbin.Timing(gossip_delay_ms=250, deals=3))
    node = await stack.enter_async_context(lightbin.Node(home, host=lent))
    await node.sync()
    return node


async def sort_out(announcements, node: lightbin.Node) -> None:
    files = (await announcements.get()).data.decode().split()
    await node.add_objects(files)  # Those that another peer has added are left alone.
    scores = await node.score(check, BUDGET)
    genuine = [file for file in files if scores[file].value]
    right = sum((file in genuine) == IS_GENUINE[file] for file in files)
    print(f"{node.name} keeps {len(genuine)} of {len(files)} files, and is right about {right}")


async def main(folder: Path) -> None:
    async with AsyncExitStack() as stack:
        pubsubs, listeners, invite = [], [], None
        for name in PEERS:
            host = libp2p.new_host()
            await stack.enter_async_context(host.run([Multiaddr("/ip4/127.0.0.1/tcp/0")]))
            pubsubs.append(pubsub := Pubsub(host, FloodSub([PROTOCOL_ID])))
            await stack.enter_async_context(background_trio_service(pubsub))
            announcements = await pubsub.subscribe(TOPIC)
            if pubsub is not (first := pubsubs[0]):
                await host.connect(info_from_p2p_addr(first.host.get_addrs()[0]))
                await first.wait_for_subscription(host.get_id(), TOPIC, timeout=60)

            node = await open_node(stack, host, folder / name, invite)
            invite = invite or await node.group.invite(uses=len(PEERS) - 1)
            listeners.append((announcements, node))

        await first.publish(TOPIC, " ".join(IS_GENUINE).encode())
        async with trio.open_nursery() as nursery:
            for announcements, node in listeners:
                nursery.start_soon(sort_out, announcements, node)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        trio.run(main, Path(temporary))
