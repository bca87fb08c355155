import struct
import sys
import zlib

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from fastlbp import LBP, histogram, open_image, read_image, to_grey
from fastlbp._io.images import large
from fastlbp._io.images.overlays import open_overlay, overlay_from_pillow

tifffile = pytest.importorskip("tifffile")
codecs = pytest.importorskip("imagecodecs")
BOX = np.pad(np.ones((10, 10), bool), 27)
GREY = np.random.default_rng(0).integers(1, 256, (64, 64), np.uint8)


@pytest.fixture(autouse=True, params=[100, 10**6])
def large_and_small(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(large, "SMALL_PIXELS", request.param)


def both(path, **options):
    return read_image(path, **options), open_image(path, **options)[:, :]


def test_masks_mean_their_stored_values():
    tifffile.imwrite("m.tif", BOX)
    with open("m.png", "wb") as file:
        file.write(codecs.png_encode(np.dstack([BOX * np.uint16(9)] * 3)))
    with Image.open("m.tif") as picture:
        assert_array_equal(overlay_from_pillow(picture, labels=False) != 0, BOX)
    for path in ("m.tif", "m.png"):
        assert_array_equal(open_overlay(path, labels=False)[:, :] != 0, BOX)


def test_what_cannot_be_a_mask():
    Image.fromarray(BOX).save("m.jpg")
    Image.fromarray(np.where(BOX[..., None], [253, 231, 36], [68, 1, 84]).astype("u1")).save("m.png")
    for path, cause in [("m.jpg", "JPEG"), ("m.png", "no black background")]:
        with pytest.raises(ValueError, match=cause):
            open_overlay(path, labels=False)


@pytest.mark.parametrize(("dtype", "nodata"), [("u1", 0), ("i2", -9999), ("f4", np.nan), ("f4", -3.4e38)])
def test_nodata(dtype, nodata):
    pixels = GREY.astype(dtype)
    pixels[BOX] = nodata
    tifffile.imwrite("a.tif", pixels, extratags=[(42113, "s", 0, str(nodata))])
    for image in both("a.tif"):
        assert_array_equal(image.mask, BOX)


@pytest.mark.parametrize("path", ["a.png", "a.tif"])
def test_transparency(path):
    rgba = np.dstack([GREY, GREY, GREY, BOX * np.uint8(255)])
    Image.fromarray(rgba).save(path)
    for image in (*both(path), to_grey(rgba), to_grey(read_image(path, colour=True))):
        assert_array_equal(image.mask, ~BOX)
        assert_array_equal(image.data, GREY)


def test_unusual_tiffs():
    tifffile.imwrite(
        "a.tif", iter([GREY[:32, :32], None, None, None]), shape=(64, 64), dtype="u1", tile=(32, 32)
    )
    tifffile.imwrite(
        "b.tif", GREY, photometric="palette", colormap=np.tile(np.arange(256, dtype="u2"), (3, 1))
    )
    with tifffile.TiffWriter("c.tif") as tiff:
        tiff.write(GREY[::4, ::4], subfiletype=1, subifds=1)
        tiff.write(GREY)
    tifffile.imwrite("d.tif", np.dstack([GREY] * 3), compression="webp", compressionargs={"lossless": True})
    tifffile.imwrite(
        "e.tif", np.full((64, 64, 2), (50, 100), "u1"), photometric=1, extrasamples=["assocalpha"]
    )
    for name, expected in zip("abcde", [np.pad(GREY[:32, :32], (0, 32)), GREY, GREY, GREY, 127], strict=True):
        for image in both(f"{name}.tif"):
            assert_array_equal(image, expected)


def test_refusals_name_the_cause():
    tifffile.imwrite("a.tif", np.stack([GREY] * 5), truncate=True)
    tifffile.imwrite("b.tif", np.dstack([GREY] * 3), photometric="ycbcr")
    np.save("c.npy", np.dstack([GREY] * 2))
    causes = {"a.tif": "5 pages", "b.tif": "YCbCr", "c.npy": "channels=2"}
    for path, cause in causes.items():
        for read in (read_image, open_image):
            with pytest.raises(ValueError, match=cause):
                read(path)


@pytest.mark.parametrize("kind", ["ome", "imagej", "zarr"])
def test_channels_pages_and_levels(kind):
    stack = np.stack([GREY + np.uint8(i) for i in range(4)]).reshape(2, 2, 64, 64)
    if kind == "zarr":
        group = pytest.importorskip("zarr").open_group("a", mode="w")
        group.attrs["multiscales"] = [{"axes": list("tcyx"), "datasets": [{"path": "0"}, {"path": "1"}]}]
        for level, data in enumerate([stack, stack[..., ::2, ::2]]):
            group.create_array(str(level), shape=data.shape, dtype="u1")[:] = data
    else:
        with tifffile.TiffWriter("a", **{kind: True}) as tiff:
            tiff.write(stack, metadata={"axes": "TCYX"}, subifds=1 if kind == "ome" else None)
            if kind == "ome":
                tiff.write(stack[..., ::2, ::2], subfiletype=1)
    with pytest.raises(ValueError, match=r"2 pages.*page=.*--page"):
        open_image("a", colour=True)
    for level in range(1 if kind == "imagej" else 2):
        for image in both("a", colour=True, page=1, level=level):
            assert_array_equal(image, np.dstack(stack[1])[:: 2**level, :: 2**level])


def test_a_mask_page():
    with tifffile.TiffWriter("a.tif") as tiff:
        tiff.write(GREY, metadata=None)
        tiff.write(BOX, subfiletype=4, photometric="mask", metadata=None)
    for image in both("a.tif"):
        assert_array_equal(image.mask, ~BOX)


@pytest.mark.parametrize("path", ["m.png", "m.tif"])
def test_a_palette_mask_whose_first_colour_is_white(path):
    picture = Image.fromarray((~BOX).astype("u1"))
    picture.putpalette([255, 255, 255, 0, 0, 0])
    picture.save(path)
    assert_array_equal(open_overlay(path, labels=False)[:, :] != 0, BOX)


def test_a_run_length_bmp_with_an_odd_run_of_4_bit_pixels():
    runs = bytes([0, 5, 0x12, 0x34, 0x50, 0, 1, 0x60, 0, 1])
    palette = b"".join(bytes([16 * i, 16 * i, 16 * i, 0]) for i in range(16))
    header = struct.pack("<2sIII3I2H6I", b"BM", 128, 0, 118, 40, 6, 1, 1, 4, 2, len(runs), 0, 0, 16, 0)
    with open("a.bmp", "wb") as file:
        file.write(header + palette + runs)
    assert read_image("a.bmp").tolist() == [[16, 32, 48, 64, 80, 96]]


def marked_pixels(mask):
    return histogram(GREY, LBP(), mask=mask, normalize=False).sum()


def nodata_tag(text):
    return [(42113, "s", 0, text)]


@pytest.mark.parametrize("suffix", ["pbm", "png", "bmp", "gif", "tif"])
def test_a_boolean_mask_saved_by_pillow(suffix):
    Image.fromarray(BOX).save(f"m.{suffix}")
    with Image.open(f"m.{suffix}") as picture:
        assert marked_pixels(f"m.{suffix}") == marked_pixels(picture) == 100


def test_lossy_masks_are_refused():
    picture = Image.fromarray(BOX * np.uint8(255))
    picture.save("lossless.webp", lossless=True)
    assert marked_pixels("lossless.webp") == 100
    picture.save("m.webp")
    picture.save("profile.webp", icc_profile=b"odd")
    for compression in ("jpeg2000", "jpegxl"):
        tifffile.imwrite(f"{compression}.tif", np.asarray(picture), compression=compression)
    for path in ("m.webp", "profile.webp", "jpeg2000.tif", "jpegxl.tif"):
        with pytest.raises(ValueError, match="compression can alter the values"):
            marked_pixels(path)


def test_masks_and_labels_saved_as_floats():
    tifffile.imwrite("m.tif", np.where(BOX, 7.0, np.nan))
    assert marked_pixels("m.tif") == 100
    assert_array_equal(open_overlay("m.tif", labels=True)[:, :], 7 * BOX)
    tifffile.imwrite("m.tif", BOX * 0.5)
    with pytest.raises(ValueError, match=r"m\.tif.*whole numbers, got 0\.5"):
        marked_pixels("m.tif")


def test_the_transparent_index_of_a_palette_marks_nothing():
    picture = Image.fromarray(np.where(BOX, 1, 2).astype("u1"))
    picture.putpalette([9, 9, 9, 255, 0, 0, 255, 255, 255])
    picture.save("m.png", transparency=2)
    assert marked_pixels("m.png") == 100
    assert_array_equal(open_overlay("m.png", labels=True), BOX)


def test_a_sparse_mask_is_read_rightly_or_asks_for_the_extra(monkeypatch):
    tiles = iter([np.ones((32, 32), "u1"), None, None, None])
    tifffile.imwrite("m.tif", tiles, shape=(64, 64), dtype="u1", tile=(32, 32))
    assert marked_pixels("m.tif") == 31 * 31
    monkeypatch.setitem(sys.modules, "tifffile", None)
    with pytest.raises(ImportError, match='"tiff" extra'):
        marked_pixels("m.tif")


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("-3.40282e+38", np.finfo("f4").min),
        ("-3.4028234663852886e+38", np.finfo("f4").min),
        ("-1.#QNAN", np.nan),
        ("-1.#INF", -np.inf),
    ],
)
def test_spellings_of_nodata_in_a_sparse_file(text, value, caplog):
    pixels = np.where(BOX, value, GREY).astype("f4")
    tiles = iter([pixels, None])
    tifffile.imwrite("a.tif", tiles, shape=(64, 128), dtype="f4", tile=(64, 64), extratags=nodata_tag(text))
    caplog.clear()
    for image in both("a.tif"):
        assert_array_equal(image.mask, np.pad(BOX, [(0, 0), (0, 64)], constant_values=True))
    assert not caplog.records


