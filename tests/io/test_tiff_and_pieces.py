import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from fastlbp._io.images import large, rules
from fastlbp._io.images.decoding import read_image
from fastlbp._io.images.grey import to_grey
from fastlbp._io.images.large import open_image
from fastlbp._io.images.pieces import PiecewiseImage

tifffile = pytest.importorskip("tifffile")
pytest.importorskip("imagecodecs")
pytestmark = pytest.mark.filterwarnings("error")

BANDS = np.random.default_rng(0).integers(0, 65536, (53, 70, 5), np.uint16)
BYTES = (BANDS >> 8).astype(np.uint8)
LAYOUTS = [
    {},
    {"byteorder": ">"},
    {"tile": (16, 32)},
    {"tile": (16, 32), "compression": "zlib", "bigtiff": True},
    {"rowsperstrip": 7, "compression": "lzw", "byteorder": ">"},
]
PIECES = [np.s_[:, :], np.s_[5:40, 13:47], np.s_[-3:, 33:999], np.s_[9:9, 4:2], np.s_[16:32]]


@pytest.fixture(autouse=True)
def everything_is_large(monkeypatch):
    monkeypatch.setattr(large, "SMALL_PIXELS", 1200)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.tif"


def assert_pieces_equal_whole(path, expected=None, colours=(False, True)):
    for colour in colours:
        whole = read_image(path, colour=colour)
        if expected is not None:
            np.testing.assert_array_equal(
                whole, np.atleast_3d(expected) if colour else to_grey(expected), strict=True
            )
        image = pickle.loads(pickle.dumps(open_image(path, colour=colour)))
        assert isinstance(image, PiecewiseImage)
        assert (image.shape, image.dtype, image.ndim) == (whole.shape, whole.dtype, whole.ndim)
        for index in PIECES:
            np.testing.assert_array_equal(image[index], whole[index], strict=True)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "u4", "i4", "i8", "f2", "f4", "f8"])
def test_grey(path, layout, dtype):
    pixels = (BANDS[..., 0] / 7 if "f" in dtype else BANDS[..., 0] * np.uint32(65537)).astype(dtype)
    tifffile.imwrite(path, pixels, **layout)
    assert_pieces_equal_whole(path, pixels)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("planar", ["contig", "separate"])
@pytest.mark.parametrize("pixels", [BYTES[..., :3], BYTES[..., :4], BANDS[..., :4], BANDS[..., :3] / 9])
def test_colour(path, layout, planar, pixels):
    stored = pixels if planar == "contig" else np.moveaxis(pixels, -1, 0)
    tifffile.imwrite(path, stored, photometric="rgb", planarconfig=planar, **layout)
    assert_pieces_equal_whole(path, pixels[..., :3])


@pytest.mark.parametrize(
    ("pixels", "options"),
    [
        (BYTES[..., 0] > 99, {}),
        (BYTES[..., 0] > 99, {"photometric": "minisblack"}),
        (BYTES[..., 0], {"photometric": "miniswhite"}),
        (BYTES[..., 0], {"photometric": "palette", "colormap": BANDS.ravel()[:768].reshape(3, 256)}),
        (BYTES[..., :2], {"photometric": "minisblack", "extrasamples": ["unassalpha"]}),
        (BYTES[..., :4], {"photometric": "rgb", "extrasamples": ["assocalpha"]}),
        (BYTES[..., :4], {"photometric": "separated"}),
        (BYTES[..., :3], {"photometric": "rgb", "compression": "jpeg"}),
        *((BYTES[..., 0], {"extratags": [(274, "H", 1, turn)]}) for turn in range(2, 9)),
    ],
)
@pytest.mark.parametrize("layout", [{"tile": (16, 32)}, {"rowsperstrip": 16}])
def test_both_decoders_agree(path, pixels, options, layout):
    tifffile.imwrite(path, pixels, **options, **layout)
    assert_pieces_equal_whole(path)


def test_deep_white_is_zero(path):
    tifffile.imwrite(path, BANDS[..., 0], photometric="miniswhite")
    assert_pieces_equal_whole(path, ~BANDS[..., 0])


@pytest.mark.parametrize("pixels", [BYTES[..., :2], BYTES[..., :4], BYTES, BANDS])
def test_multispectral(path, pixels):
    extras = ["unspecified"] * (pixels.shape[2] - 1)
    tifffile.imwrite(path, pixels, photometric="minisblack", planarconfig="contig", extrasamples=extras)
    assert_pieces_equal_whole(path, pixels, colours=[True])
    for read in (read_image, open_image):
        with pytest.raises(ValueError, match=r"a\.tif.*channels.*colour=True"):
            read(path)


