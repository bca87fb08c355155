"""What goes wrong in other libraries."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastlbp as fl


@pytest.mark.kernels
@pytest.mark.parametrize("ring", [(8, 1), (16, 2), (24, 3), (7, 0.6)])
def test_a_flat_image_of_any_level(ring):
    for level in range(256):
        for image in (
            np.full((9, 9), level, np.uint8),
            np.full((9, 9), level / 255),
            np.full((9, 9), level / 255, "f4"),
        ):
            assert (fl.lbp(image, *ring) == 2 ** ring[0] - 1).all()
            assert not fl.var(image, *ring).any()


@pytest.mark.parametrize("level", [np.uint8(77), np.float32(0.3), 0.1, 1e9 + 0.1])
def test_the_features_of_a_flat_image(level):
    image = np.full((70, 301), level)
    assert not fl.histogram(image, "lbpv").any()
    assert np.flatnonzero(fl.histogram(image, "clbp")).tolist() == [(8 * 10 + 8) * 2 + 1]
    assert np.flatnonzero(fl.histogram(image, "ltp")).tolist() == [8, 18]
    assert (np.flatnonzero(fl.histogram(image, "mrelbp")) % 200).tolist() == [177] * 4


@pytest.mark.kernels
@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
def test_a_tie_turned_and_brightened(dtype):
    square = np.array([[7, 3, 3], [0, 3, 3], [3, 6, 3]], dtype)
    assert [fl.lbp(np.rot90(square, n) + more, 8, 1, "riu2").item() for n in range(4) for more in (0, 2)] == [
        7
    ] * 8


def test_bit_order():
    east = np.array([[0, 0, 0], [0, 100, 200], [0, 0, 0]], np.uint8)
    assert [fl.lbp(np.rot90(east, turns)).item() for turns in range(4)] == [1, 4, 16, 64]


@pytest.mark.parametrize("points", [32, 64])
def test_wide_raw_codes(points):
    image = np.ones((9, 9), np.uint8)
    image[4, 4] = 0
    assert fl.lbp(image, points, 4).item() == 2**points - 1


def test_labels_that_never_occur_keep_their_named_bins():
    descriptor = fl.LBP(8, 1, "u2")
    features = dict(zip(descriptor.feature_names(), fl.histogram(np.zeros((5, 5)), descriptor), strict=True))
    assert (len(features), features["lbp_8_1_u2:ones8"]) == (59, 1)


def test_true_is_one_whatever_its_byte():
    bytes_ = np.random.default_rng(0).integers(0, 3, (20, 20), np.uint8) * 100
    assert_array_equal(fl.var(bytes_.view(bool)), fl.var((bytes_ > 0).astype(np.uint8)))


def test_a_memory_map(tmp_path):
    np.save(tmp_path / "image.npy", image := np.random.default_rng(0).integers(0, 9, (40, 50)))
    assert_array_equal(fl.lbp(np.load(tmp_path / "image.npy", mmap_mode="r")), fl.lbp(image))


def test_integers_that_float64_cannot_hold():
    small = np.random.default_rng(0).integers(0, 4, (20, 20)).astype(np.uint64)
    assert_array_equal(fl.lbp(np.uint64(2**64 - 4) + small, 16, 2), fl.lbp(small, 16, 2))


def test_more_than_2_to_the_32_pixels_in_one_bin():
    image = np.broadcast_to(np.zeros(66_000, np.uint8), (66_000, 66_000))
    assert fl.histogram(image, "lbp", normalize=False)[8] == 65_998**2 > 2**32


IMAGE = np.zeros((20, 20), np.uint8)
HOLED = np.where(np.arange(400).reshape(20, 20) == 67, np.nan, 0)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: fl.lbp(IMAGE, 65, 4), "at most 64.*riu2"),
        (lambda: fl.LBP(32, 4, "raw"), "at most 24"),
        (lambda: fl.LBP(32, 4, "ri"), "at most 24"),
        (lambda: fl.LBP(1025), "points.*1024"),
        (lambda: fl.lbp(IMAGE, 0), "points.*1"),
        (lambda: fl.lbp(IMAGE, 8.5), "points"),
        (lambda: fl.lbp(IMAGE, 8, 0), "radius.*0.01"),
        (lambda: fl.lbp(IMAGE, 8, float("nan")), "radius"),
        (lambda: fl.lbp(IMAGE, 8, 1e9), "radius.*256"),
        (lambda: fl.lbp(IMAGE, 8, 2, sampling="square"), "8 \\* radius"),
        (lambda: fl.lbp(IMAGE, border="mirror"), "border.*reflect"),
        (lambda: fl.lbp(IMAGE, threads=0), "threads"),
        (lambda: fl.lbp(IMAGE[:0]), "0 x 20.*3 x 3"),
        (lambda: fl.lbp(IMAGE[:0], border="wrap"), "0 x 20"),
        (lambda: fl.lbp(IMAGE, 8, 10), "20 x 20.*21 x 21"),
        (lambda: fl.lbp(IMAGE[0]), "two axes"),
        (lambda: fl.lbp(IMAGE * 1j), "complex"),
        (lambda: fl.lbp(None), "image"),
        (lambda: fl.lbp(np.eye(5, dtype=np.int64) << 48), r"2\*\*47"),
        (lambda: fl.lbp(HOLED), "nan at row 3, column 7"),
        (lambda: fl.histogram(np.nan_to_num(HOLED, nan=1e200), "lbpv"), "row 3, column 7"),
        (lambda: fl.histogram(IMAGE, "lbp:grid=21x2"), "grid"),
        (lambda: fl.histogram(IMAGE, "mbp:pyramid=4"), "24 x 24"),
        (lambda: fl.histogram(IMAGE, "var"), "fit_descriptor"),
        (lambda: fl.histogram(IMAGE, "lbp:8,1,u2,keep_rows=3"), "fit_descriptor"),
        (lambda: fl.histogram(IMAGE, "lbp", mask=IMAGE[1:]), "mask.*shape"),
        (lambda: fl.histogram(IMAGE, "lbp", mask=IMAGE * 0.5), "mask.*booleans"),
        (lambda: fl.histogram(np.zeros((9, 9, 3)), "lbp"), "to_grey.*Channels"),
        (lambda: fl.extract(np.zeros((9, 9, 3)), "lbp"), "to_grey.*Channels"),
        (lambda: fl.extract(IMAGE, "lbp"), r"\[image\]"),
        (lambda: fl.histogram(IMAGE, "lbp:channels=3"), "3 channels"),
        (lambda: fl.window_histograms(IMAGE, "lbp", 21), "size.*20 x 20"),
        (lambda: fl.window_histograms(IMAGE, "lbp", 4, step=0), "step"),
        (lambda: fl.window_histograms(IMAGE, "lbph", 4), "size.*8 x 8"),
        (lambda: fl.region_histograms(IMAGE, "lbph", IMAGE), "Grid"),
        (lambda: fl.Grid(fl.LBP(16, 2, "raw"), 1000), "limit"),
        (lambda: fl.distances([[0.5, -0.1]], [[0.5, 0.5]]), "queries.*row 0, column 1"),
        (lambda: fl.nearest([[0.5, 0.5]], [[1, 0], [np.nan, 0]]), "gallery.*row 1, column 0"),
        (lambda: fl.nearest([[1, 0]], [[1, 0]], 2), "k must"),
        (lambda: fl.distances([[1, 0]], [[1, 0, 0]]), "2 features"),
        (lambda: fl.distances([[1, 0]], [[1, 0]], "exhaustive"), "descriptor"),
        (lambda: fl.distances([[1, 0]], [[1, 0]], "auto", descriptor="lbp"), "10 features"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        call()


def test_chi2_in_either_order():
    a, b = [0.9, 0.1, 0], [0.5, 0.5, 0]
    assert fl.distances(a, b) == fl.distances(b, a) == pytest.approx(0.381, abs=1e-3)
