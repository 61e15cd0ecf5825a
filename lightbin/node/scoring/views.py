"""A node's reputation views, by member name."""

from collections.abc import Mapping

from lightbin.node.store.journal_format import Leaning, Standing
from lightbin.protocol.charter.acts import AddTrust
from lightbin.protocol.names import canonical
from lightbin.protocol.peer import Peer
from lightbin.protocol.reputation.graph import TrustGraph
from lightbin.protocol.reputation.mechanisms import Mechanism


def scoring_view(
    peer: Peer, latest: Standing | None, leanings: Mapping[int, Leaning]
) -> dict[str, float]:
    """Until something has been scored, a peer trusts only itself."""
    view = latest.view if latest else {peer.me.serial: 1.0} if peer.me else {}
    return _by_name(peer, view, leanings)


def application_view(
    peer: Peer, graph: str, mechanism: Mechanism, leanings: Mapping[int, Leaning]
) -> dict[str, float]:
    """Over the edges that members have reported, and this peer's own that are not yet sealed."""
    members, ids, graph = peer.group.members, peer.group.id_of, canonical(graph)
    me = ids[peer.me.serial] if peer.me else len(members)
    edges = [
        (ids[author], ids[target], weight)
        for author, graphs in peer.charter.ratings.items()
        if author in ids and leanings.get(author) != "muted"
        for name, ratings in graphs.items()
        if canonical(name) == graph
        for target, weight in ratings.items()
        if target in ids
    ]
    own = (
        queued.act for queued in peer.outbox.waiting.values() if isinstance(queued.act, AddTrust)
    )
    edges += [
        (me, ids[r.serial], r.amount)
        for r in own
        if canonical(r.graph) == graph and r.serial in ids
    ]
    # Walks from this peer go to a pinned member as readily as to any.
    firmest = max((weight for source, _, weight in edges if source == me), default=1)
    pinned = {ids[serial] for serial in ids if leanings.get(serial) == "pinned"}
    edges = [edge for edge in edges if not (edge[0] == me and edge[1] in pinned)]
    edges += [(me, member, max(firmest, 1)) for member in sorted(pinned)]
    view = mechanism(TrustGraph(len(members) + 1, edges), me)
    return _by_name(peer, dict(zip(ids, view.tolist(), strict=False)), leanings)


def _by_name(
    peer: Peer, view: Mapping[int, float], leanings: Mapping[int, Leaning]
) -> dict[str, float]:
    overrides = {"pinned": max(view.values(), default=1.0), "muted": min([0.0, *view.values()])}
    return {
        member.name: overrides.get(leanings.get(member.serial, ""), view.get(member.serial, 0.0))
        for member in peer.group.members
    }
