"""TIFF: by Pillow where it gives the file's true pixels, else segment by segment with tifffile."""

from __future__ import annotations

import itertools
import logging
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from fastlbp._io.extras import require
from fastlbp._io.images.missing import NODATA_TAG, is_nodata, missing_in, nodata_value, with_missing
from fastlbp._io.images.pieces import PiecewiseImage
from fastlbp._io.images.pillow import from_pillow
from fastlbp._io.images.rules import (
    ORIENTATION_TAG,
    check_size,
    finish,
    lossy_overlay,
    no_grey,
    turns,
    upright,
)
from fastlbp._io.images.tiff_pages import Address, Directory, choose_directory, locate, mask_of, page_at

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from PIL.TiffImagePlugin import TiffImageFile

TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")

_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB, _PALETTE, _CMYK, _YCBCR = 0, 1, 2, 3, 5, 6  # Photometric tag
_UNSPECIFIED, _PREMULTIPLIED, _ALPHA = 0, 1, 2  # ExtraSamples tag
_TRANSPARENCY_MASK = 4  # Photometric tag

# Compression tag
_UNCOMPRESSED, _JPEG, _LERC = 1, 7, 34887
_PILLOW_MAY_LACK = (34925, 50000)  # LZMA and Zstd
_PHOTOGRAPHIC = {  # These may lose detail, and Pillow lacks all but JPEG.
    **dict.fromkeys((6, _JPEG, 33007, 34892), "JPEG"),
    **dict.fromkeys((33003, 33004, 33005, 34712), "JPEG 2000"),
    **dict.fromkeys((22610, 34934), "JPEG XR"),
    **dict.fromkeys((50002, 52546), "JPEG XL"),
    **dict.fromkeys((34927, 50001), "WebP"),
}
_IMAGE_DEPTH_TAG = 32997


def has_tiff_extra() -> bool:
    """Tell whether tifffile and its codecs are installed."""
    return all(find_spec(name) for name in ("tifffile", "imagecodecs"))


def read_tiff(path: str, file: BinaryIO, colour: bool, page: int | None, level: int) -> NDArray[Any]:
    """Decode one page of the TIFF file `path`, which is open as `file`."""
    found = _open_with_pillow(file, colour, page) if level == 0 else None
    if found is None:
        return open_tiff(path, colour, page, level).whole()
    image, dtype = found
    return from_pillow(image, colour=colour).astype(dtype, copy=False)


def _open_with_pillow(
    file: BinaryIO, colour: bool, page: int | None
) -> tuple[TiffImageFile, np.dtype[Any]] | None:
    """Return a page and the dtype of its samples, or None if only tifffile can read it rightly."""
    from PIL.Image import DecompressionBombError, DecompressionBombWarning
    from PIL.TiffImagePlugin import TiffImageFile

    if file.read(4) == b"MM\0+":  # Pillow takes a big-endian BigTIFF for a damaged file, and warns.
        return None
    file.seek(0)
    try:
        image = TiffImageFile(file)
        directories = [_pillow_directory(image, index) for index in range(image.n_frames)]
    except (SyntaxError, OSError, ValueError, TypeError, EOFError, KeyError, struct.error):
        return None  # Pillow does not know this layout; tifffile does, or says what is wrong.
    except (DecompressionBombError, DecompressionBombWarning):
        return None  # Our own limit is higher.
    description = str(directories[0].description)
    if colour and len(directories) > 1 and ("\nchannels=" in description or "<OME" in description):
        return None
    image.seek(choose_directory(directories, page))
    check_size(image.height, image.width)
    dtype = _dtype_if_pillow_suffices(image)
    return None if dtype is None else (image, dtype)


def _pillow_directory(image: TiffImageFile, index: int) -> Directory:
    from PIL.ExifTags import Base as Tag

    image.seek(index)
    tags = image.tag_v2
    return Directory(
        tags.get(Tag.NewSubfileType, 0),
        tags[Tag.ImageLength],
        tags[Tag.ImageWidth],
        Tag.TileWidth in tags,
        tags.get(Tag.ImageDescription),
    )


