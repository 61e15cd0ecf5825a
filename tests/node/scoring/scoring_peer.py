"""A peer process for `test_kills.py`: HOME [MOST_FILE_BYTES]. It stays until its input closes."""

import asyncio
import resource
import sys
from pathlib import Path

import lightbin


async def main(home):
    async def probe(name):
        with (home.parent / f"{home.name}.probes").open("a") as file:
            print(name, file=file)
        await asyncio.sleep(0.01)
        return int(name[1:]) % 3 == 0

    async with lightbin.Node(home) as node:
        print((await node.score(probe, 40)).board_hash, flush=True)
        await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    if sys.argv[2:]:
        resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[2]),) * 2)
    try:
        asyncio.run(main(Path(sys.argv[1])))
    except lightbin.LightbinError as error:
        sys.exit(str(error))
