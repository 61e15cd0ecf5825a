"""Whom a peer says that it trusts, and the view that it takes of everyone."""

import numpy as np

from lightbin.protocol.limits import MAX_TRUST_EDGES
from lightbin.protocol.moves import Trust
from lightbin.protocol.reputation.mechanisms import View
from lightbin.protocol.scoring.adaptive.evidence import Evidence
from lightbin.protocol.scoring.adaptive.reports import ReportTable
from lightbin.protocol.scoring.adaptive.witnesses import trust_edges
from lightbin.protocol.scoring.arrays import Opinions
from lightbin.protocol.scoring.strategy import Player


def tested_opinions(survey: ReportTable, player: Player) -> Opinions:
    """The sample is no test of others: clusters were fitted to it, and liars mimic there."""
    opinions = player.notebook.opinions
    opinions[survey.sample] = opinions[survey.first_old_sample : survey.first_new] = 0
    return opinions


def private_opinions(survey: ReportTable, player: Player) -> Opinions:
    """Those that the board has never seen."""
    unseen: Opinions = tested_opinions(survey, player) * (survey.dealt_in[player.me] == 0)
    return unseen * survey.is_new


def whom_i_trust(survey: ReportTable, player: Player) -> Trust:
    """Members come first, so that a crowd of guests cannot take their places."""
    opinions = tested_opinions(survey, player)
    work = np.flatnonzero(opinions)
    is_mate = survey.cluster_of == survey.nearest_cluster(player.notebook.opinions)
    is_mate[player.me] = False
    members, guests = (
        trust_edges(mates, survey.reports[np.ix_(mates, work)], opinions[work]).edges
        for mates in map(np.flatnonzero, (is_mate & survey.seated, is_mate & ~survey.seated))
    )
    if not members:
        # A small budget may be dealt out with no overlap. Then there is only the sample to go by.
        is_untested = survey.reports.any(axis=1) & ~survey.reports[:, work].any(axis=1)
        members = tuple((int(m), 1) for m in np.flatnonzero(is_mate & survey.seated & is_untested))
    return Trust((members + guests)[:MAX_TRUST_EDGES])


def take_view(evidence: Evidence, player: Player, *, with_guests: bool) -> View:
    survey, me = evidence.survey, player.me
    has_posted = survey.seated[me] and me in survey.trust
    if has_posted and not (with_guests or player.muted):
        graph = evidence.trust_graph
    else:
        own = survey.trust[me] if has_posted else whom_i_trust(survey, player)
        heard = survey.seated | with_guests
        heard[list(player.muted)] = False
        graph = evidence.graph_of({**survey.trust, me: own}, heard, me)
    view = player.mechanism(graph, me).copy()
    view[list(player.pinned)], view[list(player.muted)] = view.max(), 0
    return view