def _dtype_if_pillow_suffices(image: TiffImageFile) -> np.dtype[Any] | None:
    """Return the samples' dtype (Pillow widens or wraps some), or None if Pillow would misread them."""
    from PIL import Image
    from PIL.ExifTags import Base as Tag

    tags = image.tag_v2
    bits = max(tags.get(Tag.BitsPerSample, (1,)))
    kind = "uif"[tags.get(Tag.SampleFormat, (1,))[0] - 1]
    samples = tags.get(Tag.SamplesPerPixel, 1)
    compression = tags.get(Tag.Compression, _UNCOMPRESSED)
    photometric = tags.get(Tag.PhotometricInterpretation)
    deep = bits > 8

    loses_samples = samples != len(image.getbands()) or _UNSPECIFIED in tags.get(Tag.ExtraSamples, ())
    loses_depth = (deep and samples > 1) or tags.get(_IMAGE_DEPTH_TAG, 1) > 1
    forgets_to_invert = deep and photometric == _WHITE_IS_ZERO
    swaps_twice = deep and kind != "u" and tags.prefix == b"MM" and compression != _UNCOMPRESSED
    mixes_planes = tags.get(Tag.PlanarConfiguration) == 2 and image.mode not in ("RGB", "CMYK", "L")
    warns = image.height * image.width > (Image.MAX_IMAGE_PIXELS or np.inf)
    # Two JPEG decoders may round differently, and the whole must equal the pieces.
    may_differ = compression == _JPEG and has_tiff_extra()
    lacks_codec = _PHOTOGRAPHIC.get(compression, "JPEG") != "JPEG" or (
        compression in _PILLOW_MAY_LACK and has_tiff_extra()
    )
    has_absent_tiles = 0 in tags.get(Tag.TileByteCounts, tags.get(Tag.StripByteCounts, ()))
    is_thumbnail = Tag.SubIFDs in tags and tags.get(Tag.NewSubfileType, 0) & 1
    darkens_palette = photometric == _PALETTE and max(tags[Tag.ColorMap]) < 256
    ignores_subsampling = photometric == _YCBCR and compression == _UNCOMPRESSED
    misses_nodata = NODATA_TAG in tags and (
        (kind, bits) in (("i", 8), ("u", 32)) or photometric == _WHITE_IS_ZERO or image.has_transparency_data
    )
    if any((
        loses_samples, loses_depth, forgets_to_invert, swaps_twice, mixes_planes, warns, may_differ, lacks_codec,
        has_absent_tiles, is_thumbnail, darkens_palette, ignores_subsampling, misses_nodata,
    )):  # fmt: skip
        return None
    return np.dtype(f"{kind}{(bits + 7) // 8}")


def open_tiff(
    path: str, colour: bool, page: int | None = None, level: int = 0, *, stored: bool = False
) -> PiecewiseImage:
    """Open one page through tifffile, decoding nothing yet. `stored` neither inverts it nor applies a palette."""
    with opened_tiff(path) as tiff:
        addresses = locate(tiff, colour, page, level)
        first = page_at(tiff, addresses[0])
        mask = mask_of(tiff, addresses[0])
        height, width = first.imagelength, first.imagewidth
        if turns(first.tags.valueof(ORIENTATION_TAG))[2]:
            height, width = width, height
    return PiecewiseImage.of(
        path, height, width, partial(_read_piece, os.path.abspath(path), addresses, mask, colour, stored)
    )


def open_tiff_overlay(path: str, file: BinaryIO, labels: bool) -> PiecewiseImage | TiffImageFile:
    """Open a mask or label image as its stored values, or as a Pillow image where Pillow has to read it."""
    from PIL.TiffImagePlugin import TiffImageFile

    if not has_tiff_extra() and (found := _open_with_pillow(file, True, None)):
        return found[0]
    with opened_tiff(path) as tiff:
        address = locate(tiff, True, None, 0)[0]
        page = page_at(tiff, address)
        refuse_lossy_tiff(page.compression)
        # Unless index 0 is black, the background depends on which colours occur.
        needs_colours = page.photometric == _PALETTE and not labels and page.colormap[:, 0].any()
        if not (needs_colours and address == (0,) and all(page.databytecounts)):
            return open_tiff(path, True, stored=True)
    file.seek(0)
    return TiffImageFile(file)


def refuse_lossy_tiff(compression: int) -> None:
    """Refuse a mask or label image whose Compression tag names a method made for photographs."""
    if compression in _PHOTOGRAPHIC:
        raise lossy_overlay(_PHOTOGRAPHIC[compression])


def largest_segment(path: str) -> int:
    """Return the most pixels that have to be decoded to get at one."""
    with opened_tiff(path) as tiff:
        return max((1 if p.is_final else int(np.prod(_segment_size(p))) for p in tiff.pages), default=0)


@contextmanager
def opened_tiff(path: str) -> Iterator[Any]:
    purpose = "a TIFF that Pillow cannot read whole (deep colour, many bands, very large or damaged)"
    require("imagecodecs", "tiff", purpose)
    tifffile = require("tifffile", "tiff", purpose)

    # Each time it opens the file, tifffile complains of common nodata tags. We parse that tag ourselves.
    def is_worth_logging(record: logging.LogRecord) -> bool:
        return "GDAL_NODATA" not in record.getMessage()

    logger = logging.getLogger("tifffile")
    logger.addFilter(is_worth_logging)
    try:
        # Without the is_ flags, tifffile gives some microscopes' pages as bare frames that have no tags.
        with tifffile.TiffFile(path, is_lsm=False, is_scanimage=False) as tiff:
            yield tiff
    finally:
        logger.removeFilter(is_worth_logging)


