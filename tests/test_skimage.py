import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage import data, feature, transform

import fastlbp as fl
from fastlbp.skimage import local_binary_pattern, multiblock_lbp, u2_permutation

pytestmark = pytest.mark.filterwarnings("ignore:Applying `local_binary_pattern`")
METHODS = ["default", "ror", "uniform", "nri_uniform", "var"]
DTYPES = ["?", "u1", "i1", "u2", ">u2", "i4", "u8", "i8", "f2", "f4", "f8"]


@pytest.mark.kernels
@settings(max_examples=400)
@given(
    st.sampled_from(DTYPES),
    st.tuples(st.integers(1, 70), st.integers(1, 300)),
    st.integers(1, 70),
    st.integers(0, 9) | st.floats(0.01, 12),
    st.sampled_from(METHODS),
    st.sampled_from([2, 5, 2**62]),
    st.integers(0, 99),
)
def test_equals_scikit_image(dtype, shape, points, radius, method, levels, seed):
    rng = np.random.default_rng(seed)
    image = rng.integers(0, levels, shape)
    if np.dtype(dtype).kind == "f":
        image = np.where(
            rng.random(shape) < 0.01 * (seed % 2), rng.choice([np.nan, np.inf], shape), image / levels
        )
    image = image.astype(dtype)
    if method in ("default", "ror"):
        points = min(points, 31)
    ours = local_binary_pattern(image, points, radius, method)
    assert ours.dtype == np.float64
    np.testing.assert_array_equal(ours, feature.local_binary_pattern(image, points, radius, method))


@pytest.mark.kernels
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("turned", [False, True])
def test_equals_scikit_image_far_from_the_origin(method, turned):
    photo = np.tile(data.camera()[100:160], 9)
    photo = photo.T if turned else photo
    theirs = feature.local_binary_pattern(photo, 16, 2, method)
    np.testing.assert_array_equal(local_binary_pattern(photo, 16, 2, method, threads=2), theirs)


@pytest.mark.parametrize("method", ["default", "ror"])
@pytest.mark.parametrize("points", [32, 40, 64])
def test_wide_codes_do_not_overflow(method, points):
    image = np.ones((9, 9))
    image[4, 4] = 0
    assert local_binary_pattern(image, points, 2, method)[4, 4] == float(2**points - 1)


def test_least_rotation_of_a_wide_code():
    image = np.zeros((41, 41))
    image[20, 20], image[21:, :] = 1, 2  # the 19 samples south of the centre's row are brighter
    assert local_binary_pattern(image, 40, 15, "ror")[20, 20] == 2**19 - 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [((0, 1), "P"), ((65, 1), "uniform"), ((8, np.nan), "R"), ((8, 1e9), "R"), ((8, 1, "riu2"), "method")],
)
def test_bad_arguments(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        local_binary_pattern(np.zeros((5, 5)), *arguments)


def test_u2_permutation():
    image = np.random.default_rng(0).random((60, 60))  # no ties
    theirs = feature.local_binary_pattern(image, 8, 1, "nri_uniform")[1:-1, 1:-1]
    np.testing.assert_array_equal(u2_permutation(8)[fl.lbp(image, 8, 1, "u2")], theirs)


def test_multiblock_equals_scikit_image_where_that_is_exact():
    integral = transform.integral_image(data.camera()[:60, :70])
    rows, columns = np.mgrid[:40:3, :50:7]
    theirs = np.vectorize(lambda r, c: feature.multiblock_lbp(integral, r, c, 5, 3))(rows, columns)
    np.testing.assert_array_equal(multiblock_lbp(integral, rows, columns, 5, 3), theirs)
    assert multiblock_lbp(integral, 3, 7, 5, 3) == theirs[1, 1]
    assert type(multiblock_lbp(integral, 3, 7, 5, 3)) is int


def test_multiblock_of_a_flat_image_far_from_the_origin():
    integral = transform.integral_image(np.full((300, 300), 255, np.uint8))
    assert (multiblock_lbp(integral, *np.mgrid[250:291, 250:291], 3, 3) == 255).all()


@pytest.mark.parametrize(
    "arguments", [(-1, 0, 1, 1), (0, 8, 1, 1), (0, 0, 0, 1), (0, 0, 1, 4), (0, 0, 2**62, 1)]
)
def test_multiblock_outside_the_image(arguments):
    with pytest.raises(ValueError, match="must lie inside"):
        multiblock_lbp(np.zeros((10, 10)), *arguments)


def test_scikit_image_is_not_imported():
    code = "import sys, fastlbp.skimage; print('skimage' in sys.modules)"
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
        == "False\n"
    )
