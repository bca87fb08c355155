"""Pictures of codes, histograms and results. Needs Matplotlib.

Each function draws on `ax`, or on a new figure, and returns the axes.
"""

from __future__ import annotations

import dataclasses
import os
from typing import TYPE_CHECKING, Any

import numpy as np

from fastlbp import evaluation
from fastlbp._core import stages
from fastlbp._core.run.lazy import in_memory
from fastlbp._extract import features, maps
from fastlbp._extract.training import fit_descriptor
from fastlbp._io.extras import require
from fastlbp._io.output.archive import atomic
from fastlbp._io.output.class_maps import class_colour
from fastlbp._validation.aliases import Image, Mapping
from fastlbp._validation.images import as_image, check_axes
from fastlbp.descriptors import LBP, LBPV, MBP, Descriptor, parse_descriptor
from fastlbp.descriptors.local import OnRing
from fastlbp.descriptors.mappings import class_codes

require("matplotlib", "plot", "fastlbp.plot")

import matplotlib  # noqa: E402
from matplotlib.figure import Figure  # noqa: E402
from matplotlib.patches import Patch  # noqa: E402

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from numpy.typing import ArrayLike, NDArray

__all__ = [
    "code_map",
    "confusion_matrix",
    "histogram",
    "orientation_rose",
    "overview",
    "save",
    "segmentation",
]

_BLUE = "#2a6fb0"
_MOST_PATTERNS = 18
_LARGEST_SIDE = 2048  # of the pixels drawn


def _axes(ax: Axes | None, **options: Any) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    fresh: Axes = pyplot.figure(layout="constrained").add_subplot(**options)
    return fresh


def _text(label: object) -> str:
    """A user's text, which is not to be read as a formula."""
    return str(label).replace("$", r"\$")


