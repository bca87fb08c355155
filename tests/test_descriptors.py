import json
import pickle

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from skimage import data

import fastlbp as fl
from fastlbp._core.kernels.definitions import PixelType
from fastlbp._core.plan.program import planes_of

PHOTO = data.camera()[100:190, 180:450]
WHOLE = np.ones(PHOTO.shape, bool)
SOME = (np.random.default_rng(0).random(PHOTO.shape) < 0.7) & (np.arange(270) < 200)
TEXTS = [
    "lbp:12,1.5,ri,border=wrap",
    "lbpv:8,1,u2,keep_rows=3,standardize=false",
    "var:8,1,bins=5",
    "lbpvar:4,1,u2,bins=3",
    "mbp:ri",
    "clbp:8,1,sampling=square",
    "ltp:16,2",
    "lbphf:7,1",
    "mrelbp",
    "lbph",
    "lbp+lbp",
    "0.5*mbp-pyramid+lbpv-gm",
    "(lbp+2*var):grid=2x3",
    "mbp:pyramid=2,combine=mean,channels=3,channel_axis=0",
    "(lbp+mbp):grid=2x2,pyramid=2",
]


@pytest.mark.kernels
@pytest.mark.parametrize("mask", [WHOLE, SOME], ids=["whole", "masked"])
@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257), 2.0], ids=["8", "16", "64"])
@pytest.mark.parametrize(
    ("text", "plain", "ring"),
    [
        ("lbpv:8,1,u2", reference.lbpv, (8, 1)), ("lbpv:24,3,u2", reference.lbpv, (24, 3)),
        ("clbp:8,1", reference.clbp, (8, 1)), ("clbp:38,2.5", reference.clbp, (38, 2.5)),
        ("ltp:16,2", reference.ltp, (16, 2)), ("lbphf:16,2", reference.lbphf, (16, 2)),
        ("lbphf:7,1", reference.lbphf, (7, 1)), ("mrelbp", reference.mrelbp, ()),
    ],
)  # fmt: skip
def test_equals_the_reference(text, plain, ring, scale, mask):
    image = PHOTO * scale
    ours = fl.histogram(image, text, mask=None if mask.all() else mask)
    assert ours.dtype == np.float32
    # One pixel in the 24,000 may lie a rounding away from CLBP's threshold.
    assert_allclose(ours, plain(image, mask, *ring), rtol=1e-4, atol=1e-4 if "clbp" in text else 1e-8)


@pytest.mark.kernels
@pytest.mark.parametrize("mask", [WHOLE, SOME], ids=["whole", "masked"])
@pytest.mark.parametrize("mapping", ["raw", "ri", "u2", "riu2"])
@pytest.mark.parametrize("ring", [(8, 1), (16, 2)])
def test_a_histogram_counts_the_map(ring, mapping, mask):
    descriptor, counted = fl.LBP(*ring, mapping), reference.inside(mask, ring[1])
    sums, count = fl.histogram(PHOTO, descriptor, mask=mask, normalize=False, return_counts=True)
    assert_array_equal(sums, np.bincount(fl.lbp(PHOTO, *ring, mapping)[counted], minlength=descriptor.size))
    assert (count, sums.dtype) == (counted.sum(), np.float64)


@pytest.mark.parametrize("combine", ["min", "median", "max", "mean"])
@pytest.mark.parametrize(("mapping", "bins"), [("raw", 512), ("ri", 72), ("riu2", 16)])
def test_the_pyramid_of_median_patterns(mapping, bins, combine):
    levels = []
    for step in (1, 2, 4):
        maps = [reference.mbp(PHOTO[a::step, b::step], mapping) for a in range(step) for b in range(step)]
        levels.append(getattr(np, combine)([reference.shares(m, m >= 0, bins) for m in maps], axis=0))
    assert_allclose(
        fl.histogram(PHOTO, fl.Pyramid(fl.MBP(mapping), combine=combine)), np.ravel(levels), rtol=1e-6
    )


def test_a_pyramid_leaves_out_sub_images_that_the_mask_empties():
    even = np.zeros(PHOTO.shape, bool)
    even[::2, ::2] = True
    assert_allclose(
        fl.histogram(PHOTO, "lbp:pyramid=2", mask=even)[10:], fl.histogram(PHOTO[::2, ::2], "lbp")
    )


def test_var_bins_hold_equal_shares_of_the_training_pixels():
    images = [data.brick(), data.grass() / 255]
    alone, joint = (fl.fit_descriptor(text, iter(images)) for text in ("var:16,2", "lbpvar:16,2"))
    assert_allclose(fl.extract(images, alone).mean(axis=0), 1 / 128, rtol=0.1)
    contrast = reference.var(PHOTO, 16, 2) / PHOTO.var(ddof=1)
    bins = reference.lbp(PHOTO, 16, 2, "riu2") * 16 + np.searchsorted(joint.cuts, contrast, side="right")
    assert_allclose(fl.histogram(PHOTO, joint), reference.shares(bins, bins >= 0, 18 * 16), atol=1e-4)


