import io

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import zarr
from numpy.testing import assert_array_equal
from PIL import Image, ImageSequence
from tqdm import tqdm

import fastlbp as fl
import fastlbp.dask
from fastlbp.samples import textures

STACK, NAMES = textures(6, 40)
TEXT = "lbpv+clbp"
EXPECTED = np.array([fl.histogram(image, TEXT) for image in STACK])


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    folder = tmp_path_factory.mktemp("images")
    for number, image in enumerate(STACK):
        Image.fromarray(image).save(folder / f"{number:02}.png")
    return sorted(folder.iterdir())


@pytest.mark.parametrize("threads", [1, 3])
def test_every_kind_of_batch(paths, threads):
    kinds = [np.asarray, Image.fromarray, np.ndarray.tolist, lambda image: image.astype(np.int64)]
    mixed = [path if i % 5 == 4 else kinds[i % 5](STACK[i]) for i, path in enumerate(paths)]
    table = pd.DataFrame({"path": map(str, paths)}, index=range(100, 172))
    for images in (STACK, STACK.astype("i4"), list(STACK), iter(STACK), paths, iter(paths), paths[0].parent, mixed,
                   table.path, table, tqdm(iter(paths), disable=True)):  # fmt: skip
        assert_array_equal(fl.extract(images, TEXT, threads=threads), EXPECTED)


def test_an_images_features_do_not_depend_on_its_companions():
    stack = (
        STACK[:3].astype(np.int64) * np.array([1, 2**20, 1])[:, None, None]
        + np.array([0, 0, 2**60])[:, None, None]
    )
    assert_array_equal(fl.extract(stack, TEXT), [fl.histogram(image, TEXT) for image in stack])


@pytest.mark.parametrize("kind", ["array", "memoryview", "pillow"])
def test_a_generator_may_reuse_its_buffer(kind):
    def frames():
        buffer, picture = np.empty_like(STACK[0]), Image.new("L", (40, 40))
        for image in STACK:
            buffer[:] = image
            picture.paste(Image.fromarray(image))
            yield {"array": buffer, "memoryview": buffer.data, "pillow": picture}[kind]

    assert_array_equal(fl.extract(frames(), TEXT), EXPECTED)


def test_two_passes_do_not_exhaust_a_wrapped_generator():
    model = fl.TextureClassifier("lbpvar").fit(
        tqdm(iter(STACK), disable=True), pd.DataFrame({"label": NAMES})
    )
    assert model.score(STACK, NAMES) == 1


def test_images_are_consumed_lazily():
    def images():
        yield np.zeros((2, 2))
        yield from [STACK[0]] * 1000
        raise AssertionError("it read on after the error")

    with pytest.raises(ValueError, match=r"images\[0\]"):
        fl.extract(images(), "lbp")


def test_no_images():
    assert fl.extract([], "lbp").shape == fl.extract(STACK[:0], "lbp").shape == (0, 10)


def test_masks():
    masks = STACK > 110
    expected = [fl.histogram(image, TEXT, mask=mask) for image, mask in zip(STACK, masks, strict=True)]
    for given in (masks, list(masks), iter(masks), masks * 256):
        assert_array_equal(fl.extract(STACK, TEXT, masks=given), expected)
    assert_array_equal(fl.extract(STACK, TEXT, masks=masks[5])[5], expected[5])
    assert_array_equal(fl.extract(STACK[:2], TEXT, masks=[None, masks[1]]), [EXPECTED[0], expected[1]])
    for wrong in (masks[1:], iter(masks[1:]), iter([*masks, None])):
        with pytest.raises(ValueError, match="masks must have one"):
            fl.extract(STACK, TEXT, masks=wrong)


def test_a_palette_file_of_labels_gives_its_indices(tmp_path):
    labels = STACK[0] // 64
    picture = Image.fromarray(labels)
    picture.putpalette([9, 9, 9] * 4)
    for name in ("labels.png", "labels.tif"):
        picture.save(tmp_path / name)
    for given in (picture, tmp_path / "labels.png", tmp_path / "labels.tif"):
        assert_array_equal(
            fl.region_histograms(STACK[0], TEXT, given), fl.region_histograms(STACK[0], TEXT, labels)
        )
    with pytest.raises(ValueError, match="colour"):
        fl.region_histograms(STACK[0], TEXT, Image.fromarray(np.dstack(STACK[:3])))


def test_a_colour_mask_marks_by_any_colour_but_black(tmp_path):
    mask, zeros = STACK[0] > 110, np.zeros((40, 40), np.uint8)
    Image.fromarray(np.dstack([zeros, zeros, mask.astype(np.uint8)])).save(tmp_path / "mask.png")
    assert_array_equal(
        fl.extract(STACK, TEXT, masks=tmp_path / "mask.png"), fl.extract(STACK, TEXT, masks=mask)
    )
    with pytest.raises(ValueError, match="transparen"):
        fl.histogram(
            STACK[0], TEXT, mask=Image.fromarray(np.dstack([zeros, zeros, zeros, mask * np.uint8(255)]))
        )


