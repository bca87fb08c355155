import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from skimage import data

import fastlbp as fl

pytestmark = pytest.mark.kernels
PHOTO = data.camera()[60:260, 150:450]
RINGS = st.tuples(st.sampled_from([4, 8, 12, 16, 24, 40]), st.sampled_from([0.5, 1, 1.5, 2, 3, 4.2]))
EVERYTHING = "lbp:16,2,u2+lbpv:24,3,u2+clbp:8,1+ltp:12,1.5+lbphf+mbp+mrelbp"


@given(
    RINGS,
    st.sampled_from(["bilinear", "nearest"]),
    st.sampled_from([1, 257, 1 / 255, np.float32(0.1), 2**38 + 1]),
)
def test_a_quarter_turn_permutes_the_codes(ring, sampling, scale):
    image, points = PHOTO * np.array([scale]), ring[0]
    codes = np.rot90(fl.lbp(image, *ring, sampling=sampling)).astype(np.uint64)
    quarter, rest, every = (np.uint64(n) for n in (points // 4, points - points // 4, 2**points - 1))
    assert_array_equal(
        fl.lbp(np.rot90(image), *ring, sampling=sampling), (codes << quarter | codes >> rest) & every
    )


@pytest.mark.parametrize(
    "descriptor", ["clbp:8,1", "clbp:24,3", "ltp:16,2", "lbphf:16,2", "mrelbp", "mbp-pyramid"]
)
@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257), 1 / 255, np.float32(1 / 255)])
def test_a_quarter_turn_changes_no_invariant_feature(descriptor, scale):
    image = PHOTO * np.array([scale])
    upright = fl.histogram(image, descriptor, normalize=False)
    for turns in (1, 2, 3):
        assert_array_equal(fl.histogram(np.rot90(image, turns), descriptor, normalize=False), upright)


@given(RINGS, st.integers(0, 90), st.integers(0, 90))
def test_cropping_changes_no_code(ring, top, left):
    assert_array_equal(fl.lbp(PHOTO[top:, left:], *ring), fl.lbp(PHOTO, *ring)[top:, left:])


@given(RINGS, st.integers(-(2**62), 2**62), st.sampled_from([1, 257, 2**24 - 1, 2**39 - 1]))
def test_a_constant_or_a_whole_factor_changes_no_code(ring, constant, factor):
    assert_array_equal(fl.lbp(PHOTO.astype(np.int64) * factor + constant, *ring), fl.lbp(PHOTO, *ring))


@given(RINGS, st.sampled_from(["u2", "i2", "u4", "i4", "u8", "i8", "f8"]), st.booleans())
def test_every_dtype_gives_the_same_codes(ring, dtype, stretched):
    low, high = (np.iinfo(dtype).min, np.iinfo(dtype).max) if dtype[1] in "24" else (0, 2**32)
    image = PHOTO.astype(np.int64) * ((high - low) // 255 if stretched else 1) + low
    assert_array_equal(fl.lbp(image.astype(dtype), *ring), fl.lbp(PHOTO, *ring))


@pytest.mark.parametrize("dtype", ["u2", "i8", "f4", "f8"])
def test_every_dtype_gives_the_same_counts(dtype):
    counting = "clbp:8,1+clbp:24,3+ltp:16,2+mbp+mrelbp"
    assert_array_equal(fl.histogram(PHOTO.astype(dtype), counting), fl.histogram(PHOTO, counting))


@pytest.mark.parametrize("ring", [(8, 1), (16, 2), (24, 3)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_an_image_over_255_gives_its_codes(ring, dtype):
    assert_array_equal(fl.lbp(PHOTO / dtype(255), *ring), fl.lbp(PHOTO, *ring))


@pytest.mark.parametrize("scale", [1e-100, 1e-25, 1e30, 1e100])
def test_standardized_features_ignore_the_scale(scale):
    descriptor = "lbpv:16,2+clbp+ltp"
    assert fl.histogram(PHOTO * scale, descriptor) == pytest.approx(fl.histogram(PHOTO, descriptor), abs=1e-4)


def layouts(image):
    for step in (2, 3, 4, 8):
        yield np.repeat(image, step, axis=1)[:, ::step]
    yield np.asfortranarray(image)
    yield image[::-1, ::-1].copy()[::-1, ::-1]
    yield image.astype(image.dtype.newbyteorder())
    yield np.frombuffer(b"x" + image.tobytes(), image.dtype, offset=1).reshape(
        image.shape
    )  # read-only, unaligned


@pytest.mark.parametrize("dtype", ["?", "u1", "i1", "u2", "i4", "u8", "f2", "f4", "f8", "g"])
def test_memory_layout_changes_nothing(dtype):
    image = (PHOTO[:70] // (200 if dtype == "?" else 2)).astype(dtype)
    expected = fl.histogram(image, EVERYTHING, normalize=False)
    for view in layouts(image):
        assert_array_equal(fl.histogram(view, EVERYTHING, normalize=False), expected)


@pytest.mark.parametrize("scale", [np.uint8(1), np.float32(0.37)])
def test_threads_change_nothing(scale):
    image = np.tile(PHOTO, (2, 4)) * scale
    labels = np.add.outer(np.arange(400) // 90, np.arange(1200) // 250 * 9)
    for compute in [
        lambda **how: fl.histogram(image, EVERYTHING, normalize=False, **how),
        lambda **how: fl.window_histograms(image, "lbpv+clbp", 150, step=100, normalize=False, **how),
        lambda **how: fl.region_histograms(image, "lbpv+clbp", labels, normalize=False, **how),
        lambda **how: fl.extract(image.reshape(8, 200, 300), "lbpv:grid=2x3", normalize=False, **how),
        lambda **how: fl.fit_descriptor("var", [image], **how).cuts,
        lambda **how: fl.var(image, 24, 3, **how),
    ]:
        for threads in (2, 3, 10**6):
            assert_array_equal(compute(threads=threads), compute(threads=1))