def test_row_reduction_keeps_the_lightest_rows():
    full, reduced = fl.histogram(PHOTO, "lbpv:8,1,u2"), fl.fit_descriptor("lbpv:8,1,u2,keep_rows=3", [PHOTO])
    matrix = full[:-3].reshape(7, 8)
    light, heavy = (np.sort(rows) for rows in np.split(np.argsort(matrix.sum(axis=1)), [3]))
    assert_allclose(
        fl.histogram(PHOTO, reduced), [*matrix[light].flat, *matrix[heavy].sum(axis=1), *full[-3:]], 1e-6
    )


def test_a_sum_is_its_parts_side_by_side_and_unscaled():
    parts = ["lbp", "lbpv:16,2", "lbp:8,3,border=wrap", "mbp-pyramid", "clbp", "ltp", "mrelbp", "lbph"]
    together = fl.histogram(PHOTO, "+0.5*".join(parts), mask=SOME)
    assert_array_equal(together, np.concatenate([fl.histogram(PHOTO, part, mask=SOME) for part in parts]))


def test_parts_share_their_ring_and_their_medians():
    parts = fl.parse_descriptor("lbp+lbp:8,1,u2+lbpv+clbp+ltp+lbphf+mrelbp+mrelbp").parts
    kernels = [
        plane.kernel
        for plane in planes_of([one.reduction for part in parts for one in part.histograms(PixelType.UINT8)])
    ]
    assert (kernels.count("sample_ring"), kernels.count("filter_median")) == (1, 4)


def test_a_grid_gives_each_cell_its_own_statistics():
    expected = []
    for rows in (np.s_[:45], np.s_[45:]):
        for columns in (np.s_[:67], np.s_[67:135], np.s_[135:202], np.s_[202:]):
            cell = np.zeros(PHOTO.shape, bool)
            cell[rows, columns] = True
            expected.append(fl.histogram(PHOTO, "lbpv+clbp", mask=cell))
    assert_allclose(fl.histogram(PHOTO, fl.Grid("lbpv+clbp", (2, 4))), np.ravel(expected), rtol=1e-6)


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_channels(axis):
    colour = data.astronaut()[:60, :70]
    expected = fl.extract(np.moveaxis(colour, 2, 0), "lbpv+mbp-pyramid").ravel()
    descriptor, moved = fl.Channels("lbpv+mbp-pyramid", 3, channel_axis=axis), np.moveaxis(colour, 2, axis)
    assert_array_equal(fl.histogram(moved, descriptor), expected)
    assert_array_equal(fl.extract(np.stack([moved, moved]), descriptor), [expected] * 2)


@pytest.mark.parametrize("text", TEXTS)
def test_a_descriptor_is_a_value(text):
    unfitted = fl.parse_descriptor(text)
    assert fl.parse_descriptor(str(unfitted)) == unfitted
    image = np.stack([PHOTO] * 3) if "channels" in text else PHOTO
    fitted = fl.fit_descriptor(unfitted, [image])
    copies = pickle.loads(pickle.dumps(fitted)), fl.parse_descriptor(json.loads(json.dumps(fitted.to_dict())))
    assert {fitted, *copies} == {fitted}
    assert len(set(fitted.feature_names())) == len(fl.histogram(image, fitted)) == unfitted.size
    with pytest.raises(AttributeError):
        fitted.points = 3


def test_presets_and_spelling():
    assert fl.parse_descriptor("lbpv-gm") == fl.LBPV(24, 3.0, "u2") != fl.LBP(24, 3, "u2")
    assert fl.parse_descriptor("mbp-pyramid") == fl.Pyramid(fl.MBP())
    assert (
        fl.parse_descriptor(" LBP: 8, 2, U2, grid = 8x8")
        == fl.parse_descriptor("lbph")
        == fl.Grid(fl.LBP(8, 2, "u2"))
    )
    assert fl.parse_descriptor("mrelbp-clbp") == fl.MRELBP() + fl.CLBP(8, 1) + fl.CLBP(16, 2) + fl.CLBP(24, 3)
    assert np.float32(2) * (fl.LBP() + 0.5 * fl.MBP()) == fl.parse_descriptor("2*lbp+mbp")


@pytest.mark.parametrize(
    "text",
    [
        "",
        "hog",
        "lbp+",
        "(lbp",
        "lbp)",
        "lbp:8,1,u2,5",
        "lbp:size=3",
        "lbph:8",
        "-1*lbp",
        "x*lbp",
        "lbp:8,points=8",
        "lbp+lbp:channels=4",
        "(lbp+2*mbp):pyramid=2",
        "lbp:8,1,riu2,keep_rows=2",
        "(" * 5000,
        "lbp:16,2,raw,pyramid=6",
    ],
)
def test_bad_text(text):
    with pytest.raises(ValueError, match="descriptor"):
        fl.parse_descriptor(text)
