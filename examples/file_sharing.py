"""Five processes share 90 files. A third are fakes, and one peer corrupts what it serves.

Each downloads 40, and learns which of all 90 are genuine and whom to download from.
"""

import asyncio
import hashlib
import random
import sys
import tempfile
from pathlib import Path

import lightbin

PEERS = ["ann", "bob", "cho", "dev", "eve"]
CONTENTS = [
    (b"FAKE" if n % 3 == 0 else b"SONG") + random.Random(n).randbytes(9999) for n in range(90)
]
FILES = {hashlib.sha256(content).hexdigest(): content for content in CONTENTS}


async def share(folder: Path, name: str, port: int, invite: str | None) -> None:
    """All that the application has to do with lightbin."""
    home = lightbin.Home.create(folder / name, transport="tls")
    if invite:
        await home.accept(invite)
    else:
        home.found(list(FILES), timing=lightbin.Timing(deals=4))

    async with lightbin.Node(home) as node:
        if not invite:
            print(await node.group.invite(uses=len(PEERS) - 1), flush=True)
        events = node.events()
        await node.post("port", str(port).encode())
        while len(ports := {p.by: int(p.data) for p in await node.posts("port")}) < len(PEERS):
            await anext(events)

        async def is_genuine(file: str) -> bool | None:
            sources = [peer for peer in ports if peer != name]
            trust = node.reputation("downloads")
            for source in sorted(sources, key=lambda peer: -trust[peer] * random.random()):
                content = await download(ports[source], file)
                is_intact = hashlib.sha256(content).hexdigest() == file
                await node.trust(source, 1 if is_intact else -1, graph="downloads")
                if is_intact:
                    return content.startswith(b"SONG")
            return None

        scores = await node.score(is_genuine, budget=40)
        await node.sync()
        await report(name, scores, node.reputation("downloads"))


async def download(port: int, file: str) -> bytes:
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(file.encode() + b"\n")
    content = await reader.read()
    writer.close()
    return content


async def report(name: str, scores: lightbin.Scores, trust: dict[str, float]) -> None:
    """Print a line, and stay online for the others until the launcher says that all are done."""
    right = sum(score.value == FILES[file].startswith(b"SONG") for file, score in scores.items())
    avoided = [peer for peer in PEERS if trust[peer] < 0.5]
    print(f"{name} is right about {right} of {len(FILES)} files, and avoids {avoided}", flush=True)
    await asyncio.to_thread(sys.stdin.read)


async def run_peer(folder: str, name: str, invite: str | None = None) -> None:
    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        content = FILES[(await reader.readline()).decode().strip()]
        writer.write(content[::-1] if name == "eve" else content)
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1") as server:
        await share(Path(folder), name, server.sockets[0].getsockname()[1], invite)


async def launch(folder: str) -> None:
    def start(*arguments: str):
        pipes = {"stdin": asyncio.subprocess.PIPE, "stdout": asyncio.subprocess.PIPE}
        return asyncio.create_subprocess_exec(sys.executable, __file__, folder, *arguments, **pipes)

    peers = [await start(PEERS[0])]
    invite = (await peers[0].stdout.readline()).decode().strip()
    peers += [await start(name, invite) for name in PEERS[1:]]
    for peer in peers:
        print((await peer.stdout.readline()).decode(), end="")
    await asyncio.gather(*(peer.communicate(b"") for peer in peers))
    sys.exit(max(abs(peer.returncode) for peer in peers))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        asyncio.run(run_peer(*sys.argv[1:]) if sys.argv[1:] else launch(temporary))
