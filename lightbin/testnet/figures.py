"""matplotlib is an extra, so it is imported only when a plot is drawn."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from lightbin.errors import LightbinError

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class NoMatplotlibError(LightbinError):
    pass


def new_figure(width_inches: float, height_inches: float) -> Figure:
    if not find_spec("matplotlib"):
        raise NoMatplotlibError("no plots were drawn: add lightbin's `plots` extra for matplotlib")
    from matplotlib.figure import Figure

    return Figure(figsize=(width_inches, height_inches), layout="constrained")
