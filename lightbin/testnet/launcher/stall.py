"""Why a run has stopped moving."""

from collections.abc import Mapping

from lightbin.testnet.results.run import PeerState, Run
from lightbin.values import Status
from lightbin.wording import listing


def explain_stall(
    run: Run,
    behind: list[int],
    statuses: Mapping[int, Status],
    waited_s: float,
    *,
    is_partitioned: bool,
) -> str:
    """`behind` are the honest peers that have not finished. It sets `run.was_impossible`."""
    scenario, group = run.scenario, run.scenario.group
    causes = ["the network is partitioned"] * is_partitioned
    if run.sealed == len(scenario.phases) and not run.stream:
        return "; ".join([f"{listing(scenario.names(behind))} did not finish", *causes])

    down = [sealer for sealer in group.sealers if run.peers[sealer].state is not PeerState.RUNNING]
    voteless = [player for player, status in statuses.items() if status.lacks_its_vote]
    if down or voteless:
        causes.append(f"sealing takes {group.quorum} of {len(group.sealers)} sealers")
    if down:
        causes.append(f"faults have stopped {listing(scenario.names(down))}")
    if voteless:
        causes.append(f"a lost store bars {listing(scenario.names(voteless))} from voting")

    byzantine = scenario.names(sealer for sealer in group.sealers if sealer in scenario.roles)
    if len(byzantine) > group.tolerance:
        run.was_impossible = not causes
        causes.append(
            f"of {len(group.sealers)} sealers, at most {group.tolerance} may be Byzantine, "
            f"and here they are {listing(byzantine)}"
        )
    furthest = max(statuses.values(), key=lambda status: status.round, default=None)
    if awaited := furthest and (furthest.unheard_sealers or furthest.waiting_for):
        causes.append(f"waiting for {listing(awaited)}")
    stall = f"the run stalled: round {run.sealed} was not sealed in {waited_s:.0f} s"
    return "; ".join([stall, *causes])
