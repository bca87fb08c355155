import re
import struct
import sys
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps, PngImagePlugin

from fastlbp._io.images.decoding import from_pillow, read_image
from fastlbp._io.images.grey import to_grey

pytestmark = pytest.mark.filterwarnings("error")

RGB16 = np.random.default_rng(0).integers(0, 65536, (21, 34, 3), np.uint16)
RGB = (RGB16 >> 8).astype(np.uint8)
GREY = RGB[..., 0]


def assert_reads_as(path, pixels, **options):
    np.testing.assert_array_equal(
        read_image(path, colour=True, **options), np.atleast_3d(pixels), strict=True
    )
    grey = read_image(path, **options)
    np.testing.assert_array_equal(grey, to_grey(pixels), strict=True)
    assert grey.flags.writeable and grey.flags.c_contiguous


@pytest.mark.parametrize("suffix", ["png", "bmp", "tif", "ppm", "webp"])
def test_lossless_formats(tmp_path, suffix):
    path = tmp_path / f"é.{suffix}"
    Image.fromarray(RGB).save(path, lossless=True)
    assert_reads_as(path, RGB)


MODES = "1.png 1.pbm 1.tif L.png L.pgm L.jpg L.bmp LA.png LA.tif P.png P.gif P.bmp P.tif RGBA.png RGBA.tif"


@pytest.mark.parametrize("case", [*MODES.split(), "RGB.jpg", "CMYK.jpg", "CMYK.tif"])
def test_modes(tmp_path, case):
    mode, path = case.split(".")[0], tmp_path / case
    Image.fromarray(np.dstack([RGB, GREY]) if "A" in mode else RGB).convert(mode).save(path)
    with Image.open(path) as image:
        assert_reads_as(path, np.asarray(image.convert("L" if mode in ("1", "L", "LA") else "RGB")))
        np.testing.assert_array_equal(from_pillow(image), read_image(path), strict=True)


def test_palette_with_transparency(tmp_path):
    image = Image.fromarray(RGB).quantize(16)
    image.save(tmp_path / "a.png", transparency=bytes(range(16)))
    assert_reads_as(tmp_path / "a.png", np.asarray(image.convert("RGB")))


def test_sun_raster(tmp_path):
    header = struct.pack(">8I", 0x59A66A95, 34, 21, 8, GREY.size, 1, 0, 0)
    (tmp_path / "a.ras").write_bytes(header + GREY.tobytes())
    assert_reads_as(tmp_path / "a.ras", GREY)


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_16_bit_grey(tmp_path, suffix):
    Image.fromarray(RGB16[..., 0]).save(tmp_path / f"a.{suffix}")
    assert_reads_as(tmp_path / f"a.{suffix}", RGB16[..., 0])


@pytest.mark.parametrize("channels", [2, 3, 4])
def test_16_bit_colour_png(tmp_path, monkeypatch, channels):
    codecs = pytest.importorskip("imagecodecs")
    (tmp_path / "a.png").write_bytes(codecs.png_encode(np.dstack([RGB16, RGB16])[..., :channels].copy()))
    assert_reads_as(tmp_path / "a.png", RGB16[..., 0] if channels == 2 else RGB16)
    monkeypatch.setitem(sys.modules, "imagecodecs", None)
    with pytest.raises(ImportError, match=r'a\.png.*16-bit.*"tiff" extra \(pip install tifffile'):
        read_image(tmp_path / "a.png")


@pytest.mark.parametrize("magic", ["P2", "P3", "P5", "P6"])
@pytest.mark.parametrize("white", [100, 255, 4095, 65535])
def test_netpbm_samples_are_not_rescaled(tmp_path, magic, white):
    pixels = ((RGB16 if magic in ("P3", "P6") else RGB16[..., 0]) % white).astype(np.min_scalar_type(white))
    text = " ".join(map(str, pixels.flat)).encode()
    body = text if magic in ("P2", "P3") else pixels.astype(pixels.dtype.newbyteorder(">")).tobytes()
    (tmp_path / "a.pnm").write_bytes(f"{magic}\n# comment\n34 21\n{white}\n".encode() + body)
    assert_reads_as(tmp_path / "a.pnm", pixels)


@pytest.mark.parametrize("pixels", [GREY, RGB16, GREY > 9, RGB / 255, np.asfortranarray(RGB)])
def test_npy(tmp_path, pixels):
    np.save(tmp_path / "a.npy", pixels.astype(pixels.dtype.newbyteorder(">")))
    assert_reads_as(tmp_path / "a.npy", pixels)


