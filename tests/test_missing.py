"""Missing pixels are never sampled and never counted, however they arrive."""

import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.ndimage import maximum_filter
from skimage import data

import fastlbp as fl
import fastlbp.dask

PHOTO = data.camera()[100:240, 150:450]
HOLES = np.random.default_rng(0).random(PHOTO.shape) < 0.0005
HOLES[30:60, 200:], HOLES[0, 0] = True, True
MODES = {
    "edge": "nearest",
    "reflect": "mirror",
    "symmetric": "reflect",
    "wrap": "wrap",
    "constant": "constant",
}


def with_holes(image, stored):
    """What is stored under the mask must not matter."""
    holes = np.broadcast_to(HOLES.reshape(HOLES.shape + (1,) * (image.ndim - 2)), image.shape)
    return np.ma.MaskedArray(np.where(holes, np.array(stored).astype(image.dtype), image), holes.copy())


def assert_same_map(ours, expected):
    assert_array_equal(np.ma.getmaskarray(ours), np.ma.getmaskarray(expected))
    assert_array_equal(np.ma.filled(ours, 0), np.ma.filled(expected, 0))


@pytest.mark.kernels
@given(
    st.sampled_from(
        ["lbp", "lbpv:16,2", "clbp", "ltp", "mbp", "mbp-pyramid", "mrelbp", "multiscale", "lbph"]
    ),
    st.sampled_from([("u1", 255), ("i2", -9999), ("i8", -(2**62)), ("f4", -9999), ("f8", np.nan)]),
)
def test_what_is_stored_under_the_mask_does_not_matter(descriptor, kind):
    image = PHOTO.astype(kind[0])
    features, count = fl.histogram(with_holes(image, kind[1]), descriptor, return_counts=True)
    assert_array_equal(features, fl.histogram(with_holes(image, 0), descriptor))
    assert 0 < count < (~HOLES).sum()


@pytest.mark.kernels
@pytest.mark.parametrize("descriptor", ["lbpv:16,2", "clbp", "mrelbp", "multiscale"])
def test_a_masked_array_is_nan_under_a_mask(descriptor):
    as_nan = fl.histogram(np.where(HOLES, np.nan, PHOTO), descriptor, mask=~HOLES)
    assert_array_equal(fl.histogram(with_holes(PHOTO.astype(float), -9999), descriptor), as_nan)


@pytest.mark.parametrize("descriptor", ["lbpv:16,2", "clbp", "ltp", "mbp"])
def test_the_inside_of_a_box_is_the_box_cut_out(descriptor):
    outside = np.ones(PHOTO.shape, bool)
    outside[20:90, 40:130] = False
    inside = fl.histogram(np.ma.MaskedArray(PHOTO, outside), descriptor)
    np.testing.assert_allclose(inside, fl.histogram(PHOTO[20:90, 40:130], descriptor), rtol=1e-6)


@pytest.mark.kernels
@pytest.mark.parametrize("border", ["valid", *MODES])
@pytest.mark.parametrize(
    ("operator", "reach"),
    [(fl.lbp, 1), (fl.mbp, 1), (lambda image, **how: fl.var(image, 16, 2.5, **how), 3)],
    ids=["lbp", "mbp", "var"],
)
def test_maps_are_masked_around_missing_pixels(operator, reach, border):
    affected = maximum_filter(HOLES, 2 * reach + 1, mode=MODES.get(border, "constant"))
    if border == "valid":
        affected = affected[reach:-reach, reach:-reach]
    expected = np.ma.MaskedArray(operator(PHOTO, border=border), affected)
    assert_same_map(operator(with_holes(PHOTO, 255), border=border), expected)


def test_out_must_be_able_to_mark_missing_pixels():
    image, out = with_holes(PHOTO, 0), np.ma.zeros((138, 298), np.uint8)
    assert fl.lbp(image, out=out) is out
    assert_same_map(out, fl.lbp(image))
    assert not fl.lbp(PHOTO, out=out).mask.any()
    with pytest.raises(TypeError, match="masked array"):
        fl.lbp(image, out=out.data)


def test_batches_windows_and_regions():
    image = with_holes(PHOTO, 255)
    expected, plain = fl.histogram(image, "lbpv"), fl.histogram(PHOTO, "lbpv")
    for batch in ([image, PHOTO], iter([image, PHOTO]), np.ma.stack([image, PHOTO])):
        assert_array_equal(fl.extract(batch, "lbpv"), [expected, plain])
    box = np.zeros(PHOTO.shape, bool)
    box[20:60, 180:220] = True
    in_box = fl.histogram(image, "lbp", mask=box)
    assert_array_equal(fl.window_histograms(image, "lbp", 40, step=20)[1, 9], in_box)
    assert_array_equal(fl.region_histograms(image, "lbp", box)[1], in_box)


def test_an_image_with_nothing_left_counts_no_pixel():
    nothing = np.ma.masked_all((20, 20), np.int32)
    features, counts = fl.extract([nothing, PHOTO], "lbp", return_counts=True)
    assert counts.tolist() == [0, 138 * 298]
    assert not features[0].any()


def test_a_nan_that_is_not_masked_is_still_an_error():
    image = with_holes(PHOTO.astype(float), np.nan)
    image[100, 7] = np.nan
    with pytest.raises(ValueError, match="row 100, column 7"):
        fl.histogram(image, "lbp")


def test_a_masked_mask_leaves_its_masked_pixels_out():
    mask = np.ma.MaskedArray(np.ones(PHOTO.shape, bool), HOLES)
    assert_array_equal(fl.histogram(PHOTO, "lbp", mask=mask), fl.histogram(PHOTO, "lbp", mask=~HOLES))


@pytest.mark.parametrize("descriptor", ["multiscale-colour", "lbp:channels=3"])
def test_colour(descriptor):
    colour = data.astronaut()[:140, :300]
    features = fl.histogram(with_holes(colour, 255), descriptor)
    assert_array_equal(features, fl.histogram(with_holes(colour, 0), descriptor))
    assert not np.array_equal(features, fl.histogram(colour, descriptor))


@pytest.mark.parametrize("dtype", ["u1", "i8"])
def test_dask_keeps_the_mask(dtype):
    image = with_holes(PHOTO.astype(dtype), -(2**62))
    chunked = da.from_array(image, 50)
    assert_same_map(fastlbp.dask.lbp(chunked, 8, 2).compute(), fl.lbp(image, 8, 2))
    windows = fastlbp.dask.window_histograms(chunked, "lbpv", 30, step=20)
    assert_array_equal(windows.compute(), fl.window_histograms(image, "lbpv", 30, step=20))
    expected = fl.histogram(image, "lbpv")
    assert_array_equal(fl.histogram(chunked, "lbpv"), expected)
    assert_array_equal(fastlbp.dask.extract(chunked[None], "lbpv").compute()[0], expected)


def test_an_image_of_several_pieces():
    large = np.ma.MaskedArray(np.tile(PHOTO, (16, 8)), np.tile(HOLES, (16, 8)))
    large.mask[:2100, :2100] = False
    chunked = da.from_array(large, 1000)
    assert_same_map(fl.lbp(chunked), fl.lbp(large))
    assert fl.histogram(chunked, "lbp", return_counts=True)[1] == fl.lbp(large).count()
