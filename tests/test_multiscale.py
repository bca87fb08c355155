"""MultiScaleLBP and ColourHistogram against their definitions."""

import dask.array as da
import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from skimage import data

import fastlbp as fl
import fastlbp.dask

PHOTO = data.camera()[100:250, 150:450]
COLOUR = data.astronaut()[30:130, 150:290]


def counts(image, descriptor="multiscale", **options):
    return fl.histogram(image, descriptor, normalize=False, **options)


@pytest.mark.kernels
def test_the_checksums_of_the_camera_photograph():
    assert (counts(data.camera()).reshape(9, 200) @ np.arange(200)).tolist() == [
        35501902, 36100344, 30844980, 38154356, 39757510, 34765904, 31013403, 33444371, 32753977,
    ]  # fmt: skip


@pytest.mark.kernels
@given(
    st.sampled_from([1, 2, 5, 16, 17, 40, 131]),
    st.sampled_from([1, 3, 15, 33, 64, 270]),
    st.sampled_from(["?", "u1", "i1", "u2", "i2", ">i4", "u8", "f4", "f8"]),
    st.sampled_from([2, 5, 256, 65536]),
    st.booleans(),
)
def test_it_equals_the_plain_reference(height, width, dtype, levels, masked):
    rng = np.random.default_rng(height * width)
    levels = min(levels, 256) if dtype == "f4" else levels  # which float32 smooths without rounding
    image = rng.integers(0, levels, (height, width)).astype(dtype)
    mask = rng.random(image.shape) < 0.6 if masked else None
    assert_array_equal(counts(image, mask=mask), reference.multiscale(image, mask))


@pytest.mark.kernels
@pytest.mark.parametrize(
    "ends",
    [
        np.uint8([0, 255]),
        np.uint16([0, 65535]),
        np.int16([-32768, 32767]),
        np.float32([-(2.0**127), 2.0**127]),
    ],
)
def test_black_and_white_do_not_overflow(ends):
    image = ends[np.kron(np.random.default_rng(0).integers(0, 2, (4, 5)), np.ones((30, 30), int))]
    image[:30] = ends[np.random.default_rng(0).integers(0, 2, (30, 150))]
    assert_array_equal(counts(image), reference.multiscale(image))


@pytest.mark.kernels
@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(251), np.float32(1 / 255), 1 / 255])
def test_turns_and_mirrors_change_nothing(scale):
    image = PHOTO * scale
    for changed in (np.rot90(image), np.rot90(image, 2), image.T, image[::-1], image[:, ::-1]):
        assert_array_equal(counts(changed), counts(image))


@pytest.mark.kernels
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_flat_image_of_floats_keeps_its_ties(dtype):
    for value in np.random.default_rng(0).random(20):
        assert_array_equal(counts(np.full((3, 3), value, dtype)), counts(np.zeros((3, 3), np.uint8)))


