"""`lightbin reputation`, `audit` and `recommend`: columns on a terminal, and CSV elsewhere."""

import sys
from argparse import Namespace
from collections.abc import Iterable
from itertools import islice

from lightbin.cli.columns import ROWS_ON_A_TERMINAL, print_csv, say_how_many_more, show
from lightbin.cli.options.tables import edge_layout, table_layout
from lightbin.cli.tables import read_table
from lightbin.cli.tables.edges import read_edges
from lightbin.cli.tables.names import spelling_in
from lightbin.cli.terminal import EXIT_OK, complain, say
from lightbin.protocol.names import canonical
from lightbin.protocol.reputation.audit import Audit
from lightbin.protocol.reputation.mechanisms import NAMES, Settings, mechanism_named
from lightbin.protocol.scale import TOP_GRADE
from lightbin.trust import Ranking, TrustNetwork

_USUAL_PATHS = 5
_AUDIT_HEADER = (
    *("mechanism", "guarantee", "score", "best_score", "score_gain", "score_move"),
    *("rank", "best_rank", "rank_gain", "rank_move"),
)


def reputation(options: Namespace) -> int:
    network, _ = _network(options, [options.mechanism])
    if options.explain is not None:
        count = options.top or _USUAL_PATHS
        paths = network.explain(options.viewer, options.explain, options.mechanism, count)
        rows = [(" > ".join(path.peers), path.amount, path.mechanism) for path in paths]
        show(("path", "amount", "mechanism"), rows)
        if not paths:
            complain(f"no path bears on {options.explain}'s score")
        return EXIT_OK
    scores = network.scores(options.viewer, options.mechanism)
    _show_ranking("peer", scores, options.top)
    return EXIT_OK


def recommend(options: Namespace) -> int:
    network, peers = _network(options, [options.mechanism])
    table = read_table(options.votes, table_layout(options))
    spellings = {canonical(peer): peer for peer in peers}
    voters = [spellings.get(canonical(player), player) for player in table.players]
    options.viewer = spelling_in(voters, options.viewer)
    votes = (
        (voters[player], table.objects[item], table.cells[player, item] / TOP_GRADE)
        for player, item in zip(*table.cells.nonzero(), strict=True)
    )
    advice = network.recommend(options.viewer, votes, options.mechanism)
    _show_ranking("object", advice, options.top)
    if not any(advice.values()):
        complain(f"no vote that {options.viewer} can reach favours either side of a new object")
    return EXIT_OK


def audit(options: Namespace) -> int:
    names = options.mechanism or NAMES
    network, _ = _network(options, names)
    rows = []
    for name in names:
        found = network.audit(options.viewer, options.attacker, name, options.sybils)
        guarantee = str(network.mechanism(name).guarantee)
        if sys.stdout.isatty():
            _tell(name, guarantee, found)
        honest, for_score, for_rank = found.honest, found.best_for_score, found.best_for_rank
        score = honest.score, for_score.score, for_score.score - honest.score, for_score.move
        rank = honest.rank, for_rank.rank, honest.rank - for_rank.rank, for_rank.move
        rows.append((name, guarantee, *score, *rank))
    if not sys.stdout.isatty():
        print_csv(_AUDIT_HEADER, rows)
    return EXIT_OK


def _network(options: Namespace, mechanisms: Iterable[str]) -> tuple[TrustNetwork[str], list[str]]:
    """With its peers. Those in `options` are respelt as the file has them."""
    settings = {name: getattr(options, name) for name in ("restart", "alpha", "walks", "seed")}
    # Before the file, which may take a while.
    for name in mechanisms:
        mechanism_named(name, Settings(**settings))
    edges = read_edges(options.edges, edge_layout(options), options.viewer)
    for option in ("viewer", "explain", "attacker"):
        if peer := getattr(options, option, None):
            setattr(options, option, spelling_in(edges.peers, peer))
    pretrusted = [spelling_in(edges.peers, peer) for peer in options.pretrusted]
    return TrustNetwork(edges, pretrusted=pretrusted, **settings), edges.peers


def _tell(name: str, guarantee: str, found: Audit) -> None:
    honest, for_score, for_rank = found.honest, found.best_for_score, found.best_for_rank
    say(f"{name} (guarantee: {guarantee}; {found.moves_tried} moves tried)")
    better_score = f"to {for_score.score:.4g}: {for_score.move}"
    better_rank = f"to {for_rank.rank}: {for_rank.move}"
    say(f"  score {honest.score:<10.4g} {'no gain' if for_score == honest else better_score}")
    say(f"  rank  {honest.rank:<10} {'no gain' if for_rank == honest else better_rank}")


def _show_ranking(kind: str, scores: Ranking[str], top: int | None) -> None:
    is_cut_short = not top and sys.stdout.isatty() and len(scores) > ROWS_ON_A_TERMINAL
    show((kind, "score"), islice(scores.items(), ROWS_ON_A_TERMINAL if is_cut_short else top))
    if is_cut_short:
        say_how_many_more(len(scores) - ROWS_ON_A_TERMINAL)
    if scores.error:
        complain(f"sampled by walks: each chance is within {scores.error:.2g}, 95% of the time")
