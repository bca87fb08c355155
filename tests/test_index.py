import multiprocessing
import os
import pickle
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import fastlbp as fl
from fastlbp._core.platform.dispatch import AVAILABLE
from fastlbp._core.run.search import MEASURES
from fastlbp._search import comparison
from fastlbp._search import gallery as gallery_module
from fastlbp._search.metrics import METRICS

pytestmark = pytest.mark.kernels
DESCRIPTOR = fl.parse_descriptor("lbpv:8,1,u2+0.5*lbp:12,2,u2+3*mbp-pyramid")
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def vectors(count, size=DESCRIPTOR.size, dtype=np.float32, seed=0, scale=1):
    values = np.random.default_rng(seed).random((count, size))
    values = np.where(values < 0.3, 0, values)
    return (values * (scale if np.dtype(dtype).itemsize >= 4 else 9)).astype(dtype)


def assert_same(ours, expected):
    for one, other in zip(ours, expected, strict=True):
        assert_array_equal(one, other, strict=True)


def run_python(code, stdin=b"", **environment):
    result = subprocess.run(
        [sys.executable, "-c", f"import pickle, sys, numpy as np, fastlbp as fl\n{code}"],
        input=stdin, env={**os.environ, **environment}, capture_output=True, timeout=120, check=False,
    )  # fmt: skip
    assert result.returncode == 0, result.stderr.decode()
    return result.stdout


def test_every_metric_name_has_a_measure():
    assert {*MEASURES, "auto"} == set(METRICS)


DTYPES = st.sampled_from(["f4", "f4", "f4", "f8", "f2", ">f4", "u1"])
SCALES = st.sampled_from([1, 1, 1e-14, 1e-20, 1e16])


