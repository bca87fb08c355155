"""Pixels that are nodata or fully transparent, as masked arrays. numpy.ma is loaded only if there are any."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

NODATA_TAG = 42113  # GDAL's, in a TIFF


def is_nodata(samples: NDArray[Any], tag: str) -> NDArray[np.bool_]:
    """Tell which samples have the value that a nodata tag spells out."""
    value = float(tag.replace(",", "."))
    if np.isnan(value):
        return np.asarray(np.isnan(samples))
    with np.errstate(over="ignore"):  # The tag has more digits than float32 samples do.
        return np.asarray(samples == (samples.dtype.type(value) if samples.dtype.kind == "f" else value))


def missing_in(pixels: Any) -> NDArray[np.bool_] | None:
    """Return the full mask of a masked array, and None for any other array."""
    return np.ma.getmaskarray(pixels) if isinstance(pixels, np.ndarray) and hasattr(pixels, "mask") else None


def with_missing(pixels: NDArray[Any], missing: NDArray[np.bool_] | None) -> NDArray[Any]:
    """Mask `pixels` if any are missing. `missing` may leave out a last axis of channels."""
    if missing is None or not missing.any():
        return pixels
    if missing.ndim < pixels.ndim:
        missing = missing[..., None]
    return np.ma.MaskedArray(pixels, np.broadcast_to(missing, pixels.shape).copy())