def test_an_open_file_is_refused_with_a_remedy():
    with pytest.raises(TypeError, match=r"Image\.open"):
        fl.histogram(io.BytesIO(b""), "lbp")


@pytest.mark.parametrize("threads", [1, 2])
def test_an_unreadable_image_keeps_its_row(paths, tmp_path, threads):
    (tmp_path / "cut.png").write_bytes(paths[0].read_bytes()[:200])
    images = [
        *paths[:50],
        tmp_path / "cut.png",
        tmp_path / "missing.png",
        np.full((9, 9), np.nan),
        *paths[50:],
    ]
    with pytest.warns(fl.UnreadableImageWarning) as caught:
        features = fl.extract(images, TEXT, on_error="nan", threads=threads)
    assert_array_equal(features, np.insert(EXPECTED, [50] * 3, np.nan, axis=0))
    assert [
        name in str(one.message) for name, one in zip(["cut.png", "missing", "[52]"], caught, strict=True)
    ] == [True] * 3
    with pytest.raises(OSError, match=r"cut\.png"):
        fl.extract(images, TEXT, threads=threads)


def test_a_nan_in_a_stack_names_its_image():
    stack = STACK / 255
    stack[7, 3, 4] = np.nan
    with pytest.raises(ValueError, match=r"images\[7\].*row 3, column 4"):
        fl.extract(stack, "lbp")


def test_out_and_progress(capsys):
    out = np.empty_like(EXPECTED)
    assert fl.extract(iter(STACK), TEXT, out=out, progress=True) is out
    assert_array_equal(out, EXPECTED)
    assert "72" in capsys.readouterr().err
    for wrong in (out[1:], np.vstack([out, out])):
        with pytest.raises(ValueError, match="out"):
            fl.extract(iter(STACK), TEXT, out=wrong)


def test_pillow_images_keep_their_meaning(tmp_path):
    colour = Image.fromarray(np.dstack(STACK[:3]))
    palette, hsv = colour.quantize(16), colour.convert("HSV")
    assert_array_equal(fl.to_grey(palette), np.asarray(palette.convert("L")))
    assert_array_equal(fl.histogram(hsv, "lbp:channels=3"), fl.histogram(np.asarray(hsv), "lbp:channels=3"))
    first, *rest = map(Image.fromarray, STACK[:4])
    first.save(tmp_path / "pages.tif", save_all=True, append_images=rest)
    with Image.open(tmp_path / "pages.tif") as pages:
        assert_array_equal(fl.extract(ImageSequence.Iterator(pages), TEXT), EXPECTED[:4])


def test_a_stored_array_may_have_its_channels_first(tmp_path):
    np.save(tmp_path / "bands.npy", STACK[:3])
    assert_array_equal(
        fl.histogram(tmp_path / "bands.npy", fl.Channels(TEXT, 3, channel_axis=0)), EXPECTED[:3].ravel()
    )


def test_a_damaged_pillow_image_from_a_generator_keeps_its_row(paths, tmp_path):
    (tmp_path / "cut.png").write_bytes(paths[0].read_bytes()[:200])
    with pytest.warns(fl.UnreadableImageWarning, match="truncated"):
        features = fl.extract(map(Image.open, [tmp_path / "cut.png", paths[1]]), TEXT, on_error="nan")
    assert_array_equal(features, [EXPECTED[0] * np.nan, EXPECTED[1]])


@pytest.mark.parametrize("axis", [1, 3])
def test_a_channel_axis_of_length_one_is_passed_over(axis, monkeypatch):
    stack, masks = np.expand_dims(STACK, axis), np.expand_dims(STACK > 99, axis)
    expected = fl.extract(STACK, TEXT, masks=STACK > 99)
    assert_array_equal(fl.extract(stack, TEXT, masks=masks), expected)
    assert_array_equal(fl.extract(list(stack), TEXT, masks=list(masks)), expected)
    assert_array_equal(fl.histogram(stack[0], TEXT, mask=masks[0]), expected[0])
    assert_array_equal(fastlbp.dask.extract(da.from_array(stack, 5), TEXT).compute(), EXPECTED)
    assert_array_equal(fl.extract(STACK[None, None], "lbp-top"), fl.extract(STACK[None], "lbp-top"))
    monkeypatch.setattr("fastlbp._validation.arrays.PIECE", 8)  # so that a zarr array stays where it is
    assert_array_equal(fl.extract(zarr.array(stack), TEXT), EXPECTED)
    assert_array_equal(fl.histogram(zarr.array(stack[0]), TEXT), EXPECTED[0])
