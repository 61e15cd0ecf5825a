"""For an application's own tests: a group in memory, and a clock that skips the waits."""

from lightbin.testing.clock import VirtualClockLoop, run
from lightbin.testing.group import TIMING, Group

__all__ = ["TIMING", "Group", "VirtualClockLoop", "run"]