def _grey(image: Any, most: int | None = None) -> NDArray[Any]:
    """The image, or as much of its middle as has `most` pixels a side."""
    pixels = as_image(image, LBP().needs)
    sides = check_axes(tuple(pixels.shape), LBP().needs)
    starts = [max(side - (most or side), 0) // 2 for side in sides]
    return in_memory(pixels[tuple(slice(start, start + most if most else None) for start in starts)])


def _show_grey(ax: Axes, pixels: NDArray[Any]) -> None:
    ax.imshow(pixels, cmap="gray")
    ax.set_axis_off()


def _pattern_of(descriptor: Descriptor) -> LBP | MBP:
    """The plain histogram of labels that is nearest to a descriptor."""
    if isinstance(descriptor, MBP):
        return descriptor
    if isinstance(descriptor, OnRing):
        mapping: Mapping = getattr(descriptor, "mapping", "riu2")
        return LBP(descriptor.points, descriptor.radius, mapping, sampling=descriptor.sampling)
    inner = getattr(descriptor, "descriptor", None) or getattr(descriptor, "parts", [None])[0]
    return LBP() if inner is None else _pattern_of(inner)


def code_map(
    image: Image,
    descriptor: Descriptor | str = "lbp:8,1,riu2",
    *,
    ax: Axes | None = None,
    threads: int | None = None,
) -> Axes:
    """The label of each pixel, by the ring and mapping of a descriptor. Non-uniform pixels are grey."""
    ax, pattern = _axes(ax), _pattern_of(parse_descriptor(descriptor))
    if isinstance(pattern, MBP):
        labels, uniform = maps.mbp(image, pattern.mapping, threads=threads), pattern.size
    else:
        labels = maps.lbp(
            image, pattern.points, pattern.radius, pattern.mapping, sampling=pattern.sampling, threads=threads
        )
        uniform = pattern.size - (pattern.mapping in ("u2", "riu2"))
    colours = matplotlib.colormaps["viridis"].resampled(min(uniform, 256)).with_extremes(over="0.8")
    picture = ax.imshow(labels, cmap=colours, vmin=-0.5, vmax=uniform - 0.5, interpolation="nearest")
    ax.figure.colorbar(picture, ax=ax, shrink=0.8, extend="max" if labels.max() >= uniform else "neither")
    ax.set_title(f"Labels of {pattern}")
    ax.set_axis_off()
    return ax


def _codes(descriptor: Descriptor) -> tuple[int, list[int | None]] | None:
    """The points on the ring and a code that stands for each bin, if the bins are patterns."""
    if isinstance(descriptor, MBP):
        runs = [(1 << ones) - 1 for ones in range(1, 9)]
        ring = {"riu2": runs, "ri": class_codes(8), "raw": list(range(256))}[descriptor.mapping]
        return 8, [centre | code for centre in (0, 256) for code in ring]
    if not isinstance(descriptor, LBP | LBPV) or descriptor.keep_rows is not None or descriptor.size > 4096:
        return None
    points = descriptor.points
    runs = [(1 << ones) - 1 for ones in range(points + 1)]
    if descriptor.mapping == "u2":
        turned = [
            (run << start | run >> points - start) & runs[-1] for run in runs[1:-1] for start in range(points)
        ]
        return points, [*turned, 0, runs[-1], None]
    if descriptor.mapping == "riu2":
        return points, [*runs, None]
    return points, [
        *(class_codes(points) if descriptor.mapping == "ri" else range(stages.label_count("raw", points)))
    ]


def _draw_pattern(ax: Axes, x: float, width: float, points: int, code: int | None, has_centre: bool) -> None:
    """Under the axis: a ring of dots, white where the sample is at least the threshold."""
    icon = ax.inset_axes((x - width / 2, -0.2, width, 0.18), transform=ax.get_xaxis_transform())
    icon.set(xlim=(-1.5, 1.5), ylim=(-1.5, 1.5), aspect="equal")
    icon.set_axis_off()
    if code is None:
        icon.text(0, 0, "other", ha="center", va="center", fontsize=8)
        return
    spots = np.append(np.exp(2j * np.pi * np.arange(points) / points), [0] * has_centre)
    colours = ["white" if code >> bit & 1 else "black" for bit in range(len(spots))]
    icon.scatter(
        spots.real, spots.imag, s=min(18, 900 / points**1.7), c=colours, edgecolors="black", linewidths=0.4
    )


def histogram(vector: ArrayLike, descriptor: Descriptor | str, *, ax: Axes | None = None) -> Axes:
    """A feature vector, with the patterns of its bins drawn below: all of them, or the fullest if they are many."""
    ax, descriptor, values = _axes(ax), parse_descriptor(descriptor), np.asarray(vector)
    if values.shape != (descriptor.size,):
        raise ValueError(
            f"vector must have the shape ({descriptor.size},) of {descriptor}, got {values.shape}"
        )
    if len(values) > 128:
        ax.stairs(values, np.arange(len(values) + 1) - 0.5, fill=True, color=_BLUE)
    else:
        ax.bar(np.arange(len(values)), values, color=_BLUE)
    ax.set(title=f"Features of {descriptor}", xlim=(-0.7, len(values) - 0.3))
    ax.spines[["top", "right"]].set_visible(False)
    if patterns := _codes(descriptor):
        points, codes = patterns
        apart = max(len(values) / _MOST_PATTERNS, 1)
        drawn: list[int] = []
        for bin_ in np.argsort(-values, kind="stable").tolist():
            if all(abs(bin_ - other) >= apart for other in drawn):
                drawn.append(bin_)
                _draw_pattern(ax, bin_, apart, points, codes[bin_], isinstance(descriptor, MBP))
        ax.set_xticks(drawn, [""] * len(drawn))
    return ax


def orientation_rose(vector: ArrayLike, descriptor: Descriptor | str, *, ax: Axes | None = None) -> Axes:
    """The mass of a u2 histogram by the direction in which its patterns are bright. `ax` must be polar."""
    descriptor, values = parse_descriptor(descriptor), np.asarray(vector)
    if (
        not isinstance(descriptor, LBP | LBPV)
        or descriptor.mapping != "u2"
        or values.shape != (descriptor.size,)
    ):
        raise ValueError(
            f"a rose needs one vector of a u2 LBP or LBPV, got shape {values.shape} and {descriptor}"
        )
    points = descriptor.points
    rows = np.array(range(points - 1) if descriptor.rows is None else descriptor.rows, int)
    # The middle of a run of n ones from bit s lies 2s + n - 1 half steps from east; a half step is shared out.
    halves = (2 * np.arange(points) + rows[:, None]) % (2 * points)
    mass = np.bincount(halves.ravel(), values[: halves.size], 2 * points)
    petals = mass[::2] + (mass[1::2] + np.roll(mass[1::2], 1)) / 2
    ax, step = _axes(ax, projection="polar"), 2 * np.pi / points
    ax.bar(step * np.arange(points), petals, width=step, color=_BLUE, edgecolor="white", linewidth=0.5)
    ax.set(title=f"Orientations of {descriptor}", yticklabels=[])
    return ax


def confusion_matrix(true: Any, predicted: Any, classes: Any = None, *, ax: Axes | None = None) -> Axes:
    """Counts with a row for each true class, shaded by their share of the row."""
    ax = _axes(ax)
    if classes is None:
        classes = list(evaluation.per_class_rates(*[[*true, *predicted]] * 2))
    counts, names = evaluation.confusion_matrix(true, predicted, classes), [_text(label) for label in classes]
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    ax.imshow(np.sqrt(shares), cmap="Blues", vmin=0, vmax=1)
    size = min(10, 150 / len(names))
    for row, column in np.argwhere(counts).tolist() if len(names) <= 40 else ():
        colour = "white" if shares[row, column] > 0.35 else "black"
        ax.text(column, row, counts[row, column], ha="center", va="center", color=colour, fontsize=size)
    ax.set_xticks(range(len(names)), names, rotation=90, fontsize=size)
    ax.set_yticks(range(len(names)), names, fontsize=size)
    ax.set(xlabel="predicted", ylabel="true", title=f"Accuracy {evaluation.accuracy(true, predicted):.1%}")
    return ax


def segmentation(
    image: Image, indices: ArrayLike, classes: Any = None, *, ax: Axes | None = None, alpha: float = 0.4
) -> Axes:
    """The result of `TextureClassifier.segment` in colour over the image. `classes` names the indices."""
    ax, pixels, indices = _axes(ax), _grey(image), np.asarray(indices)
    if indices.shape != pixels.shape:
        raise ValueError(f"indices must have the image's shape {pixels.shape}, got {indices.shape}")
    every = slice(None, None, -(-max(pixels.shape) // _LARGEST_SIDE))
    colours = [(*class_colour(index), alpha) for index in range(indices.max() + 1)] + [(0, 0, 0, 0)]
    _show_grey(ax, pixels[every, every])
    ax.imshow(np.array(colours, np.float32)[indices[every, every]], interpolation="nearest")
    present = [index for index in np.unique(indices[every, every]).tolist() if index >= 0]
    names = [_text(index if classes is None else classes[index]) for index in present]
    swatches = [Patch(color=class_colour(index), alpha=0.7) for index in present]
    ax.legend(swatches, names, loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    return ax


def overview(
    image: Image, descriptor: Descriptor | str = "lbp:8,1,riu2", *, threads: int | None = None
) -> Figure:
    """One figure of the image, its labels, its orientations and its features: what ``fastlbp show`` draws.

    Of a large image, the features are those of the whole and the rest is of its middle 2048 x 2048 pixels.
    """
    if (descriptor := parse_descriptor(descriptor)).needs.is_volume:
        raise ValueError(f"{descriptor} describes volumes, and only an image can be drawn; give one slice")
    pixels = _grey(image, _LARGEST_SIDE)
    if not descriptor.is_fitted:
        descriptor = fit_descriptor(descriptor, [image], threads=threads)
    pattern = _pattern_of(descriptor)
    directed = dataclasses.replace(pattern, mapping="u2") if isinstance(pattern, LBP) else LBP(8, 1, "u2")
    figure = Figure(figsize=(11, 6.6), layout="constrained")
    grid = figure.add_gridspec(2, 3, height_ratios=[3, 2], width_ratios=[1, 1.2, 0.9])
    _show_grey(first := figure.add_subplot(grid[0, 0]), pixels)
    first.set_title("Image")
    code_map(pixels, descriptor, ax=figure.add_subplot(grid[0, 1]), threads=threads)
    rose = figure.add_subplot(grid[0, 2], projection="polar")
    orientation_rose(features.histogram(pixels, directed, threads=threads), directed, ax=rose)
    histogram(
        features.histogram(image, descriptor, threads=threads), descriptor, ax=figure.add_subplot(grid[1, :])
    )
    return figure


def save(figure: Figure, path: str | os.PathLike[str]) -> None:
    """Write a figure atomically, in the format of the path's suffix."""
    with atomic(path) as file:
        figure.savefig(file, format=os.path.splitext(path)[1][1:].lower() or "png", dpi=100)
