"""A wide sweep, in time for each sampled neighbour, to find the cases that the tuning forgot."""

import math
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import dask.array
import numpy as np

import fastlbp as fl
import fastlbp.dask
from bench.inputs import crops, natural, texture_features, write_files
from bench.timing import Call, best_seconds, duration, table_head, table_row
from fastlbp.samples import textures
from fastlbp.sklearn import LBPClassifier, LBPTransformer

TUNED = "lbp:16,2,riu2"
# Arithmetic for one vector of pixels, counted in the kernels: 12 interpolated neighbours and 4 on the grid, then
# pairing the pixels, labelling the codes and counting the labels.
TUNED_OPERATIONS = 12 * 5 + 4 * 2 + 4 + 22 + 11


class Case(NamedTuple):
    name: str
    call: Call
    samples: int  # neighbours sampled, or bins compared


def _pixels(name: str, function: Any, image: Any, *arguments: Any, points: int = 16, **options: Any) -> Case:
    pixels = sum(np.size(one) for one in image) if isinstance(image, list) else np.size(image)
    return Case(name, partial(function, image, *arguments, **{"threads": 1, **options}), pixels * points)


def _command(*arguments: Any) -> Call:
    command = [sys.executable, "-m", "fastlbp", *arguments, "--threads", "1"]
    return partial(subprocess.run, command, check=True, capture_output=True)


def _descriptors(image: Any) -> Iterator[Case]:
    for text, points in [
        *((f"lbp:16,2,{mapping}", 16) for mapping in ("u2", "ri", "raw")),
        *((f"lbp:8,1,{mapping}", 8) for mapping in ("riu2", "u2", "ri", "raw")),
        ("lbp:4,1", 4), ("lbp:16,3x1.5", 16), ("lbp:12,1.5", 12),
        ("lbp:70,11", 70), ("lbp:70,11,u2", 70), ("lbp:503,80", 503),
        *((f"lbp:16,2,sampling={sampling}", 16) for sampling in ("nearest", "square")),
        *((f"lbp:16,2,border={border}", 16) for border in ("constant", "edge", "reflect", "symmetric", "wrap")),
        *((f"{name}:16,2", 16) for name in ("lbpv", "var", "lbpvar", "lbphf", "ltp")),
        ("clbp:16,2", 32), ("mbp:riu2", 9), ("mbp:ri", 9), ("mbp:raw", 9), ("mbp-pyramid", 27),
        ("mrelbp", 96), ("lbph", 8), ("lbp:16,2,pyramid=3", 48),
    ]:  # fmt: skip
        yield _pixels(text, fl.histogram, image, fl.fit_descriptor(text, [image]), points=points)
    yield _pixels("channels of RGB", fl.histogram, np.dstack([image] * 3), TUNED + ",channels=3")
    for mapping in ("raw", "ri", "u2", "riu2"):
        yield _pixels(f"{mapping} map", fl.lbp, image, 16, 2, mapping)
    yield _pixels("var map", fl.var, image, 16, 2)


def _images(image: Any) -> Iterator[Case]:
    rng = np.random.default_rng(0)
    for dtype in ("bool", "int8", "uint16", ">u2", "int32", "int64", "float16", "float32", "float64"):
        pixels = image > 100 if dtype == "bool" else image.astype(dtype)
        yield _pixels(dtype, fl.histogram, pixels, TUNED)
    yield _pixels("int32 of 24 bits", fl.histogram, image.astype(np.int32) * 65793, TUNED)
    for pixels in (image.astype(np.uint16) * 257, image / np.float32(255)):
        for text, points in [("lbpv:16,2", 16), ("clbp:16,2", 32), ("mbp", 9), ("mrelbp", 96)]:
            yield _pixels(f"{text} of {pixels.dtype}", fl.histogram, pixels, text, points=points)
    for name, view in [
        ("transposed", image.T),
        ("reversed", image[::-1, ::-1]),
        ("every other", image[::2, ::2]),
    ]:
        yield _pixels(name, fl.histogram, view, TUNED)
    for shape in [(16, 16), (64, 64), (257, 259), (100_000, 11), (11, 100_000), (4096, 4096), (16384, 16384)]:
        yield _pixels("{} × {}".format(*shape), fl.histogram, natural(*shape), TUNED)
    for name, pixels in [
        ("flat", np.full_like(image, 7)),
        ("noise", rng.integers(0, 256, image.shape, np.uint8)),
    ]:
        for text in (TUNED, "lbp:16,2,u2", "lbp:16,2,raw", "lbpv:16,2"):
            yield _pixels(f"{text} of {name}", fl.histogram, pixels, text)