def _read_piece(
    path: str,
    addresses: list[Address],
    mask: Address | None,
    colour: bool,
    stored: bool,
    rows: slice,
    columns: slice,
) -> NDArray[Any]:
    with opened_tiff(path) as tiff:
        parts = [read_page(page_at(tiff, address), colour, stored, rows, columns) for address in addresses]
        if mask is not None:
            hidden = read_page(page_at(tiff, mask), True, True, rows, columns) == 0
            if hidden.any():
                parts = [with_missing(np.asarray(part), np.ma.getmaskarray(part) | hidden) for part in parts]
    join = np.concatenate if all(missing_in(part) is None for part in parts) else np.ma.concatenate
    return finish(parts[0] if len(parts) == 1 else join(parts, axis=2), colour)


def read_page(page: Any, colour: bool, stored: bool, rows: slice, columns: slice) -> NDArray[Any]:
    if page.imagedepth > 1:
        raise ValueError(f"it is a volume of {page.imagedepth} slices; save each as a page or a file")
    if page.dtype is None or page.dtype.kind not in "buif":
        raise ValueError(f"its {page.bitspersample}-bit samples are not integers or real floats")
    if page.photometric == _YCBCR and page.compression != _JPEG:
        raise ValueError("YCbCr without JPEG compression is not supported here; save it as RGB or grey")
    orientation = page.tags.valueof(ORIENTATION_TAG)
    reverse_rows, reverse_columns, transpose = turns(orientation)
    if transpose:
        rows, columns = columns, rows
    if reverse_rows:
        rows = slice(page.imagelength - rows.stop, page.imagelength - rows.start)
    if reverse_columns:
        columns = slice(page.imagewidth - columns.stop, page.imagewidth - columns.start)
    is_plain = page.is_final and all(page.databytecounts)
    nodata = nodata_value(page.tags.valueof(NODATA_TAG))
    planes = _map_planes(page, rows, columns) if is_plain else _decode_planes(page, rows, columns, nodata)
    extras = _extra_samples(page)
    samples = np.concatenate(list(planes), axis=-1)
    missing = None if nodata is None else is_nodata(samples, nodata)
    as_stored = stored and page.photometric in (_WHITE_IS_ZERO, _BLACK_IS_ZERO, _PALETTE, _TRANSPARENCY_MASK)
    pixels = (
        samples[..., :1] if as_stored and _UNSPECIFIED not in extras else _interpret(page, samples, colour)
    )
    if missing is not None and missing.shape != pixels.shape:
        missing = np.asarray(missing[..., : pixels.shape[2]].any(axis=2, keepdims=True))
    for index, use in enumerate(extras, samples.shape[2] - len(extras)):
        if use != _UNSPECIFIED:
            transparent = samples[..., index, None] == 0
            missing = transparent if missing is None else missing | transparent
    return upright(with_missing(pixels, missing), orientation)


def _extra_samples(page: Any) -> tuple[int, ...]:
    """Tell what each sample after the colours is for. OpenCV writes RGBA without saying so."""
    if page.extrasamples or page.photometric != _RGB:
        return tuple(page.extrasamples)
    return (_ALPHA,) if page.samplesperpixel == 4 else (_UNSPECIFIED,) * (page.samplesperpixel - 3)


def _map_planes(page: Any, rows: slice, columns: slice) -> NDArray[Any]:
    """Return (planes, rows, columns, samples) of a page that is stored as one plain array."""
    tiff, offset = page.parent, page.dataoffsets[0]
    if offset + page.nbytes > tiff.filehandle.size:
        raise OSError("the file is truncated")
    dtype = page.dtype.newbyteorder(tiff.byteorder)
    return np.asarray(np.memmap(tiff.filehandle.path, dtype, "r", offset, page.shaped)[:, 0, rows, columns])


def _segment_size(page: Any) -> tuple[int, int]:
    return (page.tilelength, page.tilewidth) if page.is_tiled else (page.rowsperstrip, page.imagewidth)


