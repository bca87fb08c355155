"""Rings whose radius differs along the rows and the columns."""

import numpy as np
import pytest
import reference

import fastlbp as fl

RINGS = [(8, (2, 1)), (8, (1, 3)), (16, (0.4, 2.5)), (12, (3, 1.5)), (5, (1, 2)), (8, (0.2, 1))]
TIED = np.random.default_rng(0).integers(0, 4, (45, 70), np.uint8)  # so few levels that many samples tie
NOISE = np.random.default_rng(1).integers(0, 256, (45, 70), np.uint8)


@pytest.mark.kernels
@pytest.mark.parametrize(("points", "radius"), RINGS)
@pytest.mark.parametrize("sampling", ["bilinear", "nearest"])
@pytest.mark.parametrize("border", ["valid", "reflect", "wrap"])
def test_maps_equal_the_definition(points, radius, sampling, border):
    how = {"sampling": sampling, "border": border}
    codes, variance = reference.lbp(TIED, points, radius, **how), reference.var(TIED, points, radius, **how)
    for dtype in (np.uint8, np.int16, np.float32):
        assert np.array_equal(fl.lbp(TIED.astype(dtype), points, radius, **how), codes)
        assert np.allclose(fl.var(TIED.astype(dtype), points, list(radius), **how), variance, atol=1e-3)


@pytest.mark.kernels
@pytest.mark.parametrize(("points", "radius"), RINGS[:4])
def test_a_quarter_turn_swaps_the_radii(points, radius):
    turned = fl.lbp(np.rot90(TIED), points, radius[::-1], "riu2")
    assert np.array_equal(turned, np.rot90(fl.lbp(TIED, points, radius, "riu2")))


@pytest.mark.parametrize("name", ["lbpv", "clbp", "ltp", "lbphf"])
def test_descriptors_equal_the_definition(name):
    mask = np.random.default_rng(2).random(NOISE.shape) < 0.7
    found = fl.histogram(NOISE, f"{name}:8,3x1.5" + ",u2" * (name == "lbpv"), mask=mask)
    assert np.allclose(found, getattr(reference, name)(NOISE, mask, 8, (3, 1.5)), atol=1e-5)


def test_a_missing_pixel_affects_the_rectangle_around_the_ring():
    image = np.ma.MaskedArray(NOISE, np.zeros(NOISE.shape, bool))
    image[20, 30] = np.ma.masked
    expected = np.zeros(NOISE.shape, bool)
    expected[17:24, 29:32] = True
    assert np.array_equal(fl.lbp(image, 8, (3, 1)).mask, expected[3:-3, 1:-1])


def test_each_axis_has_its_own_least_size():
    assert fl.lbp(NOISE[:3, :11], 8, (1, 5)).shape == (1, 1)
    with pytest.raises(ValueError, match="at least 11 x 3"):
        fl.lbp(NOISE[:3, :11], 8, (5, 1))


def test_text_and_equality():
    assert fl.parse_descriptor("lbp:8,2x1") == fl.LBP(8, [2.0, 1])
    assert str(fl.LBP(8, (2, 0.5))) == "lbp:8,2x0.5,riu2"
    assert fl.parse_descriptor(fl.LTP(8, (2, 1)).to_dict()) == fl.LTP(8, (2, 1))
    assert fl.LBP(8, (2, 2)) == fl.LBP(8, 2)


@pytest.mark.parametrize(
    "arguments", [{"radius": (1, 2, 3)}, {"radius": (0, 1)}, {"radius": (1, 2), "sampling": "square"}]
)
def test_bad_radii(arguments):
    with pytest.raises(ValueError, match="radius"):
        fl.LBP(8, **arguments)


def test_dask_map():
    da = pytest.importorskip("dask.array")
    import fastlbp.dask

    lazy = fastlbp.dask.lbp(da.from_array(NOISE, chunks=16), 8, (1, 3))
    assert np.array_equal(lazy.compute(), fl.lbp(NOISE, 8, (1, 3)))
