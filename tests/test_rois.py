"""Windows, regions and masks: each is `histogram` with the matching mask."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import binary_dilation
from skimage import data

import fastlbp as fl
from fastlbp._core.run import binding

PHOTO = data.camera()[100:190, 160:450]
TEXTS = [
    "lbp",
    "lbp:16,2,u2,border=reflect",
    "lbpv:8,2",
    "clbp+lbp:8,3",
    "ltp",
    "lbphf",
    "mrelbp",
    "mbp-pyramid",
    "lbpvar",
]
DESCRIPTORS = st.sampled_from([fl.fit_descriptor(text, [PHOTO]) for text in TEXTS])
IMAGES = st.sampled_from([PHOTO, PHOTO / 255])
MASKS = st.sampled_from([None, (np.random.default_rng(0).random(PHOTO.shape) < 0.8) & (np.arange(290) > 70)])


def assert_is_masked_histogram(features, count, image, descriptor, own, mask):
    expected = fl.histogram(image, descriptor, mask=own if mask is None else own & mask, return_counts=True)
    assert_allclose(features, expected[0], rtol=1e-5, atol=1e-7)
    assert count == expected[1]


@pytest.mark.kernels
@settings(max_examples=120)
@given(
    IMAGES,
    DESCRIPTORS,
    st.tuples(st.integers(4, 90), st.integers(4, 290)),
    st.integers(3, 70),
    MASKS,
    st.data(),
)
def test_windows(image, descriptor, size, step, mask, draws):
    features, counts = fl.window_histograms(image, descriptor, size, step=step, mask=mask, return_counts=True)
    boxes = fl.window_boxes(image.shape, size, step=step)
    assert counts.shape == boxes.shape[:2] == ((90 - size[0]) // step + 1, (290 - size[1]) // step + 1)
    for at in [(0, 0), (-1, -1), tuple(draws.draw(st.integers(0, n - 1)) for n in counts.shape)]:
        top, left, bottom, right = boxes[at]
        own = np.zeros(image.shape, bool)
        own[top:bottom, left:right] = True
        assert_is_masked_histogram(features[at], counts[at], image, descriptor, own, mask)


def test_a_grid_in_windows_is_the_windows_of_its_cells():
    cells = fl.window_histograms(PHOTO, "lbpv+clbp", (10, 20), step=10)
    grids = fl.window_histograms(PHOTO, "(lbpv+clbp):grid=3x2", (30, 40), step=10)
    assert_allclose(grids[2, 5], cells[2:5, 5:8:2].ravel(), rtol=1e-6)


def test_windows_a_pixel_apart():
    labels = np.pad(fl.lbp(PHOTO, 8, 1, "riu2"), 1, constant_values=99)
    expected = np.lib.stride_tricks.sliding_window_view(labels == 4, (9, 9)).sum(axis=(2, 3))
    assert_array_equal(fl.window_histograms(PHOTO, "lbp", 9, step=1, normalize=False)[..., 4], expected)


@pytest.mark.parametrize("descriptor", ["lbp:16,2", "lbpv", "lbphf"])
def test_overlapping_windows_code_each_pixel_once(monkeypatch, descriptor):
    coded, run = [], binding.run

    def counting(program, scenes, *arguments, **options):
        coded.extend(np.diff(scene.rows.spans).sum() * np.diff(scene.columns.spans).sum() for scene in scenes)
        return run(program, scenes, *arguments, **options)

    monkeypatch.setattr(binding, "run", counting)
    fl.window_histograms(data.camera(), descriptor, 64, step=14)
    assert sum(coded) == 512 * 512


@pytest.mark.kernels
@given(IMAGES, DESCRIPTORS, st.sampled_from(["i1", "u2", ">i4", "i8"]), st.sampled_from([1, 7, 60]), MASKS)
def test_regions(image, descriptor, dtype, grain, mask):
    values = np.random.default_rng(grain).choice([-3, 0, 1, 2, 100], (90, 290)).astype(dtype)
    labels = values[np.arange(90)[:, None] // grain, np.arange(290) // grain]
    features, counts = fl.region_histograms(image, descriptor, labels, mask=mask, return_counts=True)
    for value, own, count in zip(np.unique(labels), features, counts, strict=True):
        assert_is_masked_histogram(own, count, image, descriptor, labels == value, mask)


def test_index_orders_the_regions_and_an_absent_one_is_zeros():
    labels = (PHOTO // 64).astype(np.uint8)
    every = fl.region_histograms(PHOTO, "clbp", labels)
    chosen = fl.region_histograms(PHOTO, "clbp", labels, index=[2, 9, 0, 2, 258, -254])
    assert_array_equal(chosen, [every[2], 0 * every[0], every[0], every[2], 0 * every[0], 0 * every[0]])
    assert fl.region_histograms(PHOTO, "clbp", labels, index=[]).shape == (0, 200)


def test_a_region_for_every_pixel():
    labels = np.arange(PHOTO.size).reshape(PHOTO.shape)
    features = fl.region_histograms(PHOTO, "lbp:16,2,u2,border=edge", labels)
    assert_array_equal(features.argmax(axis=1), fl.lbp(PHOTO, 16, 2, "u2", border="edge").ravel())


@pytest.mark.kernels
@pytest.mark.parametrize("hole", [np.nan, -np.inf])
def test_pixels_near_a_masked_nan_are_not_counted(hole):
    image = PHOTO / 255
    holes = np.zeros(image.shape, bool)
    holes[[0, 30, 65, 89], [0, 100, 258, 200]] = holes[40:44, 10:50] = True
    spoiled, clear = np.where(holes, hole, image), ~binary_dilation(holes, np.ones((5, 5)))
    for descriptor in ("lbp:16,2", "lbpv:16,2,standardize=false"):
        assert_array_equal(
            fl.histogram(spoiled, descriptor, mask=~holes), fl.histogram(image, descriptor, mask=clear)
        )
    assert_array_equal(
        fl.region_histograms(spoiled, "lbp:16,2", holes, index=[0]),
        [fl.histogram(image, "lbp:16,2", mask=clear)],
    )
    assert np.isfinite(fl.window_histograms(spoiled, "mrelbp-clbp+lbpv", 40, step=20, mask=~holes)).all()
    with pytest.raises(ValueError, match="row 0, column 0"):
        fl.window_histograms(spoiled, "lbp", 40, mask=~holes | np.eye(90, 290, dtype=bool))


def test_windows_with_too_many_cells_share_their_columns():
    image = data.camera()[:300, :330]
    features = fl.window_histograms(image, "lbp:8,1,raw,border=edge", 280, step=3, normalize=False)
    codes = fl.lbp(image, border="edge")
    assert_array_equal(features[5, 11], np.bincount(codes[15:295, 33:313].ravel(), minlength=256))
