"""What `/v1/events` sends: the node's own events, and word that something is to be read again."""

from msgspec import Struct

from lightbin.node.driver import events
from lightbin.values import Status

EVENTS_PATH = "/v1/events"


class Reset(Struct):
    """What came before this is not known. Read everything again."""


class QuestionsChanged(Struct):
    """`total` is how many wait."""

    total: int


class ScoresChanged(Struct):
    """The scores, the group's result or this peer's view of the others may have changed."""


class MotionsChanged(Struct):
    """The motions or the open invites have changed. `total` is how many motions wait."""

    total: int


NAMES: dict[type, str] = {
    Reset: "reset",
    QuestionsChanged: "questions",
    ScoresChanged: "scores",
    MotionsChanged: "motions",
    Status: "health",
    events.ObjectsAdded: "objects_added",
    events.ObjectsRetired: "objects_retired",
    events.Posted: "posted",
    events.MotionBacked: "motion_backed",
    events.RoundSealed: "round_sealed",
    events.EpochBegan: "epoch_began",
}
