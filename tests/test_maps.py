import math

import numpy as np
import pytest
import reference
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from skimage import data

import fastlbp as fl

pytestmark = pytest.mark.kernels
BORDERS = st.sampled_from(["valid", "constant", "edge", "reflect", "symmetric", "wrap"])
DTYPES = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8"]


@st.composite
def images(draw, least=1, levels=(2, 4, 100)):
    """Few levels make many ties. The sizes cross the vectors' and the tiles' edges."""
    shape = least + draw(st.integers(0, 70)), least + draw(st.integers(0, 40) | st.integers(240, 280))
    pixels = np.random.default_rng(draw(st.integers(0, 99))).integers(0, draw(st.sampled_from(levels)), shape)
    return pixels.astype(draw(st.sampled_from(DTYPES)))


@st.composite
def rings(draw):
    sampling = draw(st.sampled_from(["bilinear", "bilinear", "nearest", "square"]))
    if sampling == "square":
        return 8 * (radius := draw(st.integers(1, 5))), radius, sampling
    points = draw(st.sampled_from([1, 2, 3, 4, 7, 8, 8, 12, 16, 24, 31, 32, 33, 64, 65]))
    return points, draw(st.sampled_from([0.3, 0.5, 1, 1, 1.5, 2, 2.5, 3, math.pi])), sampling


