"""CPU per post delivered to a peer: lightbin's board beside GossipSub and a bare flood.

Every peer is a process. Each round, it publishes one 200-byte post and waits for everybody's.
lightbin also orders, seals and stores the round before the next.

    python benchmarks/board_cost.py --peers 64 --systems gossipsub libp2p
    python benchmarks/board_cost.py --peers 256 --sealers 64 --systems flood flood-tls tls
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

from board_cost_peer import Job

from lightbin import Home, Timing, new_group
from lightbin.crypto.keys import Identity, is_signed_by
from lightbin.node.home.config import LOOPBACK
from lightbin.testnet.launcher.fork_server import fork_peers

PATIENCE_S = 600
LABELS = {
    "gossipsub": "GossipSub, stock mesh",
    "gossipsub-sparse": "GossipSub, lightbin's links",
    "flood": "bare flood, plain TCP",
    "flood-tls": "bare flood, TLS",
    "libp2p": "lightbin on libp2p",
    "tls": "lightbin on tls",
}


def measure(system, peers, sealers, rounds):
    """Milliseconds of CPU per delivered post, and seconds per round."""
    with tempfile.TemporaryDirectory() as folder:
        homes = {
            f"p{i}": Home.create(Path(folder, f"p{i}"), address=None, listen=LOOPBACK)
            for i in range(peers)
        }
        keys = {name: home.public_key for name, home in homes.items()}
        # Long, so that no peer takes the crowded machine for a fault in the network.
        timing = Timing(250 + 60 * peers, 3_600_000, 3_600_000)
        genesis = new_group(keys, ["unused"], sealers=list(keys)[:sealers], timing=timing)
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


def signature_check_ms(count=5000):
    identity, message = Identity.generate(), bytes(200)
    signature, started = identity.sign(message), time.process_time()
    for _ in range(count):
        is_signed_by(identity.public_key, message, signature)
    return 1000 * (time.process_time() - started) / count


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--peers", type=int, default=32)
    parser.add_argument("--sealers", type=int, help="default: all")
    parser.add_argument("--rounds", type=int, default=8)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--systems", nargs="+", choices=LABELS, default=list(LABELS))
    options = parser.parse_args()

    results = {system: [] for system in options.systems}
    for _ in range(options.repeats):
        for system, samples in results.items():
            samples.append(measure(system, options.peers, options.sealers, options.rounds))

    print(f"{options.peers} peers, {options.rounds} rounds, median of {options.repeats} runs")
    check_ms = signature_check_ms()
    print(f"{'one signature check':<28}{check_ms:6.3f} ms")
    costs = {system: statistics.median(ms for ms, _ in runs) for system, runs in results.items()}
    for system, runs in results.items():
        spread = f"{min(runs)[0]:.3f} to {max(runs)[0]:.3f}"
        round_s = statistics.median(seconds for _, seconds in runs)
        line = f"{LABELS[system]:<28}{costs[system]:6.3f} ms a post ({spread})"
        line += f", {round_s:.2f} s a round"
        line += f", {costs[system] / check_ms:.1f} checks"
        if ours := next((name for name in ("libp2p", "tls") if name in costs), None):
            line += f", {costs[system] / costs[ours]:.1f} times {LABELS[ours]}"
        print(line)


if __name__ == "__main__":
    main()