def _decode_planes(page: Any, rows: slice, columns: slice, nodata: float | None) -> NDArray[Any]:
    """Return (planes, rows, columns, samples), decoding the tiles or strips that they touch one by one."""
    planes, _, height, width, samples = page.shaped
    tall, wide = _segment_size(page)
    check_size(tall, wide)
    down, across = -(-height // tall), -(-width // wide)
    file = page.parent.filehandle
    out = np.empty((planes, rows.stop - rows.start, columns.stop - columns.start, samples), page.dtype)
    for plane, (i, rows_in, rows_out), (j, columns_in, columns_out) in itertools.product(
        range(planes), _overlaps(rows, tall), _overlaps(columns, wide)
    ):
        index = (plane * down + i) * across + j
        offset, size = page.dataoffsets[index], page.databytecounts[index]
        if offset + size > file.size:
            raise OSError("the file is truncated")
        if size == 0:  # A sparse file leaves out its blank tiles.
            out[plane, rows_out, columns_out] = _blank(page.dtype, nodata)
            continue
        file.seek(offset)
        data = file.read(size)  # Before `page.decode` is first looked up, which moves the file position.
        segment = page.decode(data, index, jpegtables=page.jpegtables, jpegheader=page.jpegheader)
        values = segment[0][0]
        if page.compression == _LERC and page.dtype.kind == "f":
            values = _with_lerc_gaps(values, data)
        out[plane, rows_out, columns_out] = values[rows_in, columns_in]
    return out


def _blank(dtype: np.dtype[Any], nodata: float | None) -> float:
    """Return the value of an absent tile: nodata, or 0 if there is none that `dtype` can hold."""
    if nodata is None or dtype.kind == "b":
        return 0
    if dtype.kind == "f":
        largest = float(np.finfo(dtype).max)
        return min(max(nodata, -largest), largest) if np.isfinite(nodata) else nodata
    return nodata if np.iinfo(dtype).min <= nodata <= np.iinfo(dtype).max else 0


def _with_lerc_gaps(values: NDArray[Any], data: bytes) -> NDArray[Any]:
    """Put back the NaN that LERC stores as a separate mask, which tifffile turns into zeros."""
    valid = require("imagecodecs", "tiff", "LERC").lerc_decode(data, masks=True)[1]
    return values if valid is None else np.where(valid.reshape(*values.shape[:2], -1), values, np.nan)


def _overlaps(span: slice, size: int) -> Iterator[tuple[int, slice, slice]]:
    """Yield each segment that `span` touches, with the shared part as the segment and the span index it."""
    for start in range(span.start // size * size, span.stop, size):
        low, high = max(start, span.start), min(start + size, span.stop)
        yield start // size, slice(low - start, high - start), slice(low - span.start, high - span.start)


def _interpret(page: Any, samples: NDArray[Any], colour: bool) -> NDArray[Any]:
    """Turn stored (H, W, samples) into grey, RGB or bands without alpha, by the arithmetic of Pillow."""
    photometric, extras = page.photometric, _extra_samples(page)
    if photometric == _PALETTE:
        shift = 8 if page.colormap.max() > 255 else 0  # As in libtiff: some writers store 8-bit entries.
        palette: NDArray[np.uint8] = (page.colormap.T >> shift).astype(np.uint8)
        return palette.take(samples[..., 0], axis=0)
    if page.bitspersample < 8:
        samples = samples.astype(np.uint8) * np.uint8(255 // (2**page.bitspersample - 1))
    unsigned = samples.dtype.kind == "u" and samples.dtype.itemsize <= 4
    white = 2 ** max(page.bitspersample, 8) - 1

    if photometric == _CMYK and unsigned and samples.shape[2] >= 4:
        light = white - samples[..., :4].astype(np.uint64)
        return np.asarray((light[..., :3] * light[..., 3:] + white // 2) // white, samples.dtype)
    is_rgb = photometric == _RGB or (photometric == _YCBCR and page.compression == _JPEG)
    if not is_rgb and photometric not in (_WHITE_IS_ZERO, _BLACK_IS_ZERO):
        raise ValueError(f"its colour space {photometric!r} is not supported here; save it as RGB or grey")
    if unsigned and extras[:1] == (_PREMULTIPLIED,):
        count = 3 if is_rgb else 1
        alpha = samples[..., count : count + 1]
        straight = samples[..., :count].astype(np.uint64) * white // np.maximum(alpha, 1)
        samples[..., :count] = np.minimum(straight, white) * (alpha > 0)
    if is_rgb and not (colour and _UNSPECIFIED in extras):
        return samples[..., :3]

    alphas = [i for i, use in enumerate(extras, samples.shape[2] - len(extras)) if use != _UNSPECIFIED]
    bands = np.delete(samples, alphas, axis=2) if alphas else samples
    if not colour and bands.shape[2] not in (1, 3):
        raise no_grey(bands.shape[2])
    if photometric == _WHITE_IS_ZERO:
        bands = white - bands if unsigned else -bands if bands.dtype.kind == "f" else ~bands
    return bands
