"""JPEG files: the common forms by a short cut, and the deep ones that Pillow refuses."""

from __future__ import annotations

import functools
import struct
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastlbp._io.extras import require
from fastlbp._io.images.colour import rgb_bytes_to_grey
from fastlbp._io.images.pillow import MAYBE_TURNED, image_module, orientation
from fastlbp._io.images.rules import SHORT_CUT_PIXELS, check_size, upright

if TYPE_CHECKING:
    from numpy.typing import NDArray

JPEG_SIGNATURE = b"\xff\xd8\xff"

# The second byte of a marker, which starts a segment of the file.
_BASELINE_FRAME, _SCAN, _METADATA = 0xC0, 0xDA, 0xE1
_FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_END = b"\xff\xd9"

_per_thread = threading.local()


class Header(NamedTuple):
    """What a JPEG file says before its pixels."""

    frame: int  # the marker that tells how the pixels are coded
    bits: int
    height: int
    width: int
    channels: int
    metadata: list[bytes]  # EXIF and XMP
    end: int


def read_header(data: bytes) -> Header | None:
    """Walk the segments up to the pixels. Return None if they are damaged, or go on beyond `data`."""
    start, frame = 2, 0
    metadata: list[bytes] = []
    try:
        while data[start] == 0xFF:
            marker, end = data[start + 1], start + 2 + (data[start + 2] << 8) + data[start + 3]
            if marker == _SCAN and frame:
                kind, bits, height, width, channels = struct.unpack_from(">xB2xBHHB", data, frame)
                return Header(kind, bits, height, width, channels, metadata, end)
            if marker in _FRAMES:
                frame = start
            elif marker == _METADATA:
                metadata.append(data[start + 4 : end])
            start = end
    except (IndexError, struct.error):
        pass
    return None


@functools.cache
def _simplejpeg_decoder() -> Callable[..., NDArray[np.uint8]] | None:
    try:
        from simplejpeg import decode_jpeg  # type: ignore[import-untyped]
    except ImportError:  # It has no wheel for some platforms. Pillow gives the same pixels there.
        return None
    return decode_jpeg  # type: ignore[no-any-return]


def _scratch(size: int) -> bytearray:
    """Return this thread's memory for colours on their way to grey. Fresh pages would be slow to touch."""
    if len(getattr(_per_thread, "scratch", b"")) < size:
        _per_thread.scratch = bytearray(size)
    scratch: bytearray = _per_thread.scratch
    return scratch


def decode_common_jpeg(data: bytes, colour: bool) -> NDArray[Any] | None:
    """Decode an upright baseline JPEG file in grey or colour, or return None.

    simplejpeg and Pillow both decode with libjpeg-turbo, but on a small file Pillow spends as long again in
    Python.
    """
    header, decode = read_header(data), _simplejpeg_decoder()
    if header is None or decode is None:
        return None
    frame, bits, height, width, channels, metadata, _ = header
    if frame != _BASELINE_FRAME or bits != 8 or channels not in (1, 3) or height * width > SHORT_CUT_PIXELS:
        return None
    for segment in metadata:
        if b"tiff:Orientation" in segment or MAYBE_TURNED.search(segment):
            return None
    try:
        if channels == 1 or colour:
            pixels = decode(data, "GRAY" if channels == 1 else "RGB")
        else:
            pixels = decode(data, "RGBX", buffer=_scratch(4 * height * width))
    except ValueError:  # Even for damage that libjpeg-turbo could pass over, such as truncation.
        return None
    if colour:
        return pixels
    if channels == 1:
        return pixels.reshape(height, width)
    return rgb_bytes_to_grey(pixels)  # The file's own luma differs a little from that.


def decode_deep_jpeg(data: bytes, header: Header) -> NDArray[Any]:
    """Decode a JPEG file of other than 8 bits a sample, as medical and scientific cameras write."""
    check_size(header.height, header.width)
    if header.channels not in (1, 3):
        raise ValueError(f"a {header.bits}-bit JPEG must be grey or RGB, got {header.channels} channels")
    if data.find(_END, header.end) < 0:  # The decoder would fill in the rest.
        raise OSError("the file is truncated")
    pixels = require("imagecodecs", "tiff", f"a {header.bits}-bit JPEG").jpeg8_decode(data)
    carrier = image_module().Image()  # It holds the metadata, so that Pillow finds the orientation as usual.
    for segment in reversed(header.metadata):
        carrier.info["exif" if segment.startswith(b"Exif\0\0") else "xmp"] = segment
    return upright(pixels, orientation(carrier))
