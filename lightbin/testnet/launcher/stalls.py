"""Why a run stalled, in a sentence."""

from collections.abc import Mapping
from typing import NamedTuple

from lightbin.node.driver.status import Status
from lightbin.testnet.results.run import Run, State
from lightbin.wording import listing


class Stall(NamedTuple):
    explanation: str
    was_impossible: bool = False
    """Whether there are too many Byzantine sealers, and no fault to blame."""


def explain_stall(
    run: Run, patience_s: float, statuses: Mapping[int, Status | None], *, is_partitioned: bool
) -> Stall:
    """`statuses` has each honest peer that has yet to finish, with its answer if it gave one."""
    scenario, group = run.scenario, run.scenario.group
    faults = ["the network is partitioned"] * is_partitioned
    if run.sealed == len(scenario.phases):
        return Stall("; ".join([f"{listing(scenario.names(statuses))} did not finish", *faults]))

    down = [sealer for sealer in group.sealers if run.peers[sealer].state is not State.RUNNING]
    voteless = [player for player, status in statuses.items() if status and status.lacks_its_vote]
    if down or voteless:
        faults.append(f"sealing takes {group.quorum} of {len(group.sealers)} sealers")
    if down:
        faults.append(f"faults have stopped {listing(scenario.names(down))}")
    if voteless:
        faults.append(f"a lost store bars {listing(scenario.names(voteless))} from voting")

    clues = [f"the run stalled: round {run.sealed} was not sealed in {patience_s:.0f} s", *faults]
    byzantine = scenario.names(sealer for sealer in group.sealers if sealer in scenario.roles)
    if is_overrun := len(byzantine) > group.tolerance:
        clues.append(
            f"of {len(group.sealers)} sealers, at most {group.tolerance} may be Byzantine, "
            f"and here they are {listing(byzantine)}"
        )
    furthest = max(filter(None, statuses.values()), key=lambda status: status.round, default=None)
    if awaited := furthest and (furthest.unheard_sealers or furthest.waiting_for):
        clues.append(f"waiting for {listing(awaited)}")
    return Stall("; ".join(clues), is_overrun and not faults)
