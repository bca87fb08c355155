"""Feature files of cohorts, regions, pages and levels."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from command_line import run_fixture  # noqa: F401
from PIL import Image

import fastlbp as fl
from fastlbp._io.output.feature_files import FeatureWriter

PATHS = ["set/cloud/0.png", "set/spots/0.png", "set/spots/1.png"]
ROWS, COLUMNS = np.mgrid[:64, :64]
CELLS = (ROWS // 16 * 300 + COLUMNS // 22).astype(np.uint16)
LOWER = ROWS >= 40


@pytest.fixture(autouse=True)
def overlays(run):
    for name, array in {
        "cells": CELLS,
        "lower": np.uint8(LOWER),
        "left": COLUMNS < 20,
        "empty": ROWS < 0,
    }.items():
        Image.fromarray(array).save(f"{name}.png")


def test_a_table_gives_a_row_for_each_path_under_its_mask(run):
    masks = ["lower.png", None, "left.png"]
    lines = [f"../{path};{'../' + mask if mask else ''}" for path, mask in zip(PATHS, masks, strict=True)]
    Path("tables").mkdir()
    Path("tables/cohort.CSV").write_text("\n".join(["Path;Mask", *lines]))
    features, counts = fl.extract(PATHS, "lbp", masks=masks, return_counts=True)
    assert run("extract tables/cohort.CSV -d lbp -o table.npz")[0] == 0
    fl.extract_to_file(PATHS, "lbp", "list.npz", masks=masks)
    for saved in map(fl.load_features, ["table.npz", "list.npz"]):
        assert np.array_equal(saved.features, features)
        assert np.array_equal(saved.counts, counts)
    assert "mask column" in run("extract tables/cohort.CSV --mask left.png -o table.npz")[2]


@pytest.mark.parametrize("rows", [{}, {"window": 32}, {"labels": "cells.png"}, {"page": 0}])
@pytest.mark.parametrize("mask", ["empty.png", "none.png"])
def test_a_bad_mask_fails_only_its_own_image(rows, mask):
    errors = []
    masks = ["lower.png", mask, None]
    result = fl.extract_to_file(PATHS, "lbp", "out.npz", masks=masks, report=errors.append, **rows)
    saved = fl.load_features("out.npz")
    assert result.failed == PATHS[1:2]
    assert [PATHS[1] in str(error) for error in errors] == [True]
    assert saved.ok.tolist() == [path != PATHS[1] for path in saved.paths]


@pytest.mark.parametrize("rows", ["", "--window 16", "--labels cells.png"])
def test_an_image_in_which_no_pixel_counts_is_not_ok(run, rows):
    status, _, err = run(f"extract {PATHS[0]} --mask empty.png {rows} -o out.npz")
    saved = fl.load_features("out.npz")
    assert (status, saved.ok.any(), np.isnan(saved.features).all()) == (1, False, True)
    assert "no pixel" in err


def test_empty_windows_are_zeros_with_a_count_of_0(run, monkeypatch):
    monkeypatch.setattr("fastlbp._extract.runner._BAND_ITEMS", 30)
    assert run(f"extract {PATHS[0]} -d lbp --mask lower.png --window 16 -o out.npz")[0] == 0
    saved = fl.load_features("out.npz")
    features, counts = fl.window_histograms(PATHS[0], "lbp", 16, mask=LOWER, return_counts=True)
    assert saved.ok.all() and not saved.counts[:8].any()
    assert np.array_equal(saved.features, features.reshape(16, 10))
    assert np.array_equal(saved.counts, counts.ravel())


@pytest.mark.parametrize("labels", [CELLS, CELLS.astype(np.int16) - 301, CELLS.astype(np.int64) << 40, LOWER])
def test_a_row_for_each_region_but_0(run, labels):
    np.save("labels.npy", labels)
    assert run(f"extract {PATHS[0]} -d lbpv --labels labels.npy --mask left.png -o out.npz")[0] == 0
    saved = fl.load_features("out.npz")
    assert sorted(saved.regions) == [label for label in np.unique(labels) if label]
    features, counts = fl.region_histograms(
        PATHS[0], "lbpv", labels, index=saved.regions, mask="left.png", return_counts=True
    )
    assert saved.ok.all()
    assert np.array_equal(saved.features, features)
    assert np.array_equal(saved.counts, counts)


def test_a_label_image_for_each_image(run):
    status, _, err = run(
        f"extract {' '.join(PATHS)} --labels lower.png --labels empty.png --labels cells.png -o out.npz"
    )
    saved = fl.load_features("out.npz")
    assert (status, "has no region" in err) == (1, True)
    assert saved.regions.tolist() == [1, 0, *np.unique(CELLS)[1:]]
    assert saved.paths == PATHS + PATHS[2:] * 10


def test_counts_go_into_parquet_and_on_request_into_csv(run):
    line = f"extract {PATHS[0]} -d lbp --labels lower.png -o"
    for output in ("plain.csv", "counts.csv --counts", "out.parquet"):
        run(f"{line} {output}")
    assert "count" not in pd.read_csv("plain.csv")
    for table in (pd.read_csv("counts.csv"), pd.read_parquet("out.parquet")):
        assert table[["region", "count"]].to_numpy().tolist() == [[1, 23 * 62]]


@pytest.mark.parametrize("descriptor", ["lbp", "multiscale-colour"])
@pytest.mark.parametrize("window", ["", "--window 32"])
def test_a_page_and_a_level(run, descriptor, window):
    first, second = map(fl.read_image, PATHS[:2])
    tifffile.imwrite("pages.tif", np.stack([first, second]), photometric="minisblack")
    with tifffile.TiffWriter("pyramid.tif") as pyramid:
        pyramid.write(np.tile(first, (2, 2)), subifds=1, tile=(32, 32))
        pyramid.write(second, subfiletype=1, tile=(32, 32))
    run(f"extract {PATHS[1]} -d {descriptor} {window} -o expected.npy")
    for source in ("pages.tif --page 1", "pyramid.tif --level 1"):
        assert run(f"extract {source} -d {descriptor} {window} -o out.npy")[0] == 0
        assert np.array_equal(np.load("out.npy"), np.load("expected.npy"))
    status, _, err = run(f"extract pages.tif --page 2 {window} -o none.npy")
    assert (status, "pages.tif" in err, "page must be" in err) == (1, True, True)


@pytest.mark.parametrize(
    ("sources", "options"),
    [
        ("m.npy", {}),
        (PATHS, {"mask": "m.npy"}),
        (PATHS, {"masks": [None, "m.npy", None]}),
        (PATHS, {"labels": "m.npy"}),
        (PATHS, {"labels": ["cells.png", "cells.png", Path("m.npy")]}),
        ("cohort.csv", {}),
    ],
)
def test_no_input_is_written_over(sources, options):
    np.save("m.npy", LOWER)
    Path("cohort.csv").write_text(f"path,mask\n{PATHS[0]},m.npy\n")
    for output in ["m.npy", *["cohort.csv"] * (sources == "cohort.csv")]:
        before = Path(output).read_bytes()
        with pytest.raises(ValueError, match="also an input"):
            fl.extract_to_file(sources, "lbp", output, **options)
        assert Path(output).read_bytes() == before


@pytest.mark.parametrize(
    ("sources", "options", "cause"),
    [
        (PATHS, {"masks": ["lower.png"]}, "each of the 3 images"),
        (PATHS, {"masks": [LOWER] * 3}, "path"),
        (PATHS, {"masks": {"lower.png", "left.png", "empty.png"}}, "order"),
        (set(PATHS), {"masks": ["lower.png"] * 3}, "order"),
        (PATHS, {"masks": ["lower.png"] * 3, "mask": "left.png"}, "not both"),
        (PATHS, {"labels": ["cells.png", None, "cells.png"]}, PATHS[1]),
    ],
)
def test_masks_and_labels_that_do_not_pair_with_the_images(sources, options, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        fl.extract_to_file(sources, "lbp", "out.npz", **options)


def interrupt_after(rows, monkeypatch, **options):
    append = FeatureWriter.append

    def limited(writer, *row):
        if next(appended) == rows:
            raise KeyboardInterrupt
        append(writer, *row)

    appended = iter(range(rows + 1))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("fastlbp._extract.export._APPENDED_ROWS", 1)
        patch.setattr(FeatureWriter, "append", limited)
        fl.extract_to_file(PATHS, "lbpv", "out.npz", **options)


@pytest.mark.parametrize("rows", [{}, {"page": 0}, {"window": 20}, {"labels": "cells.png"}])
def test_a_run_resumes_from_any_row_to_the_same_file(monkeypatch, rows):
    options = {"masks": ["left.png", "empty.png", "lower.png"], **rows}
    total = fl.extract_to_file(PATHS, "lbpv", "whole.npz", **options).rows
    for done in range(1, total):
        interrupt_after(done, monkeypatch, **options)
        assert fl.extract_to_file(PATHS, "lbpv", "out.npz", resume=True, **options) == (
            total,
            done,
            PATHS[1:2],
        )
        assert Path("out.npz").read_bytes() == Path("whole.npz").read_bytes()


@pytest.mark.parametrize("change", ["mask", "labels", "page"])
def test_a_run_does_not_resume_after_a_change(monkeypatch, change):
    options = {"masks": [None, None, "lower.png"], "labels": "cells.png"}
    interrupt_after(2, monkeypatch, **options)
    if change == "page":
        options["page"] = 0
    else:  # to the same regions in other places
        Image.fromarray(CELLS.T).save("lower.png" if change == "mask" else "cells.png")
    with pytest.raises(ValueError, match="cannot resume"):
        fl.extract_to_file(PATHS, "lbpv", "out.npz", resume=True, **options)


@pytest.mark.parametrize(("room", "decoded"), [(1 << 20, PATHS), (0, PATHS + PATHS[1:])])
def test_files_are_decoded_once_as_far_as_memory_allows(monkeypatch, room, decoded):
    from fastlbp._io.images import large

    seen, decode = [], large.decode
    monkeypatch.setattr(large, "decode", lambda path, *rest: seen.append(path) or decode(path, *rest))
    monkeypatch.setattr("fastlbp._extract.file_rows._KEPT_BYTES", room)
    fl.extract_to_file(PATHS, "lbp", "out.npz", window=32)
    assert seen == decoded
