import os
import socket

import dask
import dask.array as da
import distributed
import numpy as np
import pytest
import zarr
from PIL import Image

import fastlbp as fl
import fastlbp.dask as lazy
from fastlbp._extract.cluster import connected
from fastlbp._extract.file_rows import DividedRows, ImageRows
from fastlbp._extract.image_files import ImageFiles
from fastlbp._extract.layouts import Division
from fastlbp._extract.runner import Runner
from fastlbp.cli import main

RNG = np.random.default_rng(0)
IMAGE = RNG.integers(0, 256, (90, 101), np.uint8)
WIDE = IMAGE.astype(np.int64) + (np.arange(90)[:, None] > 70) * 10**9
MASK = RNG.random(IMAGE.shape) < 0.8
BORDERS = ["valid", "constant", "edge", "reflect", "symmetric", "wrap"]


def chunked(array):
    return da.from_array(array, (37, 43, 1)[: array.ndim])


def assert_same(result, expected):
    assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_array_equal(result.compute(scheduler="sync"), expected, strict=True)


@pytest.mark.parametrize("border", BORDERS)
@pytest.mark.parametrize("image", [IMAGE, WIDE], ids=["uint8", "int64"])
def test_maps(image, border):
    assert_same(lazy.lbp(chunked(image), 12, 2.5, border=border), fl.lbp(image, 12, 2.5, border=border))


@pytest.mark.parametrize("image", [IMAGE / 7, WIDE], ids=["float", "int64"])
@pytest.mark.parametrize(
    "descriptor", [*(fl.LBPV(8, 2, border=b) for b in BORDERS), fl.CLBP(), fl.Pyramid(fl.MBP(), 2)], ids=str
)
def test_windows(image, descriptor):
    options = {"size": 24, "step": (10, 13), "normalize": False, "return_counts": True}
    results = lazy.window_histograms(chunked(image), descriptor, mask=da.from_array(MASK, 50), **options)
    expected = fl.window_histograms(image, descriptor, mask=MASK, **options)
    for pair in zip(results, expected, strict=True):
        assert_same(*pair)


def test_channels():
    image, descriptor = np.dstack([IMAGE, IMAGE[::-1], ~IMAGE]), fl.Channels(fl.LBP(), 3)
    assert_same(
        lazy.window_histograms(chunked(image), descriptor, 20), fl.window_histograms(image, descriptor, 20)
    )


def test_a_nan_is_named_by_its_place_in_the_whole_image():
    image = IMAGE / 1
    image[60, 70] = np.nan
    codes = lazy.lbp(chunked(image), border="wrap")
    with pytest.raises(ValueError, match="row 60, column 70"):
        codes.compute()


@pytest.mark.parametrize("masks", [None, MASK[:30], MASK.reshape(3, 30, 101)])
def test_a_stack(masks):
    stack = IMAGE.reshape(3, 30, 101)
    result = lazy.extract(da.from_array(stack, (2, 20, 50)), "lbpv:8,1", masks=masks)
    assert_same(result, fl.extract(stack, "lbpv:8,1", masks=masks))


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for i in range(40):
        Image.fromarray(IMAGE[i:]).save(f"{i}.png")
    return [f"{i}.png" for i in range(40)]


@pytest.fixture(scope="module")
def cluster():
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as running:
        yield running


def test_lazy_arrays_on_a_cluster(cluster, files):
    with distributed.Client(cluster):
        rows, windows = dask.compute(
            lazy.extract(files, "lbpv:8,1"), lazy.window_histograms(chunked(WIDE), fl.CLBP(), 20)
        )
    assert np.array_equal(rows, fl.extract(files, "lbpv:8,1"))
    assert np.array_equal(windows, fl.window_histograms(WIDE, fl.CLBP(), 20))


def test_bands_of_windows_from_the_middle_of_a_row(cluster, files, monkeypatch):
    monkeypatch.setattr("fastlbp._extract.layouts._TASK_ITEMS", 200)
    runner = Runner(fl.LBPV())
    with connected(cluster.scheduler_address) as remote:
        job = DividedRows(
            ImageFiles(files[:1]), runner, remote, Division(runner.descriptor, (24, 24), (10, 10))
        )
        bands = [band.unwrap().features for band in job.rows_from(19)]
    assert list(map(len, bands)) == [13, 16, 8]
    expected = fl.window_histograms(IMAGE, fl.LBPV(), 24, step=10).reshape(-1, 10)[19:]
    assert np.array_equal(np.concatenate(bands), expected)


def test_batches_outlive_a_missing_file_and_a_killed_worker(cluster, files):
    with connected(cluster.scheduler_address) as remote:
        batches = ImageRows(ImageFiles(["missing.png", *files]), Runner(fl.LBPV()), remote).rows_from(0)
        assert isinstance(next(batches).error, FileNotFoundError)
        done = [next(batches) for _ in range(5)]
        with distributed.Client(cluster, set_as_default=False) as client:
            os.kill(min(client.run(os.getpid).values()), 9)
        done += batches
    done = [some._replace(result=some.result.features) for some in done]
    assert np.array_equal(np.concatenate([some.unwrap() for some in done]), fl.extract(files, fl.LBPV()))


def test_a_scheduler_that_does_not_answer(files, monkeypatch):
    monkeypatch.setattr("fastlbp._extract.cluster.CONNECT_SECONDS", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(ConnectionError, match="did not answer"):
            fl.extract_to_file(files, fl.LBP(), "out.npz", scheduler=address)


def test_a_zarr_array_and_a_file_too_large_to_read_whole(tmp_path):
    image, descriptor = np.tile(IMAGE, (46, 41)), fl.LBPV(border="wrap")
    np.save(tmp_path / "large.npy", image)
    expected = fl.window_histograms(image, descriptor, 300, step=170)
    for source in (tmp_path / "large.npy", zarr.array(image, chunks=(1000, 1000))):
        assert_same(lazy.window_histograms(source, descriptor, 300, step=170), expected)


@pytest.mark.parametrize("windows", [[], ["--window", "24", "--step", "10"]])
def test_the_command_line(cluster, files, windows):
    command = ["extract", *files[:5], "-d", "lbpv:8,1", *windows]
    assert not main([*command, "-o", "here.npy"])
    assert not main([*command, "-o", "there.npy", "--scheduler", cluster.scheduler_address])
    assert np.array_equal(np.load("here.npy"), np.load("there.npy"))


@pytest.mark.parametrize("rows", ["", "--window 24", "--labels cells.npy", "--labels cells.npy --page 0"])
def test_a_cohort_on_a_cluster_gives_the_same_file(cluster, files, tmp_path, rows):
    np.save("cells.npy", IMAGE // 40)
    np.save("mask.npy", MASK)
    np.save("empty.npy", MASK & False)
    (tmp_path / "cohort.csv").write_text("path,mask\n0.png,mask.npy\n0.png,empty.npy\nnone.png,\n0.png,\n")
    command = f"extract cohort.csv -d lbpv:8,1 {rows} -o".split()
    assert main([*command, "here.npz"]) == 1
    assert main([*command, "there.npz", "--scheduler", cluster.scheduler_address]) == 1
    assert (tmp_path / "here.npz").read_bytes() == (tmp_path / "there.npz").read_bytes()
    assert fl.load_features("there.npz").ok[[0, -1]].all()
