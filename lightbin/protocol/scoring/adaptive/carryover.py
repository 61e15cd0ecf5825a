"""What one run hands down to the next: the reports on its sample, and on some of its work.

The next run starts with those on its table, beside the new objects. So clusters, vote weights,
the model and trust all carry over without a probe, and the cost of a run does not grow with age.
"""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from lightbin.crypto.stream import RandomStream
from lightbin.protocol.moves import Trust
from lightbin.protocol.scoring.adaptive.reports import ReportTable

WORK_HANDED_DOWN = 256

_Edges = tuple[tuple[int, int], ...]


class Carryover(Struct, frozen=True, array_like=True):
    """Members go by their serials here, since ids change with the roster."""

    objects: tuple[str, ...] = ()
    """The work, then the sample, each oldest first."""
    sample_size: int = 0
    tables: dict[int, bytes] = {}
    """A member's rows of `dealt_in`, `reports` and grades."""
    trust: dict[int, _Edges] = {}


NO_CARRYOVER = Carryover()


def hand_down(
    survey: ReportTable, objects: Sequence[str], serials: Sequence[int], stream: RandomStream
) -> Carryover:
    grades = survey.grades()
    work = np.setdiff1d(np.flatnonzero(grades[survey.seated].any(axis=0)), survey.sample)
    # Those of the old sample that were dropped stay dropped, since mimicry was free there.
    work = work[(work < survey.first_old_sample) | (work >= survey.first_new)]
    old, new = work[work < survey.first_new], work[work >= survey.first_new]
    # By lot, or a liar would know which of its reports will be remembered.
    new = np.sort(new[stream.permutation(len(new))[:WORK_HANDED_DOWN]])
    kept = np.concatenate([np.concatenate([old, new])[-WORK_HANDED_DOWN:], survey.sample])
    tables = np.stack([survey.dealt_in[:, kept], survey.reports[:, kept], grades[:, kept]], axis=1)
    return Carryover(
        tuple(objects[item] for item in kept.tolist()),
        len(survey.sample),
        {serial: rows.tobytes() for serial, rows in zip(serials, tables, strict=False)},
        {
            serials[author]: tuple((serials[to], w) for to, w in trust.edges if to < len(serials))
            for author, trust in survey.trust.items()
        },
    )


def inherit(survey: ReportTable, past: Carryover, serials: Sequence[int]) -> None:
    """A member that has left is forgotten, and a new one starts with nothing."""
    ids = {serial: member for member, serial in enumerate(serials)}
    tables = np.zeros((len(survey.reports), 3, len(past.objects)), np.int8)
    for serial in past.tables.keys() & ids.keys():
        tables[ids[serial]] = np.frombuffer(past.tables[serial], np.int8).reshape(3, -1)
    survey.start_from(tables[:, 0], tables[:, 1], tables[:, 2], past.sample_size)
    for serial in past.trust.keys() & ids.keys():
        edges = tuple((ids[to], weight) for to, weight in past.trust[serial] if to in ids)
        survey.trust[ids[serial]] = Trust(edges)
