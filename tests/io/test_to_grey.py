import tracemalloc

import numpy as np
import pytest
from PIL import Image

from fastlbp._io.images.grey import to_grey


@pytest.mark.kernels
@pytest.mark.parametrize("channels", [3, 4])
def test_equals_pillow(channels):
    rgb = np.random.default_rng(0).integers(1, 256, (200, 301, channels), np.uint8)
    rgb[0], rgb[1, :, :3] = 255, 0
    np.testing.assert_array_equal(to_grey(rgb), np.asarray(Image.fromarray(rgb).convert("L")), strict=True)


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", ">u2", ">i8"])
def test_integers_are_exact_over_their_whole_range(dtype):
    native = np.dtype(dtype).newbyteorder("=")
    limits = np.iinfo(native)
    rgb = np.random.default_rng(0).integers(limits.min, limits.max, (9, 9, 3), native, endpoint=True)
    rgb[0, 0], rgb[0, 1] = limits.min, limits.max
    red, green, blue = np.moveaxis(rgb.astype(object), -1, 0)
    grey = to_grey(rgb.astype(dtype))
    assert grey.dtype == dtype
    assert grey.tolist() == ((19595 * red + 38470 * green + 7471 * blue + 32768) >> 16).tolist()


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "?"])
def test_grey_pixels_keep_their_value(dtype):
    grey = (np.arange(256).reshape(16, 16) / 255).astype(dtype)
    np.testing.assert_array_equal(to_grey(np.dstack([grey] * 3)), grey, strict=True)


def test_float_weights():
    assert (to_grey(np.eye(3)[None]) * 65536).tolist() == [[19595, 38470, 7471]]


def test_channels_axes_and_stacks():
    stack = np.random.default_rng(0).integers(0, 256, (2, 5, 6, 4), np.uint8)
    expected = np.stack([to_grey(image[..., :3]) for image in stack])
    np.testing.assert_array_equal(to_grey(stack), expected)
    np.testing.assert_array_equal(to_grey(np.moveaxis(stack, -1, 1), channel_axis=1), expected)
    for channels in (1, 2):
        np.testing.assert_array_equal(to_grey(stack[..., :channels]), stack[..., 0])
    plane = expected[0]
    assert to_grey(plane) is plane


def test_temporary_memory_is_bounded():
    rgb = np.zeros((2, 1_000_000, 3), np.uint16)
    to_grey(rgb[:, :9])  # which imports what it needs
    tracemalloc.start()
    grey = to_grey(rgb)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < grey.nbytes + 2e6


def test_bad_input():
    with pytest.raises(ValueError, match=r"1 to 4 channels.*\(3, 8, 8\)"):
        to_grey(np.zeros((3, 8, 8)))
    with pytest.raises(ValueError, match="at least 2 dimensions"):
        to_grey(np.zeros(3))
    with pytest.raises(TypeError, match="complex"):
        to_grey(np.zeros((2, 2, 3), complex))


@pytest.mark.parametrize("holder", ["list", "dask"])
def test_missing_pixels_stay_missing_in_a_list_or_a_dask_array(holder):
    missing = np.eye(4, dtype=bool)
    image = np.ma.array(np.ones((4, 4, 3), np.uint8), mask=np.dstack([missing] * 3))
    stack = [image] if holder == "list" else pytest.importorskip("dask.array").from_array(image[None])
    np.testing.assert_array_equal(to_grey(stack).mask, [missing])