@pytest.mark.parametrize("metric", METRICS)
@given(DTYPES, DTYPES, SCALES, SCALES, st.booleans(), st.integers(1, 37))
def test_an_index_gives_the_bits_of_nearest(
    metric, query_type, gallery_type, query_scale, scale, weighted, k
):
    queries = vectors(3, dtype=query_type, scale=query_scale)
    gallery = vectors(37, dtype=gallery_type, seed=1, scale=scale)
    how = {"descriptor": DESCRIPTOR, "bin_weights": np.full(DESCRIPTOR.size, 0.3) if weighted else None}
    index = fl.Index(gallery, metric, **how)
    for one in (index, pickle.loads(pickle.dumps(index))):
        assert_same(one.search(queries, k), fl.nearest(queries, gallery, k, metric, **how))
        assert_same([one.distances(queries)], [fl.distances(queries, gallery, metric, **how)])


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(("k", "threads"), [(1, 1), (4, 3)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_abandoned_sums_and_small_steps_change_nothing(monkeypatch, metric, k, threads, dtype):
    originals = vectors(150, dtype=dtype, scale=3)  # above 1, so that log-likelihoods have both signs
    gallery = np.concatenate([originals, originals * dtype(1.000001), originals])  # ties and near ties
    queries = np.concatenate([originals[::9], originals[::11] * dtype(1.01)])
    every = fl.distances(queries, gallery, metric, descriptor=DESCRIPTOR)
    order = np.argsort(every, kind="stable")[:, :k]
    monkeypatch.setattr(gallery_module, "_BLOCK_ITEMS", 20 * DESCRIPTOR.size)
    monkeypatch.setattr(comparison, "_STEP_COST", 1 << 16)
    monkeypatch.setattr(comparison, "_SHORTLIST_ENTRIES", 100)
    index = fl.Index(gallery, metric, descriptor=DESCRIPTOR)
    assert_same(index.search(queries, k, threads=threads), (np.take_along_axis(every, order, 1), order))
    assert_array_equal(index.distances(queries, threads=threads), every)


@pytest.mark.parametrize("query_type", [np.float32, np.float64])
def test_rows_of_nan_are_counted_but_never_found(query_type):
    gallery, queries = vectors(40, 9), vectors(5, 9, query_type, seed=1)
    gallery[[0, 17, 39]] = np.nan
    kept = np.flatnonzero(~np.isnan(gallery[:, 0]))
    least, positions = fl.nearest(queries, gallery[kept], 37)
    index = pickle.loads(pickle.dumps(fl.Index(gallery)))
    assert_same(index.search(queries, 37), (least, kept[positions]))
    assert_array_equal(index.distances(queries)[:, kept], fl.distances(queries, gallery[kept]))
    assert np.isposinf(index.distances(queries)[:, [0, 17, 39]]).all()
    assert len(index) == 40
    assert repr(index) == "<Index of 40 vectors (3 of NaN), 9 float32 features each, metric='chi2'>"
    with pytest.raises(ValueError, match="37 vectors that are not NaN, got 38"):
        index.search(queries, 38)


@pytest.mark.parametrize("rows", [0, 3])
def test_an_index_with_nothing_to_find(rows):
    index = fl.Index(np.full((rows, 4), np.nan))
    assert_array_equal(index.distances(np.ones(4)), np.full((1, rows), np.inf))
    with pytest.raises(ValueError, match="at most the gallery's 0 vectors"):
        index.search(np.ones(4))


@pytest.mark.parametrize(("column", "value"), [(0, np.nan), (2, np.nan), (1, -1), (3, np.inf)])
def test_a_bad_feature_is_named_by_its_original_row(column, value):
    gallery = vectors(6, 4)
    gallery[1], gallery[4, column] = np.nan, value
    with pytest.raises(ValueError, match=f"row 4, column {column}"):
        fl.Index(gallery)


def test_bad_queries_are_refused():
    index = fl.Index(vectors(6, 4))
    with pytest.raises(ValueError, match="queries have 5 features, but the gallery has 4"):
        index.search(np.ones(5))
    with pytest.raises(ValueError, match="queries has nan at row 0"):
        index.search(np.full(4, np.nan))


@pytest.mark.parametrize("weighted", [False, True])
def test_later_changes_to_the_arguments_do_not_reach_the_index(weighted):
    gallery, queries, weights = vectors(20, 9), vectors(3, 9, np.float64, seed=1), np.arange(9.0)
    how = {"bin_weights": weights if weighted else None}
    index, expected = fl.Index(gallery, **how), fl.nearest(queries, gallery, 3, **how)
    gallery[:], weights[:] = 1, 1
    assert_same(index.search(queries, 3), expected)
    assert_same(pickle.loads(pickle.dumps(index)).search(queries, 3), expected)


def test_an_index_holds_one_copy_and_nearest_holds_none(tmp_path):
    np.save(tmp_path / "gallery.npy", np.tile(vectors(1000, 100), (100, 1)))
    gallery = np.load(tmp_path / "gallery.npy", mmap_mode="r")
    tracemalloc.start()
    try:
        expected = fl.nearest(gallery[:2], gallery)
        assert tracemalloc.get_traced_memory()[1] < 0.25 * gallery.nbytes
        index = fl.Index(gallery)
        held, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert gallery.nbytes < held < 1.05 * gallery.nbytes
    assert peak < 1.25 * gallery.nbytes
    assert_same(index.search(gallery[:2]), expected)


@pytest.mark.parametrize("cpu", AVAILABLE)
def test_a_pickle_loads_under_any_kernel_set(cpu):
    index, queries = fl.Index(vectors(50), "auto", descriptor=DESCRIPTOR), vectors(4, seed=1)
    code = "index, queries = pickle.load(sys.stdin.buffer); pickle.dump(index.search(queries, 5), sys.stdout.buffer)"
    found = pickle.loads(run_python(code, pickle.dumps((index, queries)), FASTLBP_CPU=cpu))
    assert_same(found, index.search(queries, 5))


def test_many_threads_search_at_once():
    gallery = vectors(500)
    index = fl.Index(gallery, "auto", descriptor=DESCRIPTOR)
    batches = [vectors(5, dtype=["f4", "f8"][seed % 2], seed=seed) for seed in range(16)]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda queries: index.search(queries, 3, threads=2), batches))
    for queries, found in zip(batches, results, strict=True):
        assert_same(found, fl.nearest(queries, gallery, 3, "auto", descriptor=DESCRIPTOR))


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_searches_its_parents_index():
    index, queries = fl.Index(vectors(3000)), vectors(9, seed=1)
    expected = index.search(queries, 3, threads=2)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: assert_same(index.search(queries, 3, threads=2), expected), daemon=True
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


@posix_only
def test_ctrl_c_stops_a_long_search():
    code = """
import signal
features = np.random.default_rng(0).random((1_000_000, 8), np.float32)
index = fl.Index(features, "loglikelihood")
signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.setitimer(signal.ITIMER_REAL, 0.1)
try:
    index.search(features)  # 10^12 pairs
except KeyboardInterrupt:
    print(index.search(features[0])[1].shape)
"""
    assert run_python(code).strip() == b"(1, 1)"


@pytest.mark.parametrize("stack", ["128K", "32K", "16K"])
@pytest.mark.skipif("ASAN_OPTIONS" in os.environ, reason="AddressSanitizer enlarges every stack frame")
def test_kernels_run_on_small_thread_stacks(stack):
    code = """
for dtype in ("f4", "f8"):
    features = np.random.default_rng(0).random((400, 243)).astype(dtype)
    for metric in ("chi2", "exhaustive", "pd2"):
        how = dict(metric=metric, descriptor="lbp:16,2,u2", threads=4)
        assert (fl.nearest(features, features, **how)[1].ravel() == np.arange(400)).all()
        assert not fl.distances(features, features, **how).diagonal().any()
print("done")
"""
    assert run_python(code, OMP_STACKSIZE=stack).strip() == b"done"
