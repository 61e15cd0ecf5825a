"""Byzantine peers. Each runs an honest node, and rewrites what it is about to post."""

from lightbin.testnet.adversaries import election, liars
from lightbin.testnet.adversaries.base import Adversary, Mimic
from lightbin.testnet.adversaries.knowledge import Situation

__all__ = ["ADVERSARIES", "Adversary", "Mimic", "Situation"]

ADVERSARIES: dict[str, type[Adversary]] = {
    "silent": liars.Mute,
    "random": liars.Random,
    "invert": liars.Invert,
    "hijack": liars.Hijack,
    "push": liars.Push,
    "push-3": liars.SlightPush,
    "copycat": liars.Copycat,
    "sleeper": liars.Sleeper,
    "lone": liars.Lone,
    "flood": liars.Flooder,
    "splitter": liars.Splitter,
    "slander": liars.Slander,
    "sniper": liars.Sniper,
    "echo": liars.Echo,
    "tactician": liars.Tactician,
    "kidnap": liars.Kidnap,
    "captured-seed": election.CapturedSeed,
}
"""Those of scoring. `catalogue` has the rest."""