@pytest.mark.parametrize("text", ["", "None", "-9999"])
def test_a_nodata_tag_that_no_pixel_can_match(text):
    tifffile.imwrite("a.tif", GREY, extratags=nodata_tag(text))
    for image in both("a.tif"):
        assert_array_equal(image, GREY, strict=True)


@pytest.mark.parametrize("layout", [{}, {"tile": (48, 48)}, {"rowsperstrip": 30}])
def test_lerc_keeps_its_gaps(layout):
    pixels = np.where(BOX, np.nan, GREY).astype("f4")
    tifffile.imwrite("a.tif", pixels, compression="lerc", extratags=nodata_tag("nan"), **layout)
    for image in both("a.tif"):
        assert_array_equal(image.mask, BOX)
        assert_array_equal(image.data, pixels)


@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_alpha_that_no_tag_declares(dtype):
    rgba = np.dstack([GREY, GREY, GREY, ~BOX]).astype(dtype)
    tifffile.imwrite("a.tif", rgba, photometric="rgb", byteorder="<")
    with tifffile.TiffFile("a.tif") as tiff:
        entry = tiff.pages[0].tags["ExtraSamples"].offset
    with open("a.tif", "r+b") as file:
        file.seek(entry)
        file.write(struct.pack("<H", 337))  # a tag that means nothing here
    for image in both("a.tif"):
        assert_array_equal(image.mask, BOX)


