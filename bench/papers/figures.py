"""Guo's Figs. 6, 11 and 12."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from . import guo
from .splits import Split


def _panels(titles: Iterable[str], x: str, y: str) -> tuple[Figure, dict[str, Axes]]:
    figure = Figure(figsize=(8, 3), dpi=90, layout="constrained")
    panels = dict(zip(titles, figure.subplots(1, 2, sharey=True), strict=True))
    for title, axes in panels.items():
        axes.set(title=title, xlabel=x)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel(y)
    return figure, panels


def _orientations(split: Split) -> Figure:
    # An Outex suite lists a class's images by rising angle.
    images = {
        "canvas006 at 0°": split.train.of("canvas006")[0],
        "canvas006 at 90°": split.test.of("canvas006")[-1],
    }
    figure, panels = _panels(images, "first bit of the run (degrees)", "share of pixels")
    angles = np.arange(0, 360, 45)
    for title, axes in panels.items():
        axes.plot(angles, guo.orientations(images[title]), "o-")
        axes.set_xticks(angles)
    return figure


def _rows(splits: dict[str, Split]) -> Figure:
    figure, panels = _panels(guo.FAMILIES, "rows kept (RN)", "per cent correct, PD2")
    for family, axes in panels.items():
        for name, split in splits.items():
            for ring in guo.RINGS[1:]:
                axes.plot(guo.rates_by_rows(split, family, ring), ".-", label=f"{name} {ring}")
        axes.legend()
    return figure


def _teachers(splits: dict[str, Split]) -> Figure:
    figure, panels = _panels(guo.FAMILIES, "classes that choose the 11 rows", "per cent correct, PD2 (24, 3)")
    for family, axes in panels.items():
        for name, split in splits.items():
            rates = guo.rates_by_teachers(split, family)
            axes.plot(range(1, len(rates) + 1), rates, ".-", label=name)
        axes.legend()
    return figure


def save(splits: dict[str, Split], folder: Path) -> None:
    """Draw the three figures from these Outex splits."""
    folder.mkdir(parents=True, exist_ok=True)
    figures = {6: _orientations(next(iter(splits.values()))), 11: _rows(splits), 12: _teachers(splits)}
    for number, figure in figures.items():
        figure.savefig(folder / f"guo-fig{number}.png")
