"""Segmentation from strokes and from labelled images."""

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import ndimage

import fastlbp as fl
from fastlbp._extract import windows
from fastlbp.samples import texture

ROWS, COLUMNS = np.indices((200, 301))
TRUTH = np.where(np.hypot(ROWS - 100, COLUMNS - 150) < 60, 7, np.where(COLUMNS < 150, 2, 30))
IMAGE = np.select(
    [TRUTH == 7, TRUTH == 2],
    [texture(name, 301)[:200] for name in ("spots", "canvas")],
    texture("maze", 301)[:200],
)
STROKES = np.zeros_like(TRUTH)
STROKES[20:180, 30], STROKES[100, 120:180], STROKES[70:130, 150], STROKES[20:180, 270] = 2, 7, 7, 30


@pytest.fixture(scope="module")
def model():
    return fl.TextureClassifier().fit_windows([IMAGE], [STROKES])


@pytest.mark.parametrize("labels", [STROKES, TRUTH], ids=["strokes", "everything"])
@pytest.mark.parametrize("descriptor", ["multiscale", "clbp:16,2"])
def test_from_a_label_image(descriptor, labels):
    model = fl.TextureClassifier(descriptor).fit_windows(IMAGE, labels)
    assert model.classes_.tolist() == [2, 7, 30]
    assert np.mean(model.classes_[model.segment(IMAGE)] == TRUTH) > 0.94


def test_from_whole_images_and_label_files_together(tmp_path):
    Image.fromarray(np.where(STROKES == 7, 7, 0).astype(np.uint8)).save(tmp_path / "strokes.png")
    images = [texture("maze", seed=1), IMAGE, texture("canvas", seed=1)]
    model = fl.TextureClassifier().fit_windows(iter(images), [30, str(tmp_path / "strokes.png"), 2])
    assert np.mean(model.classes_[model.segment(IMAGE)] == TRUTH) > 0.9


def test_a_label_of_one_pixel_is_not_lost():
    strokes = STROKES.copy()
    strokes[50, 31] = 99
    assert fl.TextureClassifier().fit_windows(IMAGE, strokes).classes_.tolist() == [2, 7, 30, 99]


def test_a_training_mask():
    model = fl.TextureClassifier().fit_windows(
        [IMAGE] * 3, [2, 7, 30], masks=[one == TRUTH for one in (2, 7, 30)]
    )
    assert np.mean(model.classes_[model.segment(IMAGE)] == TRUTH) > 0.94


def test_outlines_are_the_bilinear_enlargement_of_the_windows(model):
    probabilities, boxes = model.segment_proba(IMAGE), fl.window_boxes(IMAGE.shape, 32, step=8)
    assert probabilities.shape == (*boxes.shape[:2], 3)
    assert_allclose(probabilities.sum(axis=2), 1, rtol=1e-5)
    assert_array_equal(model.segment(IMAGE, per_window=True), probabilities.argmax(axis=2))
    where = (np.indices(IMAGE.shape) + 0.5 - 16) / 8
    enlarged = [
        ndimage.map_coordinates(np.log(one), where, order=1, mode="nearest")
        for one in probabilities.T.swapaxes(1, 2)
    ]
    assert np.mean(np.argmax(enlarged, axis=0) == model.segment(IMAGE)) > 0.999


@pytest.mark.parametrize(
    "how", [{}, {"smooth": False, "step": 5}, {"size": (20, 40), "step": (30, 3)}], ids=str
)
def test_the_result_does_not_depend_on_the_bands(model, monkeypatch, how):
    expected = model.segment(IMAGE, **how), model.segment_proba(IMAGE, **how)
    monkeypatch.setattr(windows.Windows, "block_shape", lambda *_, **__: (2, 23))
    assert np.mean(model.segment(IMAGE, **how) == expected[0]) > 0.9999
    assert_allclose(model.segment_proba(IMAGE, **how), expected[1], atol=1e-3)


def test_a_coarser_mask_is_the_mask_enlarged(model):
    coarse = np.zeros((50, 75), bool)
    coarse[10:40, 5:40] = True
    enlarged = np.asarray(Image.fromarray(coarse).resize((301, 200), Image.Resampling.NEAREST))
    classes = model.segment(IMAGE, mask=coarse)
    assert_array_equal(classes, model.segment(IMAGE, mask=enlarged))
    assert (classes[~enlarged] == -1).all()
    assert np.mean(model.classes_[classes[enlarged]] == TRUTH[enlarged]) > 0.9
    assert np.isnan(model.segment_proba(IMAGE, mask=coarse)[:, -1]).all()


