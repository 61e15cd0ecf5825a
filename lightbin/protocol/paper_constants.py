"""The constants of the paper's strategy. Each multiplies the term that its description gives."""

from typing import Annotated

from msgspec import Meta

from lightbin.protocol.wire import Record

Factor = Annotated[float, Meta(gt=0, le=1000)]


class PaperConstants(Record, frozen=True):
    """The defaults are as printed, with 1 for each constant that the paper hides in O or Θ."""

    b: Annotated[int, Meta(ge=1, le=4096)] = 4
    """B: every player is assumed to have n / B players of like taste."""
    sample: Factor = 10
    """An object's chance of being in the sample, ln n / D."""
    sample_diameter: Factor = 20
    """A cluster's diameter on the sample, ln n."""
    neighbour: Factor = 220
    """The most differences between neighbours, ln n."""
    slack: Factor = 5
    """The bound that SmallRadius passes to ZeroRadius, B."""
    leaf: Factor = 1
    """The size below which ZeroRadius probes everything, B' ln n."""
    parts: Factor = 1
    """SmallRadius's parts, D to the power 3/2."""
    repeats: Factor = 1
    """SmallRadius's repetitions, ln n."""
    votes: Factor = 1
    """Players who probe each object for a cluster, ln n."""
    checks: Factor = 1
    """RSelect's probes for each pair of candidates, ln n."""
    leaders: Factor = 4
    """The most leaders under whom the whole run is repeated, ln n."""


PRINTED = PaperConstants()
# Small enough that the recursion runs, and saves probes, from about a hundred players.
SCALED = PaperConstants(
    sample=1.5,
    sample_diameter=1.5,
    neighbour=2,
    slack=2,
    leaf=0.5,
    parts=0.25,
    repeats=0.25,
    votes=1,
    checks=2,
    leaders=0.25,
)
