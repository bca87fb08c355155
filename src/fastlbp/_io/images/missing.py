"""Pixels that are nodata or fully transparent, as masked arrays. numpy.ma is loaded only if there are any."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

NODATA_TAG = 42113  # GDAL's, in a TIFF


def nodata_value(tag: str | None) -> float | None:
    """Return the number that a nodata tag spells out, or None if the tag is absent or says there is none."""
    text = (tag or "").strip().lower().replace(",", ".")
    if text in ("", "none"):
        return None
    if "#" in text:  # Older Windows programs write -1.#INF, 1.#QNAN and -1.#IND.
        return float(text.partition("#")[0]) * np.inf if "#inf" in text else np.nan
    return float(text)


def is_nodata(samples: NDArray[Any], value: float) -> NDArray[np.bool_]:
    """Tell which samples have a nodata tag's value."""
    if np.isnan(value):
        return np.asarray(np.isnan(samples))
    if samples.dtype.kind != "f":
        return np.asarray(samples == value)
    with np.errstate(over="ignore"):  # The tag has more digits than float32 samples do.
        found = samples == samples.dtype.type(value)
    # The usual nodata of floats is the lowest float, which tags often round, as in -3.40282e+38.
    extreme = math.copysign(np.finfo(samples.dtype).max, value)
    return np.asarray(found | (samples == extreme) if math.isclose(value, extreme, rel_tol=1e-5) else found)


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