@pytest.mark.parametrize("planar", ["contig", "separate"])
def test_a_band_beside_rgb_is_kept(path, planar):
    stored = BYTES[..., :4] if planar == "contig" else np.moveaxis(BYTES[..., :4], -1, 0)
    tifffile.imwrite(path, stored, photometric="rgb", planarconfig=planar, extrasamples=["unspecified"])
    assert_pieces_equal_whole(path, BYTES[..., :4])


@pytest.mark.parametrize("pixels", [BYTES[..., :3], BANDS[..., :3]])
@pytest.mark.parametrize(("subifds", "subfiletype"), [(1, 1), (None, 1), (None, 0)])
def test_pyramid_levels_are_not_pages(path, pixels, subifds, subfiletype):
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(pixels, tile=(16, 16), subifds=subifds)
        tiff.write(pixels[::2, ::2], tile=(16, 16), subfiletype=subfiletype)
    assert_pieces_equal_whole(path, pixels)


def test_imagej_stack_with_one_directory(path):
    tifffile.imwrite(path, np.moveaxis(BYTES, -1, 0), imagej=True, truncate=True)
    with pytest.raises(ValueError, match="stack of 5 pages"):
        read_image(path)


def test_deep_pages(path):
    tifffile.imwrite(path, np.stack([BANDS[..., :3], BANDS[..., 2:]]))
    for read in (read_image, open_image):
        with pytest.raises(ValueError, match="2 pages"):
            read(path)
    np.testing.assert_array_equal(read_image(path, page=1, colour=True), BANDS[..., 2:])


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("pixels", [BYTES[..., 0], BANDS[..., :3]])
def test_truncated(path, layout, pixels):
    tifffile.imwrite(path, pixels, **layout)
    path.write_bytes(path.read_bytes()[:-700])
    for read in (read_image, open_image):
        with pytest.raises(OSError, match=r"a\.tif"):
            read(path)[:, :]


def test_without_the_extra(path, monkeypatch):
    tifffile.imwrite(path, BANDS[..., :3])
    monkeypatch.setitem(sys.modules, "tifffile", None)
    with pytest.raises(ImportError, match=r'a\.tif.*"tiff" extra'):
        open_image(path)
    Image.fromarray(BYTES[..., 0]).save(path, compression="tiff_lzw")
    np.testing.assert_array_equal(open_image(path), BYTES[..., 0])


def test_npy(tmp_path):
    np.save(tmp_path / "a.npy", BANDS[..., :3].astype(">u2"))
    assert_pieces_equal_whole(tmp_path / "a.npy", BANDS[..., :3])


def test_zarr(tmp_path):
    zarr = pytest.importorskip("zarr", minversion="3")
    group = zarr.open_group(tmp_path / "a.zarr", mode="w")
    group.create_array("0", shape=(53, 70, 3), chunks=(16, 16, 3), dtype="u2")[:] = BANDS[..., :3]
    assert_pieces_equal_whole(tmp_path / "a.zarr" / "0", BANDS[..., :3])
    with pytest.raises(ValueError, match=r"zarr group.*'0'"):
        open_image(tmp_path / "a.zarr")


def test_pieces_have_no_pixel_limit_and_can_be_read_by_threads(path, monkeypatch):
    tifffile.imwrite(path, BYTES[..., 0], tile=(16, 16), compression="zlib")
    monkeypatch.setattr(rules, "MAX_PIXELS", 1000)
    with pytest.raises(ValueError, match="limit"):
        read_image(path)
    image = open_image(path)
    with ThreadPoolExecutor(4) as pool:
        rows = list(pool.map(lambda top: image[top : top + 1, :], range(53)))
    np.testing.assert_array_equal(np.vstack(rows), BYTES[..., 0])
    with pytest.raises(IndexError, match="steps of 1"):
        image[::2, :]


def test_small_images_and_other_formats_are_simply_read(path):
    tifffile.imwrite(path, BYTES[:9, :9, 0])
    assert type(open_image(path)) is np.ndarray
    Image.fromarray(BYTES[..., 0]).save(path, "PNG")
    np.testing.assert_array_equal(open_image(path), BYTES[..., 0])
