import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastlbp as fl
from fastlbp._search import gallery as gallery_module
from fastlbp.samples import textures

pytestmark = pytest.mark.kernels
DTYPES = st.sampled_from([np.float32, np.float64])


def vectors(count, size, dtype=np.float32, seed=0):
    values = np.random.default_rng(seed).random((count, size))
    return np.where(values < 0.3, 0, values / size).astype(dtype)


@given(
    st.sampled_from(list(reference.PLAIN)),
    st.integers(1, 300),
    st.integers(1, 40),
    DTYPES,
    st.sampled_from([1, 1e-14, 1e16]),
)
def test_plain_metrics(metric, size, count, dtype, scale):
    queries, gallery = vectors(5, size, dtype) * dtype(scale), vectors(count, size, dtype, 1) * dtype(scale)
    ours = fl.distances(queries, gallery, metric)
    assert ours.dtype == dtype
    assert_allclose(
        ours, reference.matrix(reference.PLAIN[metric], queries, gallery), rtol=2e-5, atol=1e-7 * scale
    )


@given(
    st.sampled_from(["exhaustive", "pd1", "pd2"]),
    st.sampled_from([2, 3, 4, 7, 8, 16, 24]),
    st.booleans(),
    DTYPES,
)
def test_rolled_metrics(metric, points, reduced, dtype):
    rows = max(points // 2 - 1, 1) if reduced else points - 1
    descriptor = fl.LBP(points, 1, "u2", keep_rows=rows if reduced else None)
    queries, gallery = vectors(3, descriptor.size, dtype), vectors(18, descriptor.size, dtype, 1)
    expected = reference.matrix(reference.rolled, queries, gallery, metric, rows, points)
    assert_allclose(fl.distances(queries, gallery, metric, descriptor=descriptor), expected, rtol=1e-5)


@pytest.mark.parametrize("metric", ["cross-scale", "cross-scale-min"])
def test_cross_scale_metrics_and_their_bin_weights(metric):
    queries, gallery, weights = vectors(4, 48), vectors(20, 48, seed=1), np.arange(16.0)
    for given_weights, factors in [(None, 1), (weights, np.tile(np.sqrt(weights), 3))]:
        ours = fl.distances(queries, gallery, metric, descriptor="mbp-pyramid", bin_weights=given_weights)
        assert_allclose(
            ours,
            reference.matrix(reference.cross_scale, queries * factors, gallery * factors, metric, 3),
            1e-5,
        )


@pytest.mark.parametrize("metric", ["chi2", "l1", "intersection", "loglikelihood"])
def test_bin_weights_weigh_each_summand(metric):
    queries, gallery = vectors(3, 3), vectors(4, 3, seed=1)
    first, last = (fl.distances(queries[:, [i]], gallery[:, [i]], metric) for i in (0, 2))
    assert_allclose(
        fl.distances(queries, gallery, metric, bin_weights=[2, 0, 5]), 2 * first + 5 * last, rtol=1e-5
    )


def test_auto_sums_each_parts_own_distance():
    parts = [
        ("lbpv:8,1,u2", "exhaustive", 1),
        ("mbp-pyramid", "cross-scale", 3),
        ("lbp:4,1,u2,grid=2x2", "chi2", 0.5),
    ]
    images = textures(1, 40)[0]
    expected = sum(
        weight * fl.distances(*[fl.extract(images, text)] * 2, metric, descriptor=text)
        for text, metric, weight in parts
    )
    whole = "+".join(f"{weight}*{text}" for text, _, weight in parts)
    assert_allclose(
        fl.distances(*[fl.extract(images, whole)] * 2, "auto", descriptor=whole), expected, rtol=1e-5
    )


def test_fewer_rolls_are_never_nearer_and_a_turned_image_is_at_zero():
    images = textures(4, 48, turned=True)[0]
    gallery = fl.extract(images, "lbp:16,2,u2")
    queries = fl.extract(np.rot90(images, axes=(1, 2)), "lbp:16,2,u2")
    every, two, one = (
        fl.distances(queries, gallery, m, descriptor="lbp:16,2,u2") for m in ("exhaustive", "pd2", "pd1")
    )
    assert (every <= two).all()
    assert (two <= one).all()
    assert not every.diagonal().any()


@pytest.mark.parametrize("metric", ["auto", "pd2", "pd1", "chi2", "l2", "loglikelihood"])
@pytest.mark.parametrize(("k", "asked", "threads"), [(1, 200, 2), (5, 3, 3), (720, 20, 1)])
@pytest.mark.parametrize("block", [1 << 20, 40_000])
def test_nearest_is_brute_force_exactly(monkeypatch, metric, k, asked, threads, block):
    monkeypatch.setattr(gallery_module, "_BLOCK_ITEMS", block)
    descriptor, images = "lbpv:8,1,u2+0.5*lbp:12,2,u2+mbp", IMAGES
    gallery = fl.extract(
        np.concatenate([images, np.rot90(images, axes=(1, 2)), images]), descriptor
    )  # many ties
    how = {"descriptor": descriptor, "threads": threads}
    every = fl.distances(gallery[::-3][:asked], gallery, metric, **how)
    order = np.argsort(every, kind="stable")[:, :k]
    least, indices = fl.nearest(gallery[::-3][:asked], gallery, k, metric, **how)
    assert_array_equal(indices, order)
    assert_array_equal(least, np.take_along_axis(every, order, 1))


IMAGES = textures(20, 32, turned=True)[0]


def test_any_layout_and_no_rows():
    queries, gallery = vectors(7, 20), vectors(30, 20, seed=1)
    expected = fl.distances(queries, gallery)
    assert_array_equal(
        fl.distances(np.asfortranarray(queries), gallery.astype(">f4")[::-1])[:, ::-1], expected
    )
    assert fl.distances(queries[:0], gallery).shape == (0, 30)
    assert fl.nearest(queries[:0], gallery, 2)[1].shape == (0, 2)
