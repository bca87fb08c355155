"""The short cuts for common PNG and JPEG files give what the general decoder gives, or leave the file to it."""

import io
import sys

import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from fastlbp import read_image, to_grey
from fastlbp._io.images import jpeg
from fastlbp._io.images.png import decode_common_png

RGBA = np.random.default_rng(0).integers(0, 256, (37, 53, 4), np.uint8)
XMP = '<x:xmpmeta><rdf:Description tiff:Orientation="3"/></x:xmpmeta>'


def encoded(image, form, **options):
    file = io.BytesIO()
    image.save(file, form, **options)
    return file.getvalue()


def outcome(path, **options):
    """The pixels and which are missing, or the error. Naming the page rules out the short cut."""
    try:
        pixels = read_image(path, **options)
    except (OSError, ValueError) as error:
        return str(error)
    return pixels.dtype, pixels.shape, np.asarray(pixels).tobytes(), np.ma.getmaskarray(pixels).tobytes()


def assert_both_ways_agree(path, data):
    path.write_bytes(data)
    for colour in (False, True):
        assert outcome(path, colour=colour) == outcome(path, colour=colour, page=0)


@pytest.mark.parametrize("size", [(1, 1), (2, 9), (5, 3), (16, 16), (53, 37), (640, 480)])
@pytest.mark.parametrize("quality", [10, 100])
@pytest.mark.parametrize(
    ("mode", "options"),
    [("L", {}), ("RGB", {"keep_rgb": True}), *(("RGB", {"subsampling": n}) for n in range(3))],
)
def test_jpeg(tmp_path, size, quality, mode, options):
    pytest.importorskip("simplejpeg")
    pixels = np.resize(RGBA, (size[1], size[0], 3))
    data = encoded(Image.fromarray(pixels).convert(mode), "JPEG", quality=quality, **options)
    assert jpeg.decode_common_jpeg(data, False) is not None
    assert_both_ways_agree(tmp_path / "a.jpg", data)


@pytest.mark.parametrize("size", [(1, 1), (53, 37), (640, 480)])
@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA", "I;16"])
def test_png(tmp_path, size, mode):
    noise = np.random.default_rng(0).bytes(4 * size[0] * size[1])
    text = PngImagePlugin.PngInfo()
    text.add_text("Software", "a scanner")
    data = encoded(Image.frombytes(mode, size, noise), "PNG", pnginfo=text, dpi=(300, 300))
    assert decode_common_png(data, False) is not None
    assert_both_ways_agree(tmp_path / "a.png", data)


@pytest.mark.parametrize("form", ["PNG", "JPEG"])
def test_damaged_files(tmp_path, form):
    data = encoded(Image.fromarray(RGBA[:16, :16, :3]), form)
    for position in [*range(0, len(data), 7), *range(len(data) - 20, len(data))]:
        assert_both_ways_agree(tmp_path / "a", data[:position])
        changed = bytes([data[position] ^ 4])
        assert_both_ways_agree(tmp_path / "a", data[:position] + changed + data[position + 1 :])


@pytest.mark.parametrize("form", ["PNG", "JPEG"])
def test_orientation_in_xmp(tmp_path, form):
    image, text = Image.fromarray(RGBA[..., 0]), PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", XMP, zip=True)
    image.save(tmp_path / "turned", form, xmp=XMP.encode(), pnginfo=text)
    image.save(tmp_path / "plain", form)
    np.testing.assert_array_equal(read_image(tmp_path / "turned"), read_image(tmp_path / "plain")[::-1, ::-1])


def test_a_transparent_colour_is_missing(tmp_path):
    Image.fromarray(RGBA[..., 0]).save(tmp_path / "a.png", transparency=int(RGBA[0, 0, 0]))
    np.testing.assert_array_equal(read_image(tmp_path / "a.png").mask, RGBA[..., 0] == RGBA[0, 0, 0])


def test_jpeg_without_simplejpeg(tmp_path, monkeypatch):
    Image.fromarray(RGBA[..., :3]).save(tmp_path / "a.jpg")
    expected = to_grey(read_image(tmp_path / "a.jpg", colour=True))
    monkeypatch.setitem(sys.modules, "simplejpeg", None)
    monkeypatch.setattr(jpeg, "_simplejpeg_decoder", jpeg._simplejpeg_decoder.__wrapped__)
    np.testing.assert_array_equal(read_image(tmp_path / "a.jpg"), expected)
