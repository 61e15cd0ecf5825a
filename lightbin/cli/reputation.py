"""`lightbin reputation`, `audit` and `recommend`: columns on a terminal, and CSV elsewhere."""

import sys
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import lightbin
from lightbin.cli.layouts import EdgeLayout, OpinionsLayout, TableLayout
from lightbin.cli.output import ROWS_ON_A_TERMINAL, echo, echo_rows_left_out, echo_table, warn
from lightbin.cli.parameters import File, Name, Top, WholeNumber, option, option_group, several
from lightbin.cli.tables.names import spelling_in
from lightbin.protocol.names import canonical

if TYPE_CHECKING:
    from lightbin.protocol.reputation.audit import Audit
    from lightbin.trust import Ranking, TrustNetwork

_USUAL_PATHS = 5
_AUDIT_HEADER = (
    *("mechanism", "guarantee", "score", "best_score", "score_gain", "score_move"),
    *("rank", "best_rank", "rank_gain", "rank_move"),
)
_MECHANISMS = (
    "pagerank, global-pagerank, eigentrust, hitting-time, global-hitting-time, max-flow, "
    "shortest-path, distrust, hybrid, or such as 'hybrid(pagerank, max-flow, alpha=0.3)'"
)

_Edges = Annotated[Path, option("a table of edges, or a graph file")]
_Mechanism = Annotated[Name, option(_MECHANISMS)]


@option_group
class GraphOptions:
    viewer: Annotated[str, option("whose view to take", "ID", name="--from")]
    restart: Annotated[float, option("a walk's chance to start again", "P")] = 0.15
    alpha: Annotated[float, option("the share of a hybrid's first part", "A")] = 0.5
    pretrusted: Annotated[Sequence[str], several("peers that every viewer trusts", "ID")] = ()
    walks: Annotated[WholeNumber | None, option("sample N; 0 is exact (default: by size)")] = None
    seed: Annotated[WholeNumber, option("for those walks")] = 0
    layout: EdgeLayout = EdgeLayout()


def reputation(
    edges: _Edges,
    /,
    *,
    mechanism: _Mechanism = "hybrid",
    explain: Annotated[str | None, option("show the 5 best paths to this peer", "ID")] = None,
    top: Top = None,
    graph: GraphOptions,
) -> None:
    network, peers = _read_network(edges, graph, [mechanism])
    viewer = spelling_in(peers, graph.viewer)
    if explain is None:
        _echo_ranking("peer", network.scores(viewer, mechanism), top)
        return
    paths = network.explain(viewer, spelling_in(peers, explain), mechanism, top or _USUAL_PATHS)
    rows = [(" > ".join(path.peers), path.amount, path.mechanism) for path in paths]
    echo_table(("path", "amount", "mechanism"), rows)
    if not paths:
        warn(f"no path bears on {explain}'s score")


def recommend(
    edges: _Edges,
    votes: Annotated[File, option("a table of opinions")],
    /,
    *,
    mechanism: Annotated[Name | None, option("score for and against as peers, by this one")] = None,
    top: Top = None,
    graph: GraphOptions,
    layout: OpinionsLayout = OpinionsLayout(),
) -> None:
    from lightbin.cli.tables.opinions import read_table
    from lightbin.protocol.scale import TOP_GRADE

    network, peers = _read_network(edges, graph, [] if mechanism is None else [mechanism])
    separator, comments = graph.layout.separator, graph.layout.comments
    table = read_table(votes, TableLayout(separator=separator, comments=comments, **vars(layout)))
    spellings = {canonical(peer): peer for peer in peers}
    voters = [spellings.get(canonical(player), player) for player in table.players]
    viewer = spelling_in(voters, spelling_in(peers, graph.viewer))
    opinions = (
        (voters[player], table.objects[item], table.cells[player, item] / TOP_GRADE)
        for player, item in zip(*table.cells.nonzero(), strict=True)
    )
    advice = network.recommend(viewer, opinions, mechanism)
    _echo_ranking("object", advice, top)
    if not any(advice.values()):
        hint = "" if graph.pretrusted or mechanism else "; name peers to ask with --pretrusted"
        warn(f"no vote that {viewer} can reach favours either side of a new object{hint}")


def audit(
    edges: _Edges,
    /,
    *,
    attacker: Annotated[str, option("the peer who manipulates", "ID")],
    mechanism: Annotated[Sequence[Name], option("repeatable (default: each in turn)")] = (),
    sybils: Annotated[WholeNumber, option("the most that it adds")] = 20,
    graph: GraphOptions,
) -> None:
    from lightbin.protocol.reputation.mechanisms import NAMES

    network, peers = _read_network(edges, graph, names := mechanism or NAMES)
    viewer, attacker = spelling_in(peers, graph.viewer), spelling_in(peers, attacker)
    rows = []
    for name in names:
        found = network.audit(viewer, attacker, name, sybils)
        guarantee = str(network.mechanism(name).guarantee)
        if sys.stdout.isatty():
            _echo_audit(name, guarantee, found)
        honest, for_score, for_rank = found.honest, found.best_for_score, found.best_for_rank
        score = honest.score, for_score.score, for_score.score - honest.score, for_score.move
        rank = honest.rank, for_rank.rank, honest.rank - for_rank.rank, for_rank.move
        rows.append((name, guarantee, *score, *rank))
    if not sys.stdout.isatty():
        echo_table(_AUDIT_HEADER, rows)


def _read_network(
    path: Path, graph: GraphOptions, mechanisms: Iterable[str]
) -> tuple[TrustNetwork[str], list[str]]:
    """With its peers."""
    from lightbin.cli.tables.edges import read_edges
    from lightbin.protocol.reputation.mechanisms import Settings, mechanism_named

    settings = Settings(graph.restart, graph.alpha, graph.walks, graph.seed)
    # Before the file, which may take a while.
    for name in mechanisms:
        mechanism_named(name, settings)
    edges = read_edges(path, graph.layout, graph.viewer)
    pretrusted = [spelling_in(edges.peers, peer) for peer in graph.pretrusted]
    return lightbin.TrustNetwork(edges, pretrusted=pretrusted, **vars(settings)), edges.peers


def _echo_audit(name: str, guarantee: str, found: Audit) -> None:
    honest, for_score, for_rank = found.honest, found.best_for_score, found.best_for_rank
    echo(f"{name} (guarantee: {guarantee}; {found.moves_tried} moves tried)")
    better_score = f"to {for_score.score:.4g}: {for_score.move}"
    better_rank = f"to {for_rank.rank}: {for_rank.move}"
    echo(f"  score {honest.score:<10.4g} {'no gain' if for_score == honest else better_score}")
    echo(f"  rank  {honest.rank:<10} {'no gain' if for_rank == honest else better_rank}")


def _echo_ranking(kind: str, scores: Ranking[str], top: int | None) -> None:
    is_cut_short = not top and sys.stdout.isatty() and len(scores) > ROWS_ON_A_TERMINAL
    echo_table((kind, "score"), islice(scores.items(), ROWS_ON_A_TERMINAL if is_cut_short else top))
    if is_cut_short:
        echo_rows_left_out(len(scores) - ROWS_ON_A_TERMINAL)
    if scores.error:
        warn(f"sampled by walks: each chance is within {scores.error:.2g}, 95% of the time")
