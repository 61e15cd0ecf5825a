"""Writes `homes.tar.xz`. Run it with lightbin 0.1.0 on the path, and never with a later one.

The group has changed keys and seats, has been through one run, and is stopped in the middle of a
second. `expected.json` holds what each member's node said then.
"""

import asyncio
import json
import sys
import tarfile
from contextlib import AsyncExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from lightbin.node.patience import patience
from released_group import FIRST, SECOND, likes, observe

import lightbin


async def write(folder):
    homes = {n: lightbin.Home.create(folder / n, transport="tls") for n in ("ann", "bob", "cho")}
    homes["ann"].found(FIRST, timing=lightbin.Timing(100, 3_000, 60_000, deals=2))
    async with AsyncExitStack() as stack:
        ann = await stack.enter_async_context(lightbin.Node(homes["ann"]))
        invite = await ann.group.invite(uses=3)
        for name in ("bob", "cho"):
            await homes[name].accept(invite)
        bob, cho = [
            await stack.enter_async_context(lightbin.Node(homes[n])) for n in ("bob", "cho")
        ]
        await bob.group.change_key()
        await ann.group.appoint("cho", "sealer")
        for node in (ann, cho):
            await node.sync()
            await node.group.appoint("cho", "member")
        await asyncio.gather(*(node.sync() for node in (ann, bob, cho)))
        await asyncio.gather(*(node.score(likes, 15) for node in (ann, bob, cho)))
        await bob.post("chat", b"hello")
        await bob.trust("cho", 3, graph="downloads")
        await bob.pin("cho")
        await bob.set_opinions({"o1": True})
        await cho.set_opinions({"cafe\u0301": False})
        await bob.group.remove("cho")
        await bob.add_objects([*SECOND, "na\u00efve", "nai\u0308ve"])
        lightbin.back_up(homes["bob"], folder / "bob.zip")

        async def until_the_work(name):
            if ann.status().phase == "work":
                await asyncio.Event().wait()
            return likes(name)

        calls = [asyncio.create_task(n.score(until_the_work, 9)) for n in (ann, bob, cho)]
        while ann.status().phase != "work":
            await asyncio.sleep(0.01)
        await asyncio.sleep(0.3)
        for call in calls:
            call.cancel()
    expected = {"invite": invite}
    for name, home in homes.items():
        async with lightbin.Node(home, stands_in=False) as node:
            if name == "cho":
                with patience(0):
                    await node.post("chat", b"queued")
            expected[name] = await observe(node)
    (folder / "expected.json").write_text(json.dumps(expected))


def anonymous(member):
    member.uid = member.gid = member.mtime = 0
    member.uname = member.gname = ""
    return member


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        asyncio.run(write(Path(scratch)))
        with tarfile.open(sys.argv[1], "w:xz") as archive:
            for path in sorted(Path(scratch).iterdir()):
                archive.add(path, path.name, filter=anonymous)
