"""What one member can cost the others, with each act at its limit and under a cap on memory.

An honest sealer takes everything that the member says. It is then restarted, and a newcomer
fetches and folds the whole board. Each case has a process of its own.

    python benchmarks/limits.py [CASE ...]
"""

import asyncio
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import lightbin
from lightbin.crypto.keys import Identity
from lightbin.protocol import limits
from lightbin.protocol.charter import acts
from lightbin.protocol.charter.outbox import additions_of, batches_of, publications_of
from lightbin.protocol.charter.roster import make_voucher
from lightbin.protocol.group import Role

MEMORY_CAP_BYTES = 2 * 2**30
WIDE = "\U0001f600"


def short_names() -> Iterator[acts.Act]:
    return map(acts.Add, batches_of(map(str, range(limits.MAX_OBJECTS + 1000))))


def long_names() -> Iterator[acts.Act]:
    """One wide character makes Python keep four bytes for each of the others."""
    return map(acts.Add, batches_of(f"{WIDE}{number:0255}" for number in range(300_000)))


def accented_names() -> Iterator[acts.Act]:
    accents = "\u0315\u0300" * 124
    return map(acts.Add, batches_of(f"{number:07}a{accents}" for number in range(20_000)))


def details() -> Iterator[acts.Act]:
    fields = dict.fromkeys("abcdefghijklmnop", WIDE)
    return iter(additions_of({str(number): fields for number in range(600_000)}))


def publications() -> Iterator[acts.Act]:
    names = [str(number) for number in range(100_000)]
    yield from map(acts.Add, batches_of(names))
    for grade in (100, -100) * 10:
        yield from publications_of(dict.fromkeys(names, grade))


def add_and_retire() -> Iterator[acts.Act]:
    for batch in batches_of(f"{number:064}" for number in range(1_000_000)):
        yield from (acts.Add(batch), acts.Retire(batch))


def motions() -> Iterator[acts.Act]:
    credentials = bytes(limits.MAX_CREDENTIAL_BYTES)
    for number in range(20_000):
        name, key = f"{number}{WIDE * 250}", Identity.generate().public_key
        yield acts.Approve(acts.Admit(name, key, Role.GUEST, credentials))


def false_passes() -> Iterator[acts.Act]:
    stranger = Identity.generate()
    voucher = make_voucher(bytes(32), stranger, "x", stranger)
    return (acts.Redeem("x", stranger.public_key, voucher) for _ in range(100_000))


def ratings() -> Iterator[acts.Act]:
    return (acts.AddTrust(f"{number}{WIDE * 250}", 0, 1.0) for number in range(50_000))


def app_posts() -> Iterator[acts.Act]:
    return (acts.AppPost(WIDE * 256, bytes(limits.MAX_APP_POST_BYTES)) for _ in range(8_000))


CASES: dict[str, Callable[[], Iterator[acts.Act]]] = {
    case.__name__: case
    for case in (
        short_names,
        long_names,
        accented_names,
        details,
        publications,
        add_and_retire,
        motions,
        false_passes,
        ratings,
        app_posts,
    )
}


async def attack(folder: Path, case: str) -> None:
    async with lightbin.Node(folder / "mallory", stands_in=False) as node:
        await node.sync()
        board, batch = node._driver, []
        for act in CASES[case]():
            batch.append(act)
            if len(batch) == (
                16 if isinstance(act, acts.Add | acts.Retire | acts.Publish) else 1024
            ):
                await board.act_and_wait(batch)
                batch = []
        await board.act_and_wait(batch)
        # Each of these ends an epoch, and must not cost a checkpoint.
        for _ in range(limits.MAX_EARLY_ENDS_PER_MEMBER):
            await node.group.change_key()


async def longest_stall(stalls: list[float]) -> None:
    while True:
        before = time.process_time()
        await asyncio.sleep(0.01)
        stalls[0] = max(stalls[0], time.process_time() - before)


async def endure(folder: Path, case: str) -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP_BYTES, MEMORY_CAP_BYTES))
    home, stalls = lightbin.Home.create(folder / "ann", transport="tls"), [0.0]
    home.found()

    async def child(role: str) -> str:
        command = (sys.executable, __file__, role, str(folder), case)
        process = await asyncio.create_subprocess_exec(*command, stdout=subprocess.PIPE)
        output, _ = await process.communicate()
        assert process.returncode == 0
        return output.decode().strip()

    async with lightbin.Node(home, scores=False) as node:
        for name in ("mallory", "newcomer"):
            await lightbin.Home.create(folder / name, address=None).accept(
                await node.group.invite()
            )
        watching, began = asyncio.create_task(longest_stall(stalls)), time.process_time()
        await child("--attack")
        await node.post("chat", b"still sealing")
        spent_s = time.process_time() - began
        watching.cancel()
        newcomer = await child("--open=newcomer")
    peak_mib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    board_mib = home.board_file.stat().st_size // 2**20
    print(
        f"{case}: {board_mib} MiB stored; {spent_s:.1f} s, {peak_mib} MiB, "
        f"stalls of {stalls[0]:.2f} s; restart {await child('--open=ann')}; newcomer {newcomer}"
    )


async def open_and_catch_up(home: Path) -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP_BYTES, MEMORY_CAP_BYTES))
    began = time.process_time()
    async with lightbin.Node(home, scores=False) as node:
        while not node.group.members()[1:] or not await node.posts("chat", most=1):
            await node.sync()
    peak_mib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    print(f"{time.process_time() - began:.1f} s, {peak_mib} MiB")


match sys.argv[1:]:
    case ["--attack", folder, case]:
        asyncio.run(attack(Path(folder), case))
    case ["--open=ann" | "--open=newcomer" as role, folder, _]:
        asyncio.run(open_and_catch_up(Path(folder, role.removeprefix("--open="))))
    case [case]:
        with TemporaryDirectory() as scratch:
            asyncio.run(endure(Path(scratch), case))
    case cases:
        for case in cases or CASES:
            subprocess.run([sys.executable, __file__, case], check=True)