@settings(max_examples=150)
@given(images(least=11), rings(), st.sampled_from(["raw", "ri", "u2", "riu2"]), BORDERS)
def test_lbp_equals_the_reference(image, ring, mapping, border):
    points, radius, sampling = ring
    mapping = "u2" if points > {"ri": 12, "raw": 64}.get(mapping, 99) else mapping
    ours = fl.lbp(image, points, radius, mapping, sampling=sampling, border=border)
    theirs = reference.lbp(image, points, radius, mapping, sampling=sampling, border=border)
    assert ours.shape == theirs.shape
    assert np.count_nonzero(ours != theirs) <= (ours.size // 5000 + 1 if image.max() > 4 else 0)


@pytest.mark.parametrize("ring", [(8, 1), (16, 2), (24, 3), (12, 1.5)])
def test_photographs_are_right_on_all_but_one_pixel_in_100_000(ring):
    photo = np.vstack([data.camera()[:350], data.brick()[:250]])
    assert np.mean(fl.lbp(photo, *ring) != reference.lbp(photo, *ring)) <= 1e-5


@pytest.mark.parametrize(("points", "radius"), [(70, 11), (503, 80), (1024, 3), (16, 256)])
@pytest.mark.parametrize("mapping", ["u2", "riu2"])
@pytest.mark.parametrize("dtype", ["u2", "f8"])
def test_large_rings(points, radius, mapping, dtype):
    rows, columns = np.indices((2 * radius + 9, 2 * radius + 20))
    waves = np.rint(30000 + 30000 * np.sin(rows / (3 * radius) + np.sin(columns / (2.3 * radius)))).astype(
        dtype
    )
    assert_array_equal(fl.lbp(waves, points, radius, mapping), reference.lbp(waves, points, radius, mapping))


@given(images(), BORDERS.filter(lambda border: border != "valid"), st.integers(1, 20))
def test_a_border_is_numpys_pad_however_small_the_image(image, border, radius):
    image = image[:6, :5]
    assert_array_equal(
        fl.lbp(image, 16, radius, border=border), fl.lbp(np.pad(image, radius, border), 16, radius)
    )


@pytest.mark.parametrize("mapping", ["raw", "ri", "u2", "riu2"])
def test_the_byte_kernel_of_the_first_ring_gives_the_general_codes(mapping):
    image = np.random.default_rng(0).integers(0, 256, (1500, 1501), np.uint8)
    assert_array_equal(fl.lbp(image, 8, 1, mapping), fl.lbp(image.astype(np.uint16), 8, 1, mapping))


@given(images(least=11), rings(), BORDERS)
def test_var_equals_the_reference(image, ring, border):
    points, radius, sampling = ring
    ours = fl.var(image, points, radius, sampling=sampling, border=border)
    theirs = reference.var(image, points, radius, sampling=sampling, border=border)
    assert ours.dtype == np.float32
    assert ours.min() >= 0
    assert_allclose(ours, theirs, rtol=1e-4, atol=2e-7 * float(image.max()) ** 2)


@pytest.mark.parametrize("ring", [(8, 1), (16, 2), (24, 3), (8, 1.5), (4, 0.7)])
def test_var_around_a_dead_pixel_among_bright_ones(ring):
    image = np.random.default_rng(0).integers(60000, 60004, (21, 21)).astype(np.uint16)
    image[10, 10] = 0
    assert_allclose(fl.var(image, *ring), reference.var(image, *ring), rtol=1e-4, atol=1e-12)


@given(images(least=3), st.sampled_from(["raw", "ri", "riu2"]), BORDERS)
def test_mbp_equals_the_reference(image, mapping, border):
    assert_array_equal(fl.mbp(image, mapping, border=border), reference.mbp(image, mapping, border))


@pytest.mark.parametrize("shape", [(19, 66), (38, 1031), (21, 1100)])
@pytest.mark.parametrize("view", [np.s_[:], np.s_[::-1], np.s_[:, ::-1]])
def test_mbp_in_place_writes_its_map_and_nothing_else(shape, view):
    image = np.random.default_rng(0).integers(0, 9, shape, np.uint8)[view]
    canvas = np.full(shape, 999, np.uint16)
    fl.mbp(image, out=canvas[1:-1, 1:-1])
    assert_array_equal(canvas, np.pad(reference.mbp(image), 1, constant_values=999))


@pytest.mark.parametrize(
    ("points", "mapping", "dtype"),
    [(8, "raw", "u1"), (9, "raw", "u2"), (17, "raw", "u4"), (33, "raw", "u8"), (16, "u2", "u1"), (24, "u2", "u2"),
     (254, "riu2", "u1"), (255, "riu2", "u2"), (300, "u2", "u4"), (12, "ri", "u2")],
)  # fmt: skip
def test_the_smallest_dtype(points, mapping, dtype):
    assert fl.lbp(np.zeros((5, 5)), points, 1, mapping).dtype == dtype


def test_out_may_be_strided_or_the_image_itself():
    image = data.camera()[:300, :300].copy()
    expected, turned = fl.lbp(image, border="edge"), np.empty((300, 300), np.uint8).T
    assert fl.lbp(image, border="edge", out=turned) is turned
    assert_array_equal(turned, expected)
    assert_array_equal(fl.lbp(image, border="edge", out=image), expected)
    with pytest.raises(ValueError, match="shape"):
        fl.lbp(image, out=image)


@pytest.mark.kernels
@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2"])
@pytest.mark.parametrize("border", ["valid", "wrap"])
@pytest.mark.parametrize(
    ("points", "radius", "sampling"),
    [
        (8, 1, "square"),
        (8, 0.6, "nearest"),
        (8, 3, "nearest"),
        (16, 2, "square"),
        (24, 3, "nearest"),
        (32, 4, "square"),
    ],
)
def test_rings_on_the_pixel_grid_in_place_and_by_copying(points, radius, sampling, border, dtype):
    image = np.random.default_rng(points).integers(-3, 4, (45, 1100)).astype(dtype)
    how = {"sampling": sampling, "border": border}
    for view in (image, image[::-1, :150], image[:11, :40], image[:, :300:2]):
        for mapping in ("raw", "riu2", "u2"):
            assert np.array_equal(
                fl.lbp(view, points, radius, mapping, **how),
                reference.lbp(view, points, radius, mapping, **how),
            )
    counts = fl.histogram(image, fl.LBP(points, radius, **how), normalize=False)
    assert np.array_equal(
        counts, np.bincount(fl.lbp(image, points, radius, "riu2", **how).ravel(), minlength=points + 2)
    )