def test_a_constant_changes_nothing():
    assert_array_equal(counts(PHOTO // 2 + 100), counts(PHOTO // 2))
    assert_array_equal(counts(PHOTO.astype(np.int64) - 2**60), counts(PHOTO.astype(np.float64)))


@pytest.mark.parametrize("dtype", ["u1", "i4"])
def test_windows_cells_and_regions_count_the_whole_images_bins(dtype):
    image = PHOTO.astype(dtype)
    bins = reference.multiscale_bins(image) + 200 * np.arange(9)[:, None, None]

    def expected(where):
        return np.bincount(bins[:, *where].ravel(), minlength=1800)

    windows = fl.window_histograms(image, "multiscale", 40, step=12, normalize=False)
    assert_array_equal(windows[3, 5], expected(np.s_[36:76, 60:100]))
    assert_array_equal(counts(image, "multiscale:grid=2x3")[-1800:], expected(np.s_[75:, 200:]))
    regions = fl.region_histograms(image, "multiscale", PHOTO > 99, normalize=False)
    assert_array_equal(regions[1], expected([PHOTO > 99]))


@pytest.mark.parametrize(("image", "descriptor"), [(PHOTO, "multiscale"), (COLOUR, "multiscale-colour")])
def test_dask_and_a_large_file_equal_memory(image, descriptor, tmp_path):
    lazy = fastlbp.dask.window_histograms(da.from_array(image, 47), descriptor, 32, step=20)
    assert_array_equal(lazy.compute(), fl.window_histograms(image, descriptor, 32, step=20))
    large = np.tile(image[:70, :70], (60, 60, 1)[: image.ndim])
    np.save(tmp_path / "large.npy", large)
    assert_array_equal(counts(tmp_path / "large.npy", descriptor), counts(large, descriptor))


def test_in_a_sum_it_keeps_its_own_arithmetic():
    image = PHOTO * np.uint16(200)
    assert_array_equal(counts(image, "lbp+multiscale"), np.r_[counts(image, "lbp"), counts(image)])


def test_every_feature_has_its_own_name():
    assert len(set(fl.parse_descriptor("multiscale-colour").feature_names())) == 1800 + 512


@pytest.mark.kernels
@pytest.mark.parametrize("bins", [1, 5, 8, 32])
def test_the_colour_histogram_is_numpys(bins):
    expected = np.histogramdd(COLOUR.reshape(-1, 3), bins, [(0, 256)] * 3)[0].ravel()
    assert_array_equal(counts(COLOUR, fl.ColourHistogram(bins)), expected)
    assert_array_equal(counts(COLOUR / 256, fl.ColourHistogram(bins, range=(0, 1))), expected)
    assert_array_equal(counts(COLOUR.astype("i2") - 99, f"colour:{bins},range=-99x157"), expected)
    assert_array_equal(counts(COLOUR.transpose(2, 0, 1), fl.ColourHistogram(bins, channel_axis=0)), expected)


def test_values_at_and_beyond_the_ends_of_the_range_are_counted():
    image = np.array([[[-1, 0, 0], [1, 1, 7.5]]])
    assert counts(image, "colour:2,range=0x1").tolist() == [1, 0, 0, 0, 0, 0, 0, 1]


def test_a_colour_histogram_survives_text():
    descriptor = fl.ColourHistogram(4, range=(-0.5, 1e-7), channel_axis=0)
    assert fl.parse_descriptor(str(descriptor)) == fl.parse_descriptor(descriptor.to_dict()) == descriptor


@pytest.mark.parametrize("grey", ["multiscale", "lbpv+mbp-pyramid", "lbp:grid=2x2"])
def test_a_grey_part_beside_a_colour_one_sees_the_grey_image(grey):
    expected = np.r_[counts(fl.to_grey(COLOUR), grey), counts(COLOUR, "colour")]
    assert_array_equal(counts(COLOUR, f"{grey}+colour"), expected)
    assert_array_equal(fl.extract(np.stack([COLOUR] * 2), f"{grey}+colour", normalize=False)[1], expected)


def test_a_grey_part_is_fitted_on_the_grey_images():
    assert fl.fit_descriptor("var+colour", [COLOUR]).parts[0] == fl.fit_descriptor(
        "var", [fl.to_grey(COLOUR)]
    )


def test_red_and_blue_versions_of_a_texture_are_far_apart():
    red, blue = (PHOTO[..., None] * np.array(tint, np.uint8) for tint in ([1, 0, 0], [0, 0, 1]))
    features = fl.extract([red, blue], "multiscale-colour")
    assert fl.distances(features[0, 1800:], features[1, 1800:]) > 1


def test_a_grey_file_among_colour_ones_has_equal_channels(tmp_path):
    np.save(tmp_path / "grey.npy", PHOTO)
    assert_array_equal(
        counts(tmp_path / "grey.npy", "multiscale-colour"),
        counts(np.dstack([PHOTO] * 3), "multiscale-colour"),
    )


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: counts(COLOUR / 255, "colour"), "range="),
        (lambda: counts(PHOTO, "colour"), "3 channels"),
        (lambda: counts(np.where(COLOUR == 9, np.nan, COLOUR), "colour:range=0x255"), "nan at row"),
        (lambda: fl.ColourHistogram(33), "bins"),
        (lambda: fl.ColourHistogram(range=(1, 1)), "range"),
        (lambda: fl.ColourHistogram(range=255), "range"),
        (lambda: fl.parse_descriptor("lbp+lbp:channels=4"), "grey"),
        (lambda: fl.parse_descriptor("mrelbp-clbp,channels=3"), "'mrelbp-clbp:channels=3'"),
        (lambda: fl.parse_descriptor("lbp:" + ",".join(["grid=1"] * 1400)), "nested"),
    ],
)
def test_bad_input(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
