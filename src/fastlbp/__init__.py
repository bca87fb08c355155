"""Fast, exact local binary patterns: maps, histograms, matching and texture classification."""

from importlib import import_module
from typing import TYPE_CHECKING

from fastlbp._info import info
from fastlbp.descriptors import (
    CLBP,
    LBP,
    LBPHF,
    LBPV,
    LBPVAR,
    LTP,
    MBP,
    MRELBP,
    VAR,
    Channels,
    Descriptor,
    Grid,
    Pyramid,
    Sum,
    parse_descriptor,
)  # fmt: skip
from fastlbp.features import (
    UnreadableImageWarning,
    extract,
    fit_descriptor,
    histogram,
    region_histograms,
    window_boxes,
    window_histograms,
)  # fmt: skip
from fastlbp.maps import lbp, mbp, var
from fastlbp.matching import distances, nearest

# These load when first used, which keeps `import fastlbp` quick.
_ON_DEMAND = {
    "TextureClassifier": "classifier",
    "extract_to_file": "export",
    "find_images": "io.paths",
    "load_dataset": "io.datasets",
    "load_features": "io.feature_files",
    "open_image": "io.large",
    "read_image": "io.images",
    "to_grey": "io.colour",
}

if TYPE_CHECKING:
    from fastlbp.classifier import TextureClassifier
    from fastlbp.export import extract_to_file
    from fastlbp.io.colour import to_grey
    from fastlbp.io.datasets import load_dataset
    from fastlbp.io.feature_files import load_features
    from fastlbp.io.images import read_image
    from fastlbp.io.large import open_image
    from fastlbp.io.paths import find_images

    __version__: str
else:

    def __getattr__(name):
        if name == "__version__":
            return info()["version"]
        if name == "evaluation":
            return import_module("fastlbp.evaluation")
        if name not in _ON_DEMAND:
            raise AttributeError(f"module 'fastlbp' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"fastlbp.{_ON_DEMAND[name]}"), name)
        return globals()[name]

    def __dir__():
        return __all__


__all__ = [
    "CLBP", "LBP", "LBPHF", "LBPV", "LBPVAR", "LTP", "MBP", "MRELBP", "VAR", "Channels", "Descriptor", "Grid",
    "Pyramid", "Sum", "TextureClassifier", "UnreadableImageWarning", "distances", "extract", "extract_to_file",
    "find_images", "fit_descriptor", "histogram", "info", "lbp", "load_dataset", "load_features", "mbp", "nearest",
    "open_image", "parse_descriptor", "read_image", "region_histograms", "to_grey", "var", "window_boxes",
    "window_histograms",
]  # fmt: skip
