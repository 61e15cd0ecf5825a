"""`lightbin fuzz`."""

import secrets
import time
from argparse import Namespace
from collections import Counter

from lightbin.cli.terminal import EXIT_CHECK_FAILED, EXIT_OK, complain, say, say_rows
from lightbin.testnet.netsim.fuzz import try_seed, try_seeds

_PROGRESS_INTERVAL_S = 5


def fuzz(options: Namespace) -> int:
    first = secrets.randbelow(10**9) if options.seed is None else options.seed
    seeds = range(first, first + options.runs)
    say(f"Trying seeds {seeds[0]} to {seeds[-1]}")
    if options.trace:
        trials = (try_seed(seed, say) for seed in seeds)
    else:
        trials = (trial for trial in try_seeds(seeds, options.jobs))

    started = reported = time.monotonic()
    sizes: set[int] = set()
    totals: Counter[str] = Counter()
    for done, trial in enumerate(trials, start=1):
        plan = trial.plan
        if trial.failure:
            say(str(plan))
            replay = f"lightbin fuzz --runs 1 --seed {plan.seed} --trace"
            complain(f"seed {plan.seed} broke a promise. {trial.failure}. Replay: {replay}")
            return EXIT_CHECK_FAILED
        sizes.add(plan.members)
        totals.update(
            rounds=trial.rounds,
            byzantine=bool(plan.byzantine),
            changes=bool(plan.changes),
            losses=bool(plan.losses),
            outages=bool(plan.outage),
            partitions=bool(plan.partitions),
            crashes=bool(plan.crashes or plan.crash_chance_per_write),
        )
        if time.monotonic() - reported > _PROGRESS_INTERVAL_S:
            reported = time.monotonic()
            say(f"{done:,} of {len(seeds):,} schedules hold")
    faults = (
        f"Byzantine peers in {totals['byzantine']:,}, partitions in {totals['partitions']:,}, "
        f"crashes in {totals['crashes']:,}, changes of members in {totals['changes']:,}, "
        f"lost or rolled-back stores in {totals['losses']:,}, outages in {totals['outages']:,}"
    )
    say_rows(
        [
            ("Schedules", f"{len(seeds):,}, at {min(sizes)} to {max(sizes)} peers"),
            ("Faults", faults),
            ("Rounds", f"{totals['rounds']:,} sealed"),
            ("Verdict", f"no promise broken ({time.monotonic() - started:.0f} s)"),
        ]
    )
    return EXIT_OK