def test_subsampled_ycbcr_and_complex_samples_are_refused():
    tifffile.imwrite("a.tif", np.dstack([GREY] * 3), photometric="ycbcr", subsampling=(1, 1))
    with tifffile.TiffFile("a.tif", mode="r+") as tiff:
        page = tiff.pages[0]
        size = 64 * 64 * 3 // 2  # Each 2 x 2 block has four samples of luma and two of chroma.
        page.tags["YCbCrSubSampling"].overwrite((2, 2))
        page.tags["StripByteCounts"].overwrite(size)
        tiff.filehandle.seek(0)
        data = tiff.filehandle.read(page.dataoffsets[0] + size)
    with open("a.tif", "wb") as file:
        file.write(data)
    tifffile.imwrite("b.tif", GREY.astype(np.complex64))
    for path, cause in [("a.tif", "YCbCr"), ("b.tif", "not integers or real floats")]:
        for read in (read_image, open_image):
            with pytest.raises(ValueError, match=cause):
                read(path)


@pytest.mark.filterwarnings("error")
def test_a_big_endian_bigtiff_gives_no_warning():
    tifffile.imwrite("a.tif", GREY, bigtiff=True, byteorder=">")
    assert_array_equal(read_image("a.tif"), GREY)


@pytest.mark.parametrize("suffix", ["png", "tif", "bmp", "pbm"])
def test_one_bit_labels_are_zero_and_one(tmp_path, suffix):
    labels = np.eye(8, dtype=bool)
    Image.fromarray(labels).save(path := str(tmp_path / f"labels.{suffix}"))
    assert np.array_equal(open_overlay(path, labels=True), labels)


