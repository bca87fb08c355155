"""An image that is read piece by piece gives what it gives in memory, to the bit."""

import tracemalloc

import numpy as np
import pytest
import zarr
from numpy.testing import assert_array_equal
from skimage import data

import fastlbp as fl

TALL = np.tile(data.camera()[:, :90], (9, 1))[:4301] * np.float32(0.37)
IMAGES = pytest.mark.parametrize("image", [TALL, TALL.T], ids=["tall", "wide"])


class Elsewhere:
    """Like a zarr or HDF5 array, but it cannot be read whole."""

    def __init__(self, array):
        self.array, self.shape, self.dtype = array, array.shape, array.dtype

    def __getitem__(self, index):
        piece = self.array[index].copy()
        assert piece.size < self.array.size
        return piece


@IMAGES
@pytest.mark.parametrize("border", ["valid", "constant", "reflect", "wrap"])
def test_maps(image, border):
    assert_array_equal(fl.lbp(Elsewhere(image), 16, 2, border=border), fl.lbp(image, 16, 2, border=border))


@IMAGES
@pytest.mark.parametrize(
    "text", ["lbpv:16,2+clbp:border=wrap+mrelbp", "lbpv:border=wrap,pyramid=3", "ltp:grid=3x3"]
)
def test_features(image, text):
    mask = image > 5
    for compute in [
        lambda pixels, mask: fl.histogram(pixels, text, mask=mask, normalize=False),
        lambda pixels, mask: fl.window_histograms(pixels, text, 60, step=25, mask=mask, normalize=False),
    ]:
        assert_array_equal(compute(Elsewhere(image), Elsewhere(mask)), compute(image, mask))


def test_pieces_add_up_to_the_whole():
    labels = fl.lbp(TALL, 16, 2, "riu2", border="wrap")
    whole = fl.histogram(Elsewhere(TALL), "lbp:16,2,border=wrap", normalize=False)
    assert_array_equal(whole, np.bincount(labels.ravel()))
    windows = fl.window_histograms(
        Elsewhere(TALL), "lbp:16,2,border=wrap", (2500, 90), step=900, normalize=False
    )
    assert_array_equal(windows[1, 0], np.bincount(labels[900:3400].ravel()))


def test_regions_and_channels():
    labels, colour = (TALL // 30).astype(np.int16), np.stack([TALL, TALL[::-1]]).astype(np.int32)
    descriptor = fl.Channels("clbp", 2, channel_axis=0)
    expected = fl.region_histograms(colour, descriptor, labels)
    assert_array_equal(fl.region_histograms(Elsewhere(colour), descriptor, Elsewhere(labels)), expected)


def test_a_zarr_array_is_read_in_bounded_memory(tmp_path):
    stored = zarr.create_array(tmp_path / "image.zarr", shape=(9000, 9000), chunks=(1000, 1000), dtype="u1")
    stored[3000:3512, 4000:4512] = data.camera()
    tracemalloc.start()
    features = fl.window_histograms(stored, "lbpv", 500)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40e6
    assert_array_equal(features, fl.window_histograms(stored[:], "lbpv", 500))


def test_a_nan_is_named_by_its_place_in_the_whole():
    image = TALL.copy()
    image[4000, 7] = np.nan
    with pytest.raises(ValueError, match="row 4000, column 7"):
        fl.histogram(Elsewhere(image), "lbp")
