"""Fast, exact local binary patterns: maps, histograms, matching and texture classification."""

from importlib import import_module

from fastlbp._core.platform.info import info as info

# Each module is loaded when one of its names is first used, so that `import fastlbp` is quick and loads
# nothing but NumPy. Type checkers read the same list from __init__.pyi, and a test keeps the two equal.
_NAMES = {
    "_extract.export": "Extraction extract_to_file",
    "_extract.features": "UnreadableImageWarning extract histogram region_histograms window_boxes "
    "window_histograms",
    "_extract.maps": "lbp mbp var",
    "_extract.training": "fit_descriptor",
    "_extract.volume_maps": "lbp_top",
    "_io.datasets.loading": "Dataset load_dataset",
    "_io.datasets.paths": "find_images",
    "_io.images.grey": "to_grey",
    "_io.images.decoding": "read_image",
    "_io.images.large": "open_image",
    "_io.images.pieces": "PiecewiseImage",
    "_io.output.feature_files": "Features load_features",
    "_io.volumes.files": "Volume",
    "_io.volumes.reading": "read_volume",
    "_models.classifier": "NotFittedError TextureClassifier",
    "_search.index": "Index",
    "_search.matching": "distances nearest",
    "descriptors": "CLBP LBP LBPHF LBPV LBPVAR LTP MBP MRELBP TOP VAR Channels ColourHistogram Descriptor "
    "Grid MultiScaleLBP Pyramid Sum parse_descriptor",
}
_MODULE_OF = {name: module for module, names in _NAMES.items() for name in names.split()}

__all__ = sorted([*_MODULE_OF, "info"])  # noqa: PLE0605


def __getattr__(name: str) -> object:
    if name == "__version__":
        return info()["version"]
    if name == "evaluation":
        return import_module("fastlbp.evaluation")
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'fastlbp' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"fastlbp.{_MODULE_OF[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
