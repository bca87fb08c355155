"""Fast, exact local binary patterns: maps, histograms, matching and texture classification."""

from importlib import import_module
from typing import TYPE_CHECKING

from fastlbp._core.platform.info import info

# Each module loads when one of its names is first used, which keeps `import fastlbp` quick.
_NAMES = {
    "_models.classifier": "TextureClassifier",
    "descriptors": "CLBP LBP LBPHF LBPV LBPVAR LTP MBP MRELBP VAR Channels Descriptor Grid Pyramid Sum "
    "parse_descriptor",
    "_extract.export": "extract_to_file",
    "_extract.features": "UnreadableImageWarning extract fit_descriptor histogram region_histograms "
    "window_boxes window_histograms",
    "_io.images.colour": "to_grey",
    "_io.datasets.loading": "load_dataset",
    "_io.output.feature_files": "load_features",
    "_io.images.decoding": "read_image",
    "_io.images.large": "open_image",
    "_io.datasets.paths": "find_images",
    "_extract.maps": "lbp mbp var",
    "_search.matching": "distances nearest",
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names.split()}

if TYPE_CHECKING:
    from fastlbp._extract.export import extract_to_file
    from fastlbp._extract.features import (
        UnreadableImageWarning,
        extract,
        fit_descriptor,
        histogram,
        region_histograms,
        window_boxes,
        window_histograms,
    )
    from fastlbp._extract.maps import lbp, mbp, var
    from fastlbp._io.datasets.loading import load_dataset
    from fastlbp._io.datasets.paths import find_images
    from fastlbp._io.images.colour import to_grey
    from fastlbp._io.images.decoding import read_image
    from fastlbp._io.images.large import open_image
    from fastlbp._io.output.feature_files import load_features
    from fastlbp._models.classifier import TextureClassifier
    from fastlbp._search.matching import distances, nearest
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
