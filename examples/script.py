"""Three build machines find which of 60 packages are broken, each building 30. No event loop."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import lightbin

MACHINES = ["ann", "bob", "cho"]
PACKAGES = [f"package-{number}" for number in range(60)]


def builds(package: str) -> bool:
    """Stands in for a build, which may block for as long as it likes."""
    return "7" not in package


def work(node: lightbin.BlockingNode) -> str:
    scores = node.score(builds, budget=30)
    broken = [package for package, score in scores.items() if not score.value]
    right = sum(score.value == builds(package) for package, score in scores.items())
    return f"{node.name} finds {len(broken)} broken, and is right about {right} of {len(scores)}"


def main(folder: Path) -> None:
    first, *others = (lightbin.Home.create(folder / name, transport="tls") for name in MACHINES)
    first.found(timing=lightbin.Timing(gossip_delay_ms=250, deals=3))
    with lightbin.BlockingNode(first) as founder, ExitStack() as stack:
        nodes = [founder]
        for home in others:
            home.accept_blocking(founder.group.invite())
            nodes.append(stack.enter_context(lightbin.BlockingNode(home)))
            nodes[-1].sync()
        founder.add_objects(PACKAGES)
        # In real use each machine runs its own copy of the script. Here each has a thread.
        with ThreadPoolExecutor(len(nodes)) as machines:
            print(*machines.map(work, nodes), sep="\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
