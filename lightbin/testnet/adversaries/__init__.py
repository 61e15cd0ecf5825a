"""Byzantine peers. Each runs the honest script, and rewrites what it is about to post."""

from lightbin.testnet.adversaries import liars
from lightbin.testnet.adversaries.base import Adversary

ADVERSARIES: dict[str, type[Adversary]] = {
    "silent": liars.Silent,
    "random": liars.Random,
    "invert": liars.Invert,
    "hijack": liars.Hijack,
    "push": liars.Push,
    "push-3": liars.SlightPush,
    "copycat": liars.Copycat,
    "sleeper": liars.Sleeper,
    "lone": liars.Lone,
    "flood": liars.Flood,
    "splitter": liars.Splitter,
    "slander": liars.Slander,
    "sniper": liars.Sniper,
    "echo": liars.Echo,
    "tactician": liars.Tactician,
    "captured-seed": liars.CapturedSeed,
}