@pytest.mark.parametrize("array", [np.zeros(4), np.zeros((0, 4)), np.zeros((4, 4, 9)), np.array([[None]])])
def test_npy_that_is_no_grey_image(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(ValueError, match=r"a\.npy"):
        read_image(tmp_path / "a.npy")


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation(tmp_path, suffix, orientation):
    exif, path = Image.Exif(), tmp_path / f"a.{suffix}"
    exif[274], exif.endian = orientation, "<" if suffix == "png" else ">"
    Image.fromarray(RGB).save(path, exif=exif)
    with open(path, "rb") as file:
        expected = ImageOps.exif_transpose(Image.open(file))
    assert expected.size == ((34, 21) if orientation < 5 else (21, 34))
    assert_reads_as(path, np.asarray(expected))
    np.testing.assert_array_equal(from_pillow(expected), read_image(path))


@pytest.mark.parametrize("suffix", ["gif", "png", "tif", "webp"])
def test_pages_must_be_chosen(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(GREY).save(path, save_all=True, append_images=[Image.fromarray(~GREY)], lossless=True)
    with pytest.raises(ValueError, match=r"2 pages.*page=0"):
        read_image(path)
    np.testing.assert_array_equal(read_image(path, page=0), GREY)
    np.testing.assert_array_equal(read_image(path, page=1), ~GREY)
    with pytest.raises(ValueError, match="from 0 to 1, got 2"):
        read_image(path, page=2)


def test_camera_previews_are_not_pages(tmp_path):
    image = Image.fromarray(RGB)
    image.save(tmp_path / "a.jpg", "MPO", save_all=True, append_images=[image.reduce(2)])
    assert read_image(tmp_path / "a.jpg").shape == GREY.shape


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("suffix", ["png", "jpg", "bmp", "gif", "webp", "ppm", "tif", "npy"])
@pytest.mark.parametrize("share", [0, 0.005, 0.03, 0.5, 0.9])
def test_truncated_files_are_errors(tmp_path, suffix, share):
    path = tmp_path / f"a.{suffix}"
    np.save(path, RGB) if suffix == "npy" else Image.fromarray(RGB).save(path)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises((OSError, ValueError), match=re.escape(str(path))):
        read_image(path)


def test_missing_file_folder_and_foreign_file(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"a\.png"):
        read_image(tmp_path / "a.png")
    with pytest.raises(OSError, match=tmp_path.name):
        read_image(tmp_path)
    (tmp_path / "a.png").write_text("<html>")
    with pytest.raises(OSError, match=r"a\.png: it is not a PNG"):
        read_image(tmp_path / "a.png")


def test_pixel_limit_is_checked_before_decoding(tmp_path):
    path = tmp_path / "a.png"
    Image.fromarray(GREY).save(path)
    data = bytearray(path.read_bytes())
    data[16:24] = struct.pack(">2I", 30_000, 30_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    path.write_bytes(data)
    with pytest.raises(ValueError, match="30000 x 30000 pixels are over the limit of 500,000,000"):
        read_image(path)


@pytest.mark.parametrize("suffix", ["png", "jpg", "bmp", "tif"])
def test_pillows_own_limit_does_not_apply(tmp_path, monkeypatch, suffix):
    if suffix == "tif":
        pytest.importorskip("imagecodecs")
    Image.fromarray(GREY).save(tmp_path / f"a.{suffix}")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    assert read_image(tmp_path / f"a.{suffix}").shape == GREY.shape
    assert Image.MAX_IMAGE_PIXELS == 10


@pytest.mark.parametrize("mode", Image.MODES)
def test_every_pillow_mode(mode):
    assert from_pillow(Image.new(mode, (3, 2))).shape == (2, 3)


@pytest.mark.parametrize("order", "<>")
def test_colour_pfm(tmp_path, order):
    pixels = (RGB / 7).astype(np.float32)
    header = b"PF\n34 21\n-1.0\n" if order == "<" else b"PF\n34 21\n1.0\n"
    (tmp_path / "a.pfm").write_bytes(header + pixels[::-1].astype(f"{order}f4").tobytes())
    assert_reads_as(tmp_path / "a.pfm", pixels)


@pytest.mark.parametrize("pixels", [RGB16[..., 0] >> 4, RGB16 >> 4])
def test_12_bit_jpeg(tmp_path, pixels):
    codecs, path = pytest.importorskip("imagecodecs"), tmp_path / "a.jpg"
    data = bytes(codecs.jpeg8_encode(pixels, level=100, bitspersample=12, subsampling="444"))
    path.write_bytes(data)
    decoded = read_image(path, colour=True)
    assert decoded.dtype == np.uint16
    np.testing.assert_allclose(decoded, np.atleast_3d(pixels), atol=5)

    exif = Image.Exif()
    exif[274] = 3
    segment = exif.tobytes()
    path.write_bytes(data[:2] + struct.pack(">2H", 0xFFE1, len(segment) + 2) + segment + data[2:])
    assert_reads_as(path, decoded[::-1, ::-1] if pixels.ndim == 3 else decoded[::-1, ::-1, 0])
    path.write_bytes(data[:-50])
    with pytest.raises(OSError, match="truncated"):
        read_image(path)


@pytest.mark.parametrize("mode", ["RGB", "P"])
def test_png_with_a_large_profile_and_comment(tmp_path, mode):
    image, text = Image.fromarray(RGB).convert(mode), PngImagePlugin.PngInfo()
    text.add_text("Comment", "a" * 2_000_000, zip=True)
    image.save(tmp_path / "a.png", icc_profile=bytes(2_000_000), pnginfo=text)
    assert_reads_as(tmp_path / "a.png", np.asarray(image.convert("RGB")))
