"""Six reviewers judge 60 papers, reading 24 each. No two of them are ever online together.

One idle server carries the group. Each day a reviewer opens a laptop that nobody can dial, reads
what is waiting, hands the verdicts in, and closes it again.
"""

import asyncio
import random
import tempfile
from pathlib import Path

import lightbin

REVIEWERS = ["ann", "bob", "cho", "dev", "eli", "fay"]
MERIT = {f"paper-{number}": random.Random(number).random() for number in range(60)}
BUDGET = 24
# Rounds with reading wait up to three days for whoever is offline, and there are few of them.
TIMING = lightbin.Timing(
    gossip_delay_ms=100, short_round_ms=1500, work_round_ms=3 * 86_400_000, deals=2, patient=True
)


async def visit(home: lightbin.Home) -> lightbin.Scores:
    read = []

    async def review(paper: str) -> bool:
        """Stands in for a person. It could as well take hours."""
        read.append(paper)
        return MERIT[paper] > 0.6

    async with lightbin.Node(home) as node:
        scores = await node.score(review, BUDGET, wait=False, repeat_interrupted=True)
        right = sum(score.value == (MERIT[paper] > 0.6) for paper, score in scores.items())
        state = f"waiting for {len(scores.waiting_for)} others" if scores.unscored else "finished"
        print(
            f"  {node.name} read {len(read)}, and is right about {right} of {len(scores)}; {state}"
        )
    return scores


async def main(folder: Path) -> None:
    server_home = lightbin.Home.create(folder / "server", transport="tls")
    server_home.found(list(MERIT), timing=TIMING)
    async with lightbin.Node(server_home, scores=False) as server:
        invite = await server.group.invite(uses=len(REVIEWERS))
        busy = [lightbin.Home.create(folder / name, address=None) for name in REVIEWERS]
        for home in busy:
            await home.accept(invite)

        day = 0
        while busy:
            print(f"day {(day := day + 1)}")
            busy = [home for home in busy if (await visit(home)).unscored]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        asyncio.run(main(Path(temporary)))