def test_four_bit_labels_are_not_stretched(tmp_path):
    def chunk(content):
        return (len(content) - 4).to_bytes(4) + content + zlib.crc32(content).to_bytes(4)

    header, row = struct.pack(">IIBBBBB", 4, 1, 4, 0, 0, 0, 0), zlib.compress(b"\0\x01\x2f")
    chunks = b"".join(map(chunk, [b"IHDR" + header, b"IDAT" + row, b"IEND"]))
    (path := tmp_path / "labels.png").write_bytes(b"\x89PNG\r\n\x1a\n" + chunks)
    assert open_overlay(str(path), labels=True).tolist() == [[0, 1, 2, 15]]


@pytest.mark.parametrize("indices", [~BOX, BOX + 1])
def test_a_palette_mask_in_false_colours_is_refused(indices):
    picture = Image.fromarray(indices.astype("u1"))
    picture.putpalette([253, 231, 36, 68, 1, 84, 30, 150, 130])
    picture.save("m.png")
    with pytest.raises(ValueError, match="no black background"):
        marked_pixels("m.png")


def test_grey_labels_that_a_program_has_given_a_palette():
    labels = BOX * np.uint8(7) + BOX[::-1].T * np.eye(64, dtype="u1")
    Image.fromarray(labels).convert("P", palette=Image.Palette.ADAPTIVE).save("l.png")
    assert_array_equal(open_overlay("l.png", labels=True), labels)


def test_black_strokes_on_a_transparent_layer_are_refused():
    Image.fromarray(np.dstack([np.eye(64) * 255, BOX * 255]).astype("u1")).save("l.png")
    with pytest.raises(ValueError, match="black on a transparent layer"):
        open_overlay("l.png", labels=True)


@pytest.mark.parametrize("first", [GREY, np.stack([GREY, GREY])])
def test_the_scenes_of_an_ome_tiff_are_pages(first):
    with tifffile.TiffWriter("a.ome.tif") as tiff:
        tiff.write(first, tile=(16, 16), metadata={"axes": "CYX"[-first.ndim :]})
        tiff.write(GREY[:48, :48], tile=(16, 16), metadata={"axes": "YX"})
    with pytest.raises(ValueError, match="2 pages"):
        read_image("a.ome.tif", colour=True)
    assert_array_equal(read_image("a.ome.tif", colour=True, page=1)[..., 0], GREY[:48, :48])


def test_an_array_file_with_its_one_channel_first():
    np.save("a.npy", GREY[None])
    for image in both("a.npy"):
        assert_array_equal(image, GREY)
