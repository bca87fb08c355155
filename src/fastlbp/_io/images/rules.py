"""The rules that every image decoder shares: errors, the pixel limit, pages, orientation and layout."""

from __future__ import annotations

import os
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from fastlbp._io.images.colour import channels_to_grey
from fastlbp._io.images.missing import missing_in, with_missing

if TYPE_CHECKING:
    from numpy.typing import NDArray

MAX_PIXELS = 500_000_000
"""The most pixels that are decoded in one go."""

SHORT_CUT_PIXELS = 1 << 21
"""The most pixels of a PNG or JPEG file that take a short cut, which holds a few copies of them at once."""

ORIENTATION_TAG = 274
# What makes stored pixels upright, by the tag's value: (reverse rows, reverse columns, then transpose).
_TURNS: dict[object, tuple[bool, bool, bool]] = {
    2: (False, True, False),
    3: (True, True, False),
    4: (True, False, False),
    5: (False, False, True),
    6: (True, False, True),
    7: (True, True, True),
    8: (False, True, True),
}


class naming:  # A class, since `contextmanager` would add a twentieth to the time of a small JPEG file.
    """A context that makes any failure to read `path` an OSError, ValueError or ImportError that names it."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = path

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if not isinstance(error, Exception):  # Decoders raise almost anything on a damaged file.
            return
        if isinstance(error, OSError) and error.filename == os.fspath(self._path):
            return
        for kind in (ImportError, OSError, ValueError):
            if isinstance(error, kind):
                raise kind(f"cannot read {self._path}: {error}") from error
        cause = "out of memory" if isinstance(error, MemoryError) else "damaged or unsupported data"
        raise OSError(f"cannot read {self._path}: {cause} ({error!r})") from error


def check_size(height: int, width: int) -> None:
    """Refuse to decode more than `MAX_PIXELS` at once."""
    if height * width > MAX_PIXELS:
        raise ValueError(
            f"{height} x {width} pixels are over the limit of {MAX_PIXELS:,} for an image decoded whole; "
            "a tiled TIFF, a .npy file or a zarr array of any size can be read piece by piece (open_image)"
        )


def choose_page(page: int | None, count: int) -> int:
    """Return the page to read out of `count`. Only a file of one page may leave it unsaid."""
    if page is None:
        if count > 1:
            raise ValueError(
                f"it has {count} pages or frames; choose one with read_image(path, page=0) or --page 0. "
                "If they are the channels of one image, read them all with colour=True or Channels"
            )
        return 0
    if not isinstance(page, Integral) or not 0 <= page < count:
        raise ValueError(f"page must be an integer from 0 to {count - 1}, got {page!r}")
    return page


def choose_level(level: int, count: int) -> int:
    """Return `level` if a pyramid of `count` levels has it."""
    if not isinstance(level, Integral) or not 0 <= level < count:
        raise ValueError(f"level must be an integer from 0 to {count - 1} for this file, got {level!r}")
    return level


def turns(orientation: object) -> tuple[bool, bool, bool]:
    """Tell whether an orientation tag reverses the rows, reverses the columns, and then transposes."""
    return _TURNS.get(orientation, (False, False, False))


def upright(pixels: NDArray[Any], orientation: object) -> NDArray[Any]:
    """Return a view of stored pixels as a viewer shows them."""
    reverse_rows, reverse_columns, transpose = turns(orientation)
    pixels = pixels[:: -1 if reverse_rows else 1, :: -1 if reverse_columns else 1]
    return pixels.swapaxes(0, 1) if transpose else pixels


def finish(pixels: NDArray[Any], colour: bool) -> NDArray[Any]:
    """Return (H, W, C) if `colour`, else grey (H, W): contiguous and in native byte order."""
    if pixels.ndim == 2:
        pixels = pixels[..., None] if colour else pixels
    elif not colour:
        if pixels.shape[2] not in (1, 3, 4):
            raise no_grey(pixels.shape[2])
        pixels = channels_to_grey(pixels)
    return with_missing(np.ascontiguousarray(pixels, pixels.dtype.newbyteorder("=")), missing_in(pixels))


def no_grey(channels: int) -> ValueError:
    """Return the error for bands that are not colours."""
    return ValueError(
        f"its {channels} channels have no grey equivalent; read them all with colour=True, or "
        f"describe them with Channels (channels={channels}). "
        "If it is a .npy file whose channels come first, or a stack of images, pass np.load(path, mmap_mode='r')"
    )


def lossy_overlay(compression: str) -> ValueError:
    """Return the error for a mask or label image that was saved as a photograph."""
    return ValueError(
        f"{compression} compression can alter the values of a mask or label image; save it as PNG from the original"
    )
