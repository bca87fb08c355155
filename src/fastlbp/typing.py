"""The types of fastlbp's arguments, for annotating code that passes them on."""

from fastlbp._validation.aliases import (
    Border,
    Combine,
    Image,
    Images,
    Mapping,
    Masks,
    MedianMapping,
    Radius,
    Sampling,
    Size,
    Spacing,
    WindowSize,
)

__all__ = [
    "Border",
    "Combine",
    "Image",
    "Images",
    "Mapping",
    "Masks",
    "MedianMapping",
    "Radius",
    "Sampling",
    "Size",
    "Spacing",
    "WindowSize",
]
