"""Why a run stalled, in a sentence."""

from collections.abc import Sequence

from lightbin.node.status import Status
from lightbin.testnet.run import Run, State
from lightbin.testnet.scenario import Scenario
from lightbin.testnet.wording import listing


def is_overrun(scenario: Scenario) -> bool:
    return len(_byzantine_sealers(scenario)) > scenario.group.tolerance


def explain_stall(
    run: Run, patience_s: float, statuses: Sequence[Status], is_partitioned: bool
) -> str:
    scenario, group = run.scenario, run.scenario.group
    message = f"the run stalled: round {run.sealed} was not sealed in {patience_s:.0f} s"
    if is_overrun(scenario):
        return (
            f"{message}. Of {len(group.sealers)} sealers, at most {group.tolerance} may be "
            f"Byzantine, and here they are {listing(_byzantine_sealers(scenario))}"
        )
    clues = [message]
    if down := [sealer for sealer in group.sealers if run.peers[sealer].state is not State.RUNNING]:
        clues.append(
            f"sealing takes {group.quorum} of {len(group.sealers)} sealers, "
            f"and faults have stopped {listing(scenario.names(down))}"
        )
    if is_partitioned:
        clues.append("the network is partitioned")
    if status := max(statuses, key=lambda status: status.round, default=None):
        clues.append(f"waiting for {listing(status.unheard_sealers or status.waiting_for)}")
    return "; ".join(clues)


def _byzantine_sealers(scenario: Scenario) -> list[str]:
    return scenario.names(sealer for sealer in scenario.group.sealers if sealer in scenario.roles)
