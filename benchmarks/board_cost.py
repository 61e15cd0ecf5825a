"""CPU per post delivered to a peer: lightbin's board beside py-libp2p's GossipSub.

Every peer is a process. Each round, it publishes one 200-byte post and waits for everybody's.
lightbin also orders, seals and stores the round before the next.

    python benchmarks/board_cost.py --peers 32
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

from board_cost_peer import Job

from lightbin import Home, Timing, new_group
from lightbin.testnet.nursery import fork_peers

PATIENCE_S = 600
LABELS = {
    "gossipsub": "GossipSub, stock mesh",
    "gossipsub-sparse": "GossipSub, lightbin's links",
    "libp2p": "lightbin on libp2p",
    "tls": "lightbin on tls",
}


def measure(system, peers, rounds):
    """Milliseconds of CPU per delivered post, and seconds per round."""
    with tempfile.TemporaryDirectory() as folder:
        homes = {f"p{i}": Home.create(Path(folder, f"p{i}")) for i in range(peers)}
        keys = {name: home.public_key for name, home in homes.items()}
        genesis = new_group(keys, ["unused"], timing=Timing(gossip_delay_ms=250 + 15 * peers))
        for home in homes.values():
            home.join(genesis, transport="tls" if system == "tls" else "libp2p")

        with fork_peers(peers, ["board_cost_peer"]) as connections:

            def exchange(orders):
                for connection, order in zip(connections, orders, strict=True):
                    connection.send(order)
                if not all(connection.poll(PATIENCE_S) for connection in connections):
                    raise SystemExit(f"{system}: a peer did not answer in {PATIENCE_S} s")
                return [connection.recv() for connection in connections]

            addresses = exchange(Job(system, home.path, rounds) for home in homes.values())
            exchange([dict(zip(homes, addresses, strict=True))] * peers)
            exchange(["warm up"] * peers)
            started = time.monotonic()
            exchange(["measure"] * peers)
            elapsed_s = time.monotonic() - started
            # Asked only now, so that relaying for slower peers is counted too.
            cpu_s = sum(exchange(["report"] * peers))
    return 1000 * cpu_s / (rounds * peers * (peers - 1)), elapsed_s / rounds


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--peers", type=int, default=32)
    parser.add_argument("--rounds", type=int, default=8)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--systems", nargs="+", choices=LABELS, default=list(LABELS))
    options = parser.parse_args()

    results = {system: [] for system in options.systems}
    for _ in range(options.repeats):
        for system, samples in results.items():
            samples.append(measure(system, options.peers, options.rounds))

    print(f"{options.peers} peers, {options.rounds} rounds, median of {options.repeats} runs")
    costs = {system: statistics.median(ms for ms, _ in runs) for system, runs in results.items()}
    for system, runs in results.items():
        spread = f"{min(runs)[0]:.2f} to {max(runs)[0]:.2f}"
        round_s = statistics.median(seconds for _, seconds in runs)
        line = f"{LABELS[system]:<28}{costs[system]:6.2f} ms a post ({spread})"
        line += f", {round_s:.2f} s a round"
        if "libp2p" in costs:
            line += f", {costs[system] / costs['libp2p']:.1f} times lightbin on libp2p"
        print(line)


if __name__ == "__main__":
    main()
