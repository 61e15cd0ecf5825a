"""What the sealed rounds show of each member, and of the election."""

from collections import Counter
from dataclasses import dataclass, field

from lightbin.protocol.election.commitments import honoured
from lightbin.protocol.election.election import bin_of, is_bin_stage
from lightbin.protocol.election.randomness import Randomness
from lightbin.protocol.moves import Join, Move, Present, Report, Reveal, Trust, Vectors
from lightbin.protocol.scoring.phases import Phase
from lightbin.testnet.recording import SealedPost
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
    """Those that awaited its post, and closed without it."""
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
    records = [Attendance() for _ in run.peers]
    for number, closed in enumerate(run.public.rounds):
        for player in closed.missed:
            records[player].late_rounds.append(number)
        for player in closed.exposed:
            if records[player].exposed_in is None:
                records[player].exposed_in = number
    latest_links: dict[tuple[int, Phase], bytes] = {}
    for post in run.public.posts:
        record, is_suspect = records[post.player], post.player in run.scenario.roles
        if is_suspect:
            record.posts.append(post)
        if is_suspect and (flaw := _flaw(run, post, latest_links)):
            record.void[flaw] += 1
        else:
            record.accepted += 1
    return records


def _flaw(run: Run, post: SealedPost, latest_links: dict[tuple[int, Phase], bytes]) -> str | None:
    move, phase, author = post.move, post.phase, post.player
    if move is None:
        return "a body that is no move"
    if not isinstance(move, (Present, *_MOVES_OF_PHASE.get(phase, ()))):
        return f"a {type(move).__name__.lower()} in a round of another kind"
    match move:
        case Join():
            latest_links[author, Phase.ELECTION] = move.ballot_anchor
            latest_links[author, Phase.SEED] = move.seed_anchor
        case Reveal() if not post.is_punctual:
            return "a link revealed too late"
        case Reveal():
            if not honoured({author: latest_links.get((author, phase), b"")}, {author: move.link}):
                return "a link that is not the one committed to"
            latest_links[author, phase] = move.link
        case Report(objects, grades):
            if len(objects) != len(grades) or max(objects, default=0) >= len(
                run.scenario.table.objects
            ):
                return "a report that is out of range or lopsided"
    return None


def races(run: Run) -> list[list[Stage]]:
    """Of the first election."""
    randomness, stages = Randomness(run.scenario.group), run.scenario.phases.count(Phase.ELECTION)
    election = randomness.election
    stages_of_race: list[list[Stage]] = [[] for _ in election.races]
    early = [post for post in run.public.posts if post.round <= stages and post.is_punctual]
    for number in range(min(len(run.public.rounds), 1 + stages)):
        before = [[side.member for side in sides] for sides in election.races]
        moves = {p.player: move for p in early if p.round == number and (move := p.move)}
        if not number:
            randomness.open(moves)
            continue
        randomness.reveal(moves)
        links = {author: move.link for author, move in moves.items() if isinstance(move, Reveal)}
        for race, (members, after) in enumerate(zip(before, election.races, strict=True)):
            bins = [[member for member in members if member in links]]
            if is_bin_stage(len(members), number - 1, stages):
                bins = [[m for m in bins[0] if bin_of(race, links[m]) == side] for side in (0, 1)]
            withheld = [member for member in members if member not in links]
            stages_of_race[race].append(Stage(bins, withheld, [side.member for side in after]))
    return stages_of_race
