"""What the sealed rounds show of each member, and of the election."""

from collections import Counter
from dataclasses import dataclass, field

from lightbin.protocol.board.ledger import SealedRound
from lightbin.protocol.board.posts import Entry
from lightbin.protocol.election.commitments import honoured
from lightbin.protocol.election.election import bin_of, is_bin_stage
from lightbin.protocol.epoch import PublicState
from lightbin.protocol.moves import Join, Move, Present, Report, Reveal, Trust, Vectors, read_move
from lightbin.protocol.scoring.arrays import read_report
from lightbin.protocol.scoring.strategy import Phase
from lightbin.testnet.adversaries.base import SealedPost
from lightbin.testnet.results.run import Run

_MOVES_OF_PHASE: dict[Phase, tuple[type[Move], ...]] = {
    Phase.JOIN: (Join,),
    Phase.ELECTION: (Reveal,),
    Phase.SEED: (Reveal,),
    Phase.SAMPLE: (Report, Vectors),
    Phase.WORK: (Report, Vectors),
    Phase.TRUST: (Trust,),
}


@dataclass
class Attendance:
    late_rounds: list[int] = field(default_factory=list)
    """Those that closed without its post."""
    accepted: int = 0
    void: Counter[str] = field(default_factory=Counter)
    """An adversary's posts that were sealed but count for nothing, by reason."""
    posts: list[SealedPost] = field(default_factory=list)
    """An adversary's, in order."""
    exposed_in: int | None = None


@dataclass(frozen=True)
class Stage:
    """Of one race."""

    bins: list[list[int]]
    """Two, or in a knockout just one."""
    withheld: list[int]
    winners: list[int]


def attendance(run: Run) -> list[Attendance]:
    scenario, everyone = run.scenario, set(range(run.scenario.peers))
    records = [Attendance() for _ in everyone]
    latest_links: dict[tuple[int, Phase], bytes] = {}
    for sealed in run.rounds:
        punctual = {entry.author for entry in sealed.entries if entry.round == sealed.number}
        for player in everyone - punctual:
            records[player].late_rounds.append(sealed.number)
        for player in sealed.excluded:
            if records[player].exposed_in is None:
                records[player].exposed_in = sealed.number
        for entry in sealed.entries:
            is_suspect = entry.author in scenario.roles
            if is_suspect:
                post = SealedPost(
                    scenario.phases[entry.round], entry.round == sealed.number, entry.body
                )
                records[entry.author].posts.append(post)
            if is_suspect and (flaw := _flaw(run, entry, sealed, latest_links)):
                records[entry.author].void[flaw] += 1
            else:
                records[entry.author].accepted += 1
    return records


def _flaw(
    run: Run, entry: Entry, sealed: SealedRound, latest_links: dict[tuple[int, Phase], bytes]
) -> str | None:
    move, phase, author = read_move(entry.body), run.scenario.phases[entry.round], entry.author
    if move is None:
        return "a body that is no move"
    if not isinstance(move, (Present, *_MOVES_OF_PHASE[phase])):
        return f"a {type(move).__name__.lower()} in a round of another kind"
    match move:
        case Join():
            latest_links[author, Phase.ELECTION] = move.ballot_anchor
            latest_links[author, Phase.SEED] = move.seed_anchor
        case Reveal() if entry.round < sealed.number:
            return "a link revealed too late"
        case Reveal():
            if not honoured({author: latest_links.get((author, phase), b"")}, {author: move.link}):
                return "a link that is not the one committed to"
            latest_links[author, phase] = move.link
        case Report() if move.objects:
            if not len(read_report(move, len(run.scenario.table.objects))[0]):
                return "a report that is out of order, out of range or lopsided"
    return None


def races(run: Run) -> list[list[Stage]]:
    public = PublicState(run.scenario.group)
    election, stages = public.election, public.phases.count(Phase.ELECTION)
    stages_of_race: list[list[Stage]] = [[] for _ in election.races]
    for sealed in run.rounds[: 1 + stages]:
        before = [[side.member for side in sides] for sides in election.races]
        public.absorb(sealed)
        if not sealed.number:
            continue
        moves = {e.author: read_move(e.body) for e in sealed.entries if e.round == sealed.number}
        links = {author: move.link for author, move in moves.items() if isinstance(move, Reveal)}
        for race, (members, after) in enumerate(zip(before, election.races, strict=True)):
            bins = [[member for member in members if member in links]]
            if is_bin_stage(len(members), sealed.number - 1, stages):
                bins = [[m for m in bins[0] if bin_of(race, links[m]) == side] for side in (0, 1)]
            withheld = [member for member in members if member not in links]
            stages_of_race[race].append(Stage(bins, withheld, [side.member for side in after]))
    return stages_of_race
