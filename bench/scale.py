"""Many files and huge images, through the command line: time and peak memory. Linux only."""

import os
from pathlib import Path

import numpy as np
import tifffile
from distributed import LocalCluster

import fastlbp as fl
from bench.inputs import crops, natural, photo, write_files
from bench.timing import table_head, table_row, time_and_memory

SIDE, TILE = 40_000, 512


def _command(work: str, *arguments: object) -> None:
    program = "from fastlbp.cli import main\nif status := main(sys.argv[1:]): sys.exit(status)"
    table_row(work, *time_and_memory(program, *arguments))


def _extract(work: str, output: Path, *arguments: object) -> np.ndarray:
    _command(f"`extract`: {work}", "extract", "-o", output, *arguments)
    return fl.load_features(output).features


def _write_slide(path: Path, side: int) -> Path:
    source, across = natural(4096, 4096), -(-side // TILE)
    corners = np.random.default_rng(0).integers(0, 4096 - TILE, (across**2, 2))
    tiles = (source[top : top + TILE, left : left + TILE] for top, left in corners)
    tifffile.imwrite(path, tiles, shape=(side, side), dtype=np.uint8, tile=(TILE, TILE), compression="zstd")
    return path


def _many_files(scratch: Path) -> None:
    originals = write_files(scratch / "originals", crops(2000, 64), ".png")
    for count in (20_000, 200_000):
        folder = scratch / str(count)
        for number in range(count):
            if number % 1000 == 0:
                (shelf := folder / f"{number // 1000:03}").mkdir(parents=True)
            os.link(originals[number % len(originals)], shelf / f"{number:06}.png")
        _extract(f"{count:,} PNG files of 64²", scratch / "files.npz", folder, "-d", "lbp:8,1,u2")


def _huge_image(scratch: Path) -> None:
    path = _write_slide(scratch / "huge.tif", SIDE)
    options = path, "-d", "lbp:8,1+lbpv:24,3", "--window", 256, "--step", 200
    here = _extract(f"windows of a {SIDE:,}² tiled TIFF", scratch / "here.npz", *options)
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        work = "the same on two Dask workers (the client's memory)"
        there = _extract(work, scratch / "there.npz", *options, "--scheduler", cluster.scheduler_address)
    corner = fl.window_histograms(fl.open_image(path)[:5000, :5000], options[2], 256, step=200)
    same = np.array_equal(here.reshape(199, 199, -1)[: len(corner), : len(corner)], corner)
    print(f"\nTiled equals in-memory to the bit: {same}. Dask equals tiled: {np.array_equal(here, there)}.")


def _segmentation(scratch: Path) -> None:
    slide = _write_slide(scratch / "slide.tif", 20_000)
    strokes = np.zeros((1024, 1024), int)
    mask = np.zeros((200, 200), bool)
    strokes[256, 200:300], strokes[256, 700:800], strokes[768, 200:300], mask[60:80, 90:110] = 1, 2, 3, True
    fl.TextureClassifier().fit_windows(photo(), strokes).save(scratch / "model.npz")
    np.save(scratch / "mask.npy", mask)
    command = "segment", scratch / "model.npz", slide, "-o", scratch / "classes.npy"
    _command("`segment`: a 20,000² tiled TIFF", *command)
    _command("`segment`: the same under a mask of 1%", *command, "--mask", scratch / "mask.npy")


def print_scale(scratch: Path) -> None:
    table_head("Work", "Time", "Peak memory")
    _many_files(scratch)
    _segmentation(scratch)
    _huge_image(scratch)
