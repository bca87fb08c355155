"""Pillow's images as arrays."""

from __future__ import annotations

import functools
import re
import struct
from types import ModuleType
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from fastlbp._io.images.missing import NODATA_TAG, is_nodata, nodata_value, with_missing
from fastlbp._io.images.rules import ORIENTATION_TAG, finish, upright

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from PIL.Image import Image
    from PIL.ImageFile import ImageFile

# Parsing EXIF adds a tenth to a small JPEG. It is skipped unless the orientation tag's number occurs, in
# either byte order, other than in the entry that says "upright".
MAYBE_TURNED = re.compile(rb"\x12\x01(?!\x03\0\x01\0\0\0\x01\0)|\x01\x12(?!\0\x03\0\0\0\x01\0\x01)")
_OTHER_METADATA = frozenset({"Raw profile type exif", "xmp", "XML:com.adobe.xmp"})


@functools.cache
def image_module() -> ModuleType:
    """Import `PIL.Image` when it is first needed. An import statement for each file would be slower."""
    from PIL import Image

    return Image


def from_pillow(image: Image, *, colour: bool = False) -> NDArray[Any]:
    """Convert a Pillow image as `read_image` converts a file, EXIF orientation included.

    Parameters
    ----------
    image : PIL.Image.Image
        In any mode. Of several frames, the current one is taken.
    colour : bool
        Keep the channels instead of converting to grey.

    Returns
    -------
    ndarray
        (H, W), or with `colour` (H, W, 3) for colour and palette images and (H, W, 1) for grey ones.
        It may be read-only, and is a masked array if any pixel is fully transparent or nodata.
    """
    pixels = np.asarray(_grey_or_rgb(image, colour))
    if image.has_transparency_data:
        pixels = with_missing(pixels, _transparent(image))
    elif (nodata := nodata_value(getattr(image, "tag_v2", {}).get(NODATA_TAG))) is not None:
        stored = np.atleast_3d(np.asarray(image))
        missing = is_nodata(stored, nodata)
        pixels = with_missing(pixels, missing if pixels.ndim == 3 else np.asarray(missing.any(axis=2)))
    return finish(upright(pixels, orientation(image)), colour)


def _transparent(image: Image) -> NDArray[np.bool_]:
    if image.mode[0] in "IF":
        return np.asarray(np.asarray(image) == image.info["transparency"])
    if image.mode not in ("LA", "La", "PA", "RGBA", "RGBa"):
        image = image.convert("RGBA")
    return np.asarray(np.asarray(image.getchannel(len(image.getbands()) - 1)) == 0)


def _grey_or_rgb(image: Image, colour: bool) -> Image:
    image.load()
    if image.mode[0] in "IF":  # Converting would clip these to 8 bits.
        return image
    if image.mode in ("La", "RGBa"):
        image = image.convert(image.mode.upper())
    elif image.mode == "P" and "transparency" in image.info:  # Pillow warns on any other route.
        image = image.convert("RGBA")
    elif image.mode not in ("1", "L", "LA", "P", "RGB", "RGBA"):
        image = image.convert("RGB")
    mode = "RGB" if colour and image.mode not in ("1", "L", "LA") else "L"
    return image if image.mode == mode else image.convert(mode)


def orientation(image: Image) -> object:
    """Return the EXIF orientation of a loaded image. Pillow has already turned a TIFF."""
    try:
        maybe = MAYBE_TURNED.search(image.info.get("exif", b"")) or _OTHER_METADATA.intersection(image.info)
        return image.getexif().get(ORIENTATION_TAG) if maybe and image.format != "TIFF" else None
    except (SyntaxError, ValueError, TypeError, struct.error):
        return None  # Viewers too show an image with broken EXIF as it is stored.


def identify(file: BinaryIO, signature: bytes) -> ImageFile:
    """Parse the header of the image file that starts with `signature`.

    `PIL.Image.open` would apply Pillow's own pixel limit, which only a global setting lifts, and would
    try formats whose depth it drops without a word.
    """
    for prefixes, decoder in _decoders():
        if signature.startswith(prefixes):
            return decoder(file)
    if not signature:
        raise OSError("the file is empty")
    raise OSError(
        "it is not a PNG, JPEG, TIFF, BMP, GIF, WebP, PBM/PGM/PPM, Sun raster or .npy image; "
        "a scan or a video needs a descriptor under TOP, such as lbp-top"
    )


@functools.cache
def _decoders() -> list[tuple[bytes | tuple[bytes, ...], type[ImageFile]]]:
    from PIL.BmpImagePlugin import BmpImageFile
    from PIL.GifImagePlugin import GifImageFile
    from PIL.JpegImagePlugin import JpegImageFile
    from PIL.PngImagePlugin import PngImageFile
    from PIL.PpmImagePlugin import PpmImageFile
    from PIL.SunImagePlugin import SunImageFile
    from PIL.WebPImagePlugin import WebPImageFile

    return [
        (b"\x89PNG", PngImageFile),
        (b"\xff\xd8\xff", JpegImageFile),  # It sees the main picture only, not a camera's MPO previews.
        (b"BM", BmpImageFile),
        (b"GIF8", GifImageFile),
        (b"RIFF", WebPImageFile),
        ((b"P1", b"P4", b"Pf"), PpmImageFile),
        (b"\x59\xa6\x6a\x95", SunImageFile),
    ]
