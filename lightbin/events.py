"""What `node.events()` yields."""

from lightbin.node.driver.events import (
    EpochBegan,
    Event,
    Events,
    MotionBacked,
    ObjectsAdded,
    ObjectsRetired,
    Posted,
    RoundSealed,
    StartedOver,
)

__all__ = [
    "EpochBegan",
    "Event",
    "Events",
    "MotionBacked",
    "ObjectsAdded",
    "ObjectsRetired",
    "Posted",
    "RoundSealed",
    "StartedOver",
]
