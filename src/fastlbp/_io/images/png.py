"""PNG files: the common forms by a short cut, and what Pillow alone would refuse or cut to 8 bits."""

from __future__ import annotations

import io
import struct
import zlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, BinaryIO

import deflate

from fastlbp._io.extras import require
from fastlbp._io.images.missing import with_missing
from fastlbp._io.images.pillow import from_pillow, image_module, orientation
from fastlbp._io.images.rules import SHORT_CUT_PIXELS, upright

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from PIL.ImageFile import ImageFile

PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"

# By bit depth and colour type: Pillow's mode, its name for the stored form, and the bytes of a pixel.
_COMMON_FORMS = {
    (8, 0): ("L", "L", 1),
    (8, 2): ("RGB", "RGB", 3),
    (8, 4): ("LA", "LA", 2),
    (8, 6): ("RGBA", "RGBA", 4),
    (16, 0): ("I;16", "I;16B", 2),
}
_TEXT_CHUNKS = (b"tEXt", b"zTXt", b"iTXt")
_ORIENTATION_KEYWORDS = (b"exif\0", b"Raw profile type exif\0", b"xmp\0", b"XML:com.adobe.xmp\0")
_INERT_CHUNKS = frozenset(b"iCCP sRGB gAMA cHRM cICP sBIT bKGD pHYs tIME IEND".split())


def _chunks(file: BinaryIO) -> Iterator[tuple[bytes, int]]:
    """Yield each chunk's type and size, with `file` at its start.

    A chunk has 4 bytes of length, 4 of type, its content, and 4 bytes of checksum.
    """
    start, kind = file.seek(len(PNG_SIGNATURE)), b""
    while kind != b"IEND" and len(head := file.read(8)) == 8:
        length, kind = struct.unpack(">I4s", head)
        file.seek(start)
        yield kind, length + 12
        start = file.seek(start + length + 12)


def _is_inert(kind: bytes, chunk: bytes) -> bool:
    """Tell whether a chunk has no bearing on the pixels that we return."""
    return kind in _INERT_CHUNKS or (kind in _TEXT_CHUNKS and not chunk.startswith(_ORIENTATION_KEYWORDS, 8))


def decode_common_png(data: bytes, colour: bool) -> NDArray[Any] | None:
    """Decode a PNG file that holds pixels and nothing else that matters, or return None.

    Most of the time goes into inflating, which libdeflate does several times as fast as zlib. Pillow then
    undoes the rows' filters. It takes them only as a zlib stream, so they are wrapped in an uncompressed one.
    """
    file, header, parts, kind = io.BytesIO(data), b"", [], b""
    for kind, size in _chunks(file):
        chunk = file.read(size)
        if kind == b"IDAT":
            parts.append(chunk[8:-4])
        elif zlib.crc32(chunk[4:-4]) != int.from_bytes(chunk[-4:]):
            return None
        elif kind == b"IHDR":
            header += chunk[8:-4]
        elif not _is_inert(kind, chunk):
            return None
    if len(header) != 13 or kind != b"IEND":
        return None
    width, height, depth, colour_type, *methods = struct.unpack(">2I5B", header)
    is_interlaced_or_unknown = any(methods)
    form = _COMMON_FORMS.get((depth, colour_type))
    if form is None or is_interlaced_or_unknown or not 0 < width * height <= SHORT_CUT_PIXELS:
        return None
    mode, stored_mode, pixel_bytes = form
    size = height * (1 + width * pixel_bytes)  # Each row starts with the number of its filter.
    try:
        rows = deflate.zlib_decompress(b"".join(parts), size)
        if len(rows) != size:
            return None
        image = image_module().frombytes(
            mode, (width, height), _uncompressed_stream(rows), "zip", stored_mode
        )
    except (deflate.DeflateError, ValueError):
        return None
    return from_pillow(image, colour=colour)


def _uncompressed_stream(rows: bytearray) -> bytes:
    """Wrap bytes as the start of a zlib stream. Pillow stops at the last row, so it needs no end or checksum.

    A library's compressor would hand over the GIL, which costs threads more than this copy does.
    """
    parts: list[bytes | memoryview] = [b"\x78\x01"]
    for start in range(0, len(rows), 0xFFFF):
        block = memoryview(rows)[start : start + 0xFFFF]
        parts += struct.pack("<BHH", 0, len(block), len(block) ^ 0xFFFF), block
    return b"".join(parts)


def without_large_metadata(file: BinaryIO) -> BinaryIO:
    """Return the file at its start, without a colour profile or comments that might inflate to over 1 MB.

    Pillow refuses those. Deflate packs at most 1,032 to 1, so a chunk of under 1,000 bytes is safe.
    """
    if any(kind in (b"iCCP", *_TEXT_CHUNKS) and size >= 1000 for kind, size in _chunks(file)):
        smaller = io.BytesIO()
        smaller.write(PNG_SIGNATURE)
        for kind, size in _chunks(file):
            chunk = file.read(size)
            if kind == b"IEND" or not _is_inert(kind, chunk):
                smaller.write(chunk)
        file = smaller
    file.seek(0)
    return file


def decode_deep_png(image: ImageFile, file: BinaryIO) -> NDArray[Any]:
    """Decode 16-bit colour or grey with alpha, which Pillow cuts to 8 bits."""
    if image.tell():
        raise ValueError("only page 0 of an animated 16-bit colour PNG can be read")
    codecs = require("imagecodecs", "tiff", "a 16-bit PNG with colour or alpha")
    image.load()  # This finds truncation, and EXIF that follows the pixels.
    file.seek(0)
    pixels = codecs.png_decode(file.read())
    if pixels.shape[2] in (2, 4):
        pixels = with_missing(pixels[..., :-1], pixels[..., -1] == 0)
    return upright(pixels, orientation(image))
