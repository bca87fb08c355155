"""Fast, exact local binary patterns: maps, histograms, matching and texture classification."""

from importlib import import_module
from typing import TYPE_CHECKING

from fastlbp._info import info

# Each module loads when one of its names is first used, which keeps `import fastlbp` quick.
_NAMES = {
    "classifier": "TextureClassifier",
    "descriptors": "CLBP LBP LBPHF LBPV LBPVAR LTP MBP MRELBP VAR Channels Descriptor Grid Pyramid Sum "
    "parse_descriptor",
    "export": "extract_to_file",
    "features": "UnreadableImageWarning extract fit_descriptor histogram region_histograms "
    "window_boxes window_histograms",
    "io.colour": "to_grey",
    "io.datasets": "load_dataset",
    "io.feature_files": "load_features",
    "io.images": "read_image",
    "io.large": "open_image",
    "io.paths": "find_images",
    "maps": "lbp mbp var",
    "matching": "distances nearest",
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names.split()}

if TYPE_CHECKING:
    from fastlbp.classifier import TextureClassifier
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
    )
    from fastlbp.export import extract_to_file
    from fastlbp.features import (
        UnreadableImageWarning,
        extract,
        fit_descriptor,
        histogram,
        region_histograms,
        window_boxes,
        window_histograms,
    )
    from fastlbp.io.colour import to_grey
    from fastlbp.io.datasets import load_dataset
    from fastlbp.io.feature_files import load_features
    from fastlbp.io.images import read_image
    from fastlbp.io.large import open_image
    from fastlbp.io.paths import find_images
    from fastlbp.maps import lbp, mbp, var
    from fastlbp.matching import distances, nearest

    __version__: str
else:

    def __getattr__(name):
        if name == "__version__":
            return info()["version"]
        if name == "evaluation":
            return import_module("fastlbp.evaluation")
        if name not in _HOMES:
            raise AttributeError(f"module 'fastlbp' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"fastlbp.{_HOMES[name]}"), name)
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