def _rois(image: Any) -> Iterator[Case]:
    rng, (rows, columns) = np.random.default_rng(0), np.indices(image.shape)
    for name, mask in [
        ("disc", np.hypot(rows - 500, columns - 600) < 500),
        ("random", rng.random(image.shape) < 0.5),
    ]:
        for text in (TUNED, "lbpv:16,2,u2"):
            yield _pixels(f"{text}, {name} mask", fl.histogram, image, text, mask=mask)
    for size, step in [(64, 64), (16, 16), (64, 16), (64, 24), (64, 4)]:
        yield _pixels(f"windows of {size}, step {step}", fl.window_histograms, image, TUNED, size, step=step)
    yield _pixels("lbpv windows of 64, step 16", fl.window_histograms, image, "lbpv:16,2", 64, step=16)
    yield _pixels("clbp windows of 64", fl.window_histograms, image, "clbp:16,2", 64, points=32)
    for side in (300, 30):
        labels = ((rows + columns // 3) // side * 100 + (columns + rows // 3) // side).astype(np.int32)
        yield _pixels(f"slanted regions of {side}", fl.region_histograms, image, TUNED, labels)


def _interfaces(scratch: Path) -> Iterator[Case]:
    stack, large = crops(2000, 128), natural(8192, 8192)
    ragged = [image[: 100 + number % 28] for number, image in enumerate(stack)]
    for threads in (1, 2):
        for name, images in [
            ("stack of 128²", stack),
            ("stack of 28²", crops(20_000, 28)),
            ("list of all sizes", ragged),
        ]:
            yield _pixels(f"`extract`, {name}, threads={threads}", fl.extract, images, TUNED, threads=threads)
        yield _pixels(f"8192² map, threads={threads}", fl.lbp, large, 16, 2, "riu2", threads=threads)
    yield Case(
        "scikit-learn transformer",
        partial(LBPTransformer(TUNED, threads=1).fit_transform, stack),
        stack.size * 16,
    )
    windows = fastlbp.dask.window_histograms(dask.array.from_array(large, chunks=2000), TUNED, 64)
    yield Case("Dask windows, one thread", partial(windows.compute, scheduler="synchronous"), large.size * 16)
    write_files(scratch / "command", stack, ".bmp")
    run = _command("extract", scratch / "command", "-d", TUNED, "-o", scratch / "out.npz")
    yield Case("command line, 2,000 BMP files", run, stack.size * 16)


def multiscale_cases(scratch: Path) -> Iterator[Case]:
    """The default descriptor and classifier, in time for each pixel."""

    def case(name: str, function: Any, image: Any, *arguments: Any, **options: Any) -> Case:
        return _pixels(name, function, image, *arguments, points=1, **options)

    image, (rows, columns) = natural(1000, 1203), np.indices((1000, 1203))
    yield case("multiscale (tuned)", fl.histogram, image, "multiscale")
    for dtype in ("int8", "uint16", "int32", "float32", "float64"):
        yield case(dtype, fl.histogram, image.astype(dtype), "multiscale")
    disc = np.hypot(rows - 500, columns - 600) < 500
    for name, pixels in [
        ("flat", np.full_like(image, 7)), ("transposed", image.T), ("16 × 16", natural(16, 16)),
        ("100,000 × 11", natural(100_000, 11)), ("8192 × 8192", natural(8192, 8192)),
        ("missing outside a disc", np.ma.MaskedArray(image, ~disc)),
        ("1% missing at random", np.ma.MaskedArray(image, np.random.default_rng(0).random(image.shape) < 0.01)),
    ]:  # fmt: skip
        yield case(name, fl.histogram, pixels, "multiscale")
    yield case("disc mask", fl.histogram, image, "multiscale", mask=disc)
    colour = np.dstack([image, image[::-1], image[:, ::-1]])
    for name, pixels, descriptor in [
        ("`multiscale-colour`", colour, "multiscale-colour"),
        ("`colour`, float32", colour / np.float32(255), "colour:range=0x1"),
    ]:  # fmt: skip
        yield case(name, fl.histogram, pixels, descriptor)._replace(samples=image.size)
    yield case("grid of 4 × 4", fl.histogram, image, "multiscale:grid=4x4")
    for size, step in [(64, 64), (64, 16), (32, 8)]:
        yield case(
            f"windows of {size}, step {step}", fl.window_histograms, image, "multiscale", size, step=step
        )
    regions = ((rows + columns // 3) // 100 * 100 + (columns + rows // 3) // 100).astype(np.int32)
    yield case("slanted regions of 100", fl.region_histograms, image, "multiscale", regions)

    stack, (known, labels) = crops(1000, 128), textures(10)
    model = fl.TextureClassifier(threads=1).fit(known, labels)
    estimator = LBPClassifier(threads=1).fit(known, labels)
    yield case("`extract`, stack of 28²", fl.extract, crops(5000, 28), "multiscale")
    for threads in (1, 2):
        yield case(f"`predict`, stack of 128², threads={threads}", model.predict, stack, threads=threads)
    yield case("`predict`, one image of 128²", model.predict, stack[:1])
    yield case("`predict` with `reject=`", model.predict, stack, reject=0.05)
    yield Case("scikit-learn's `predict_proba`", partial(estimator.predict_proba, stack), stack.size)
    lazy = fastlbp.dask.extract(dask.array.from_array(stack, chunks=(100, 128, 128)), "multiscale")
    yield Case("Dask `extract`, one thread", partial(lazy.compute, scheduler="synchronous"), stack.size)
    model.save(scratch / "model.npz")
    write_files(scratch / "predict", stack, ".bmp")
    run = _command("predict", scratch / "model.npz", scratch / "predict")
    yield Case("command line `predict`, 1,000 BMP files", run, stack.size)


def volume_cases(scratch: Path) -> Iterator[Case]:
    """`lbp-top`, in time for each voxel."""

    def case(name: str, function: Any, volume: Any, *arguments: Any, **options: Any) -> Case:
        return _pixels(name, function, volume, *arguments, points=1, **options)

    def volume_of(depth: int, height: int, width: int) -> Any:
        picture = natural(height + depth, width + depth)
        return np.stack([picture[t // 2 :, t:][:height, :width] for t in range(depth)])

    volume, (slices, rows, columns) = volume_of(90, 240, 321), np.indices((90, 240, 321), np.int16)
    ball = np.hypot(np.hypot(2 * slices - 90, rows - 120), columns - 160) < 110
    yield case("`lbp-top` (tuned)", fl.histogram, volume, "lbp-top")
    for name, voxels in [
        ("int16", volume.astype(np.int16)), ("float32", volume / np.float32(255)),
        ("Fortran order", np.asfortranarray(volume)), ("32 × 32 × 32", volume_of(32, 32, 32)),
        ("5 × 1080 × 1920", volume_of(5, 1080, 1920)), ("3,000 × 48 × 48", volume_of(3000, 48, 48)),
        ("missing outside a ball", np.ma.MaskedArray(volume, ~ball)),
    ]:  # fmt: skip
        yield case(name, fl.histogram, voxels, "lbp-top")
    yield case("ball mask", fl.histogram, volume, "lbp-top", mask=ball)
    yield case(
        "regions of 40³",
        fl.region_histograms,
        volume,
        "lbp-top",
        slices // 40 * 99 + rows // 40 * 9 + columns // 40,
    )
    yield case("uneven spacing", fl.histogram, volume, "lbp:8,3,u2,top=3x0.75x0.75")
    yield case("grid of 2 × 4 × 4", fl.histogram, volume, "lbp-top:grid=2x4x4")
    yield case(
        "windows of 30 frames, step 5", fl.window_histograms, volume, "lbp-top", (30, None, None), step=5
    )
    yield case("windows of 16³, step 8", fl.window_histograms, volume, "lbp-top", 16, step=8)
    yield case("`lbp_top` maps", fl.lbp_top, volume, 8, 1, "u2")
    yield case("threads=2", fl.histogram, volume, "lbp-top", threads=2)
    clips = np.stack([volume[:30, :120, :160]] * 20)
    transform = partial(LBPTransformer("lbp-top", threads=1).fit_transform, clips)
    yield Case("scikit-learn transformer, 20 clips", transform, clips.size)
    lazy = fastlbp.dask.window_histograms(
        dask.array.from_array(volume, (30, -1, -1)), "lbp-top", (30, None, None)
    )
    yield Case("Dask windows, one thread", partial(lazy.compute, scheduler="synchronous"), volume.size)
    np.save(scratch / "volume.npy", long := np.tile(volume, (20, 1, 1)))
    run = _command("extract", scratch / "volume.npy", "-d", "lbp-top", "-o", scratch / "out.npz")
    yield Case("command line, a .npy file of 1,800 frames", run, long.size)


def pixel_cases(scratch: Path) -> Iterator[Case]:
    image = natural(1000, 1203)
    yield _pixels(f"{TUNED} (tuned)", fl.histogram, image, TUNED)
    yield from _descriptors(image)
    yield from _images(image)
    yield from _rois(image)
    yield from _interfaces(scratch)


def matching_cases(scratch: Path) -> Iterator[Case]:
    def case(name: str, function: Any, queries: Any, gallery: Any, rolls: int = 1, **options: Any) -> Case:
        call = partial(function, queries, gallery, **{"threads": 1, **options})
        return Case(name, call, len(queries) * gallery.size * rolls)

    _, queries, gallery = texture_features("lbpv-gm")
    some, rng = queries[::9], np.random.default_rng(0)
    yield case("chi2 matrix (tuned)", fl.distances, some, gallery)
    for metric in ("l1", "l2", "intersection", "loglikelihood"):
        yield case(f"{metric} matrix", fl.distances, some, gallery, metric=metric)
    yield case("chi2 matrix, float64", fl.distances, some.astype(float), gallery.astype(float))
    for metric, rolls in [("exhaustive", 24), ("pd2", 4), ("pd1", 1)]:
        for function in (fl.distances, fl.nearest):
            yield case(
                f"{metric} `{function.__name__}`",
                function,
                some,
                gallery,
                rolls,
                metric=metric,
                descriptor="lbpv-gm",
            )
    small = rng.random((2000, 59), np.float32)
    yield case(
        "exhaustive, P = 8", fl.distances, small[:500], small, 8, metric="auto", descriptor="lbp:8,1,u2"
    )
    yield case(
        "cross-scale", fl.distances, small[:, :48], small[:, :48], 3, metric="auto", descriptor="mbp-pyramid"
    )
    yield case("10 bins, `nearest`", fl.nearest, small[:, :10].copy(), small[:, 10:20].copy())
    yield case("k = 100", fl.nearest, some, queries, k=100)
    million = rng.random((1_000_000, 59), np.float32)
    index = fl.Index(million)
    for threads in (1, 2):
        yield case(
            f"one against a million, threads={threads}", fl.nearest, small[:1], million, threads=threads
        )
        yield Case(
            f"the same from an `Index`, threads={threads}",
            partial(index.search, small[:1], threads=threads),
            million.size,
        )
        yield case(
            f"a million against 16, threads={threads}", fl.nearest, million, small[:16], threads=threads
        )


def _print_limits() -> None:
    """What the machine allows, beside what the tuned case takes of it."""
    memory, image = np.ones(1 << 29, np.uint8), natural(1000, 1203)
    cached = np.broadcast_to(memory[: 1 << 14], (1 << 12, 1 << 14))
    far, near, tuned = best_seconds(memory.max, cached.max, partial(fl.histogram, image, TUNED, threads=1))
    lanes = {"avx512": 16, "avx2": 8, "baseline": 4}[fl.info()["cpu"]]
    operations, pixels = TUNED_OPERATIONS / lanes, image.size / tuned / 1e9
    print(
        f"One core reads {memory.size / far / 1e9:.0f} GB/s from memory and {cached.size / near / 1e9:.0f} GB/s "
        f"from cache. The tuned case reads {pixels:.1f} GB/s, and does about {operations:.1f} vector operations a "
        f"pixel, or {operations * pixels:.0f} a nanosecond.\n"
    )


def print_sweep(scratch: Path, only: str) -> None:
    _print_limits()
    units = {
        pixel_cases: "neighbour",
        multiscale_cases: "pixel",
        volume_cases: "voxel",
        matching_cases: "bin",
    }
    for cases, unit in units.items():
        table_head("Case", "Time", f"ps a {unit}", "Against the tuned")
        tuned = math.nan
        for name, call, samples in cases(scratch):
            if only in name or math.isnan(tuned):
                (seconds,) = best_seconds(call)
                each = seconds / samples * 1e12
                tuned = each if math.isnan(tuned) else tuned
                table_row(name, duration(seconds), f"{each:.0f}", f"{each / tuned:.1f}")
        print()
