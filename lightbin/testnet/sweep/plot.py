"""A panel for each metric, across the first key that varies, with a line for the other keys."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from lightbin.testnet.figures import new_figure
from lightbin.testnet.sweep.estimates import CONFIDENCE, Estimate

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PANELS = {
    "mean_error": ("mean error, %", 100),
    "max_error": ("worst peer's error, %", 100),
    "mean_error_plain_majority": ("plain majority's error, %", 100),
    "seconds": ("seconds", 1),
}
_LABEL_CHARS = 40


def plot(keys: Sequence[str], estimates: Sequence[Estimate], paths: Sequence[Path]) -> None:
    metrics = [name for name in _PANELS if any(one.metric == name for one in estimates)]
    figure = new_figure(3.4 * len(metrics), 3.6)
    from matplotlib import rc_context

    # A dollar sign in an adversary's command is not mathematics.
    with rc_context({"text.parse_math": False, "svg.fonttype": "none"}):
        for axes, metric in zip(
            figure.subplots(1, len(metrics), squeeze=False)[0], metrics, strict=True
        ):
            _draw(axes, keys, metric, [one for one in estimates if one.metric == metric])
        if len(keys) > 1:
            figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)
        figure.suptitle(f"Means over seeds, with {CONFIDENCE:.0%} confidence intervals")
        for path in paths:
            figure.savefig(path)


def _draw(axes: Axes, keys: Sequence[str], metric: str, estimates: Sequence[Estimate]) -> None:
    title, factor = _PANELS[metric]
    lines = defaultdict(list)
    for one in estimates:
        others = zip(keys[1:], one.point[1:], strict=True)
        lines[", ".join(f"{key}={value!s:.{_LABEL_CHARS}}" for key, value in others)].append(one)
    is_numeric = bool(keys) and not any(isinstance(one.point[0], str) for one in estimates)
    for label, line in lines.items():
        line = sorted(line) if is_numeric else line
        places = [one.point[0] if is_numeric else "".join(map(str, one.point[:1])) for one in line]
        axes.errorbar(
            places,
            [factor * one.mean for one in line],
            [factor * ((one.high or one.mean) - one.mean) for one in line],
            fmt="o-" if is_numeric else "o",
            capsize=3,
            label=label,
        )
    axes.set(xlabel=keys[0] if keys else "", ylabel=title, ylim=0)
    axes.tick_params("x", labelrotation=0 if is_numeric else 30)