def test_missing_pixels_get_no_class(model):
    missing = (ROWS == 99) & (COLUMNS == 40) | (COLUMNS > 280)
    classes = model.segment(np.ma.MaskedArray(IMAGE, missing))
    assert (classes[missing] == -1).all()
    assert (classes[:60, :240] >= 0).all()


def test_pieces_that_the_mask_leaves_empty_are_not_read(model):
    class Slide:
        shape, dtype, pixels_read = (6000, 6020), IMAGE.dtype, 0

        def __getitem__(self, index):
            rows, columns = (np.arange(some.start, some.stop) for some in index)
            Slide.pixels_read += len(rows) * len(columns)
            return IMAGE[np.ix_(rows % 200, columns % 301)]

    mask = np.zeros((30, 30), bool)
    mask[15, 15] = True
    assert (model.segment(Slide(), mask=mask, per_window=True) >= 0).sum() == pytest.approx(25 * 25, rel=0.2)
    assert Slide.pixels_read < 0.02 * 6000**2


def test_a_saved_model_knows_its_windows(model, tmp_path):
    model.save(tmp_path / "model.npz")
    tifffile.imwrite(tmp_path / "image.tif", IMAGE, tile=(64, 64))
    loaded = fl.TextureClassifier.load(tmp_path / "model.npz")
    loaded.segment_to_file(tmp_path / "image.tif", tmp_path / "classes.npy", reject=0.05)
    assert_array_equal(np.load(tmp_path / "classes.npy"), model.segment(IMAGE, reject=0.05))


def test_no_output_is_written_over_an_input(model, tmp_path):
    Image.fromarray(IMAGE).save(picture := tmp_path / "in.png")
    np.save(array := tmp_path / "in.npy", IMAGE.astype(np.int16))
    for act in [
        lambda: model.segment_to_file(picture, picture),
        lambda: model.segment_to_file(IMAGE, array, mask=array),
        lambda: model.segment(array, out=np.load(array, "r+")),
        lambda: fl.lbp(array, 16, 2, border="edge", out=np.load(array, "r+").view(np.uint16)),
        lambda: fl.TextureClassifier("lbp").fit([picture], [1]).save(picture),
    ]:
        with pytest.raises(ValueError, match="also an input"):
            act()
    assert_array_equal(fl.read_image(picture), np.load(array))


@pytest.mark.parametrize(
    ("act", "cause"),
    [
        (lambda model: model.segment(IMAGE, mask=np.ones((100, 100), bool)), "proportions"),
        (lambda model: model.segment(IMAGE, mask=np.ones((199, 300), bool)), "image's shape"),
        (lambda model: model.segment(IMAGE, 16, reject=0.05), "fit_windows"),
        (lambda _: fl.TextureClassifier().fit_windows([IMAGE], [0 * STROKES]), "0 everywhere"),
        (lambda _: fl.TextureClassifier().fit_windows([IMAGE], [STROKES[1:]]), r"images\[0\].*shape"),
        (lambda _: fl.TextureClassifier().fit_windows([IMAGE], [STROKES] * 2), "one entry for each"),
        (lambda _: fl.TextureClassifier().fit_windows([IMAGE], ["a"], 256), "size must fit"),
        (lambda _: fl.TextureClassifier().fit_windows(IMAGE, STROKES, masks=COLUMNS < 200), "class 30"),
        (lambda _: fl.window_boxes((3, 100, 100), 2), "height and width"),
    ],
)
def test_bad_input(model, act, cause):
    with pytest.raises(ValueError, match=cause):
        act(model)


def test_strokes_with_soft_edges_are_refused():
    soft = ndimage.gaussian_filter(np.where(abs(ROWS - COLUMNS / 3 - 40) < 3, 200.0, 0), 1).astype(np.uint8)
    with pytest.raises(ValueError, match="soft edges"):
        fl.TextureClassifier().fit_windows(IMAGE, soft)


def test_threads_share_the_blocks_of_a_band_and_change_nothing():
    model, wide = fl.TextureClassifier().fit_windows(IMAGE, TRUTH, step=16), np.tile(IMAGE, (1, 3))
    one, several = (model.segment_proba(wide, step=8, threads=threads) for threads in (1, 3))
    assert_array_equal(one, several)
