"""The public state's data: a table each of members, objects and reports."""

from dataclasses import dataclass, fields
from enum import IntEnum
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from lightbin.protocol.scoring.adaptive.fixed import Flags, Floats, Ints, outer_squares

DTYPES: dict[object, type] = {Ints: np.int64, Floats: np.float64, Flags: np.bool_}


@dataclass
class Table:
    """Every field is a column."""

    @classmethod
    def of(cls, count: int, /, **given: object) -> Self:
        """Columns that are not given are zero, and a single value fills its column."""
        return cls(*(np.full(count, given.get(f.name, 0), DTYPES[f.type]) for f in fields(cls)))

    @property
    def columns(self) -> list[NDArray[Any]]:
        return list(vars(self).values())

    def __len__(self) -> int:
        return len(self.columns[0])

    def __getitem__(self, rows: Ints | slice) -> Self:
        return type(self)(*[column[rows] for column in self.columns])

    def __add__(self, other: Self) -> Self:
        return type(self)(*map(np.concatenate, zip(self.columns, other.columns, strict=True)))

    def where(self, flags: Flags) -> Self:
        return self[np.flatnonzero(flags)]

    def put(self, rows: Ints, other: Self) -> None:
        for column, new in zip(self.columns, other.columns, strict=True):
            column[rows] = new


@dataclass
class Beliefs(Table):
    """A normal distribution in each row: of a member's taste, or of an object's traits."""

    mean: Floats
    covariance: Floats

    def spreads(self) -> Floats:
        """The covariances, flattened."""
        return self.covariance.reshape(len(self.mean), self.mean.shape[1] ** 2)

    def moments(self) -> Floats:
        """The expected outer products, flattened."""
        return outer_squares(self.mean) + self.spreads()


@dataclass
class Members(Table):
    """By increasing serial."""

    serial: Ints
    is_present: Flags
    """One who has left stays in the table as long as its reports do."""
    is_guest: Flags

    budget: Floats
    budget_round: Ints
    """Probes left of those offered for the objects that were added up to this round."""
    is_following: Flags
    share: Floats
    """Probes offered with each object that arrives."""
    credit: Floats
    """Probes saved from the share, and from top-ups."""
    lapsed: Floats
    """A fading count of the objects that it was dealt and let lapse."""

    noise: Floats
    """The variance of its opinions about its taste."""
    say: Floats
    """The chance that a report of its is sincere."""
    earned: Floats
    """How many volunteered reports' worth of say it has earned."""
    late: Ints
    """How many reports it has ever volunteered on objects that had left the window."""
    alarm: Floats
    alarm_round: Ints
    """The evidence that its taste has changed, and the round from which that has built up."""
    taste_round: Ints
    """Its reports from before this round were of another taste."""
    changes: Floats
    """A fading count of its changes of taste."""


@dataclass
class Objects(Table):
    """The window, by increasing number."""

    number: Ints
    adder: Ints
    added_round: Ints
    is_open: Flags
    is_sample: Flags
    is_in_batch: Flags
    is_retired: Flags
    is_disputed: Flags
    waves: Ints
    wave: Ints
    """How many work deals it may take part in (0 until its first), and how many are over."""
    extra_waves: Ints
    """Those that it got because a hand with it lapsed, or because a volunteer disputed it."""


class Kind(IntEnum):
    DEALT = 0
    VOLUNTEERED = 1
    GUEST = 2
    LATE = 3
    """Volunteered on an object that had left the window, where nothing can check it."""


Entry = tuple[int, int, int, int, int]
"""A report as it is stored: its member, object, grade, kind and round."""


@dataclass
class Reports(Table):
    """By increasing object, and then as they came. `member` and `object` are rows, not names."""

    member: Ints
    object: Ints
    grade: Ints
    kind: Ints
    round: Ints
    is_replaced: Flags
    """It no longer speaks of the object, but stays on its author's record."""
    weight: Floats
    precision: Floats
    pull: Floats
    """These two are the normal factor that stands for the report in the object's traits."""
    foreseen: Floats
    expected: Floats
    """By how many deviations its side was favoured before its round, and is by all the others."""
    odds: Floats
    """How many times as likely the other reports make it as if it were drawn at random."""
    gain: Floats
    """By what part dealt reports of later rounds have raised those odds."""


def find(keys: Ints, wanted: Ints) -> Ints:
    """The row of each wanted key among sorted ones, or -1."""
    if not len(keys):
        return np.full(len(wanted), -1)
    rows = np.minimum(keys.searchsorted(wanted), len(keys) - 1)
    return np.where(keys[rows] == wanted, rows, -1)
