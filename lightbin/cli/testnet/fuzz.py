"""`lightbin fuzz`."""

import secrets
import time
from collections import Counter
from typing import Annotated

from lightbin.cli.output import echo, echo_fields
from lightbin.cli.parameters import Count, Jobs, WholeNumber, option
from lightbin.errors import LightbinError

_PROGRESS_INTERVAL_S = 5


def fuzz(
    *,
    runs: Annotated[Count, option("how many schedules")] = 200,
    seed: Annotated[WholeNumber | None, option("the first seed (default: a new one)")] = None,
    jobs: Jobs = None,
    trace: Annotated[bool, option("print what each host does")] = False,
) -> None:
    from lightbin.testnet.netsim.fuzz import tries_checkpoints, try_seed, try_seeds

    first = secrets.randbelow(10**9) if seed is None else seed
    seeds = range(first, first + runs)
    echo(f"Trying seeds {seeds[0]} to {seeds[-1]}")
    trials = (try_seed(each, echo) for each in seeds) if trace else try_seeds(seeds, jobs)

    started = reported = time.monotonic()
    sizes: set[int] = set()
    totals: Counter[str] = Counter()
    for done, trial in enumerate(trials, start=1):
        plan = trial.plan
        if trial.failure:
            echo(str(plan))
            replay = f"lightbin fuzz --runs 1 --seed {plan.seed} --trace"
            raise LightbinError(
                f"seed {plan.seed} broke a promise. {trial.failure}. Replay: {replay}"
            )
        sizes.add(plan.members)
        totals.update(
            rounds=trial.rounds,
            byzantine=bool(plan.byzantine),
            changes=bool(plan.changes),
            losses=bool(plan.losses),
            checkpoints=tries_checkpoints(plan.seed),
            outages=bool(plan.outage),
            partitions=bool(plan.partitions),
            crashes=bool(plan.crashes or plan.crash_chance_per_write),
        )
        if time.monotonic() - reported > _PROGRESS_INTERVAL_S:
            reported = time.monotonic()
            echo(f"{done:,} of {len(seeds):,} schedules hold")
    faults = (
        f"Byzantine peers in {totals['byzantine']:,}, partitions in {totals['partitions']:,}, "
        f"crashes in {totals['crashes']:,}, changes of members in {totals['changes']:,}, "
        f"lost or rolled-back stores in {totals['losses']:,}, outages in {totals['outages']:,}, "
        f"false and stale checkpoints in {totals['checkpoints']:,}"
    )
    echo_fields(
        ("Schedules", f"{len(seeds):,}, at {min(sizes)} to {max(sizes)} peers"),
        ("Faults", faults),
        ("Rounds", f"{totals['rounds']:,} sealed"),
        ("Verdict", f"no promise broken ({time.monotonic() - started:.0f} s)"),
    )
