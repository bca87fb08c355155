import csv
import io
import json
import re
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import tifffile
from command_line import run_fixture  # noqa: F401
from PIL import Image

import fastlbp as fl
from fastlbp.cli import main
from fastlbp.samples import texture


def test_demo_prints_measured_accuracy(run):
    status, out, _ = run("demo")
    assert status == 0
    assert float(re.search(r"lbpv-gm +([\d.]+)%", out)[1]) > 90
    assert float(re.search(r"multiscale +([\d.]+)% .* learned", out)[1]) > 90


def test_info(run):
    assert json.loads(run("info --json")[1]) == fl.info()
    assert fl.info()["cpu"] in run("info")[1]


def test_evaluate_cross_validates_a_set_without_a_split(run):
    scores = json.loads(run("evaluate set -d lbpvar --json")[1])
    assert (scores["accuracy"], scores["folds"], scores["confusion"]) == (1, 5, (5 * np.eye(3)).tolist())
    assert re.search(r"accuracy +100.00% of 15 images.*spots +100.0%", run("evaluate set")[1], re.DOTALL)


def test_evaluate_outex(run, data):
    scores = json.loads(run(f"evaluate {data}/Outex_TC_00012 --problem 000 -d lbpv-gm --json")[1])
    assert scores["accuracy"] == pytest.approx(0.954, abs=0.002)


def test_train_and_predict(run, tmp_path):
    assert run("train set -o model.npz")[0] == 0
    (tmp_path / "broken.png").write_bytes(b"no picture")
    Image.fromarray(texture("maze", 64)).save("maze.png")
    status, out, err = run(
        "predict model.npz set/=canvas/0.png broken.png maze.png set/spots/1.png --reject 0.05"
    )
    rows = list(csv.reader(io.StringIO(out)))
    assert [label for _, label in rows] == ["label", "'=canvas", "", "unknown", "spots"]
    assert (status, rows[2][0]) == (1, "broken.png")
    assert "broken.png" in err
    assert json.loads(run("predict model.npz set/=canvas/0.png --json")[1])[0]["label"] == "=canvas"


def test_segment(run):
    run("train set -d clbp -o model.npz")
    Image.fromarray(np.hstack([texture("cloud", 128), texture("spots", 128)])).save("both.png")
    status, out, _ = run("segment model.npz both.png -o labels.png")
    assert (status, out) == (0, "index,label\n0,'=canvas\n1,cloud\n2,spots\n")
    np.testing.assert_array_equal(Image.open("labels.png"), np.tile(np.repeat([1, 2], 128), (128, 1)))


@pytest.mark.parametrize("descriptor", ["lbp", "lbpv-gm", "mbp:ri", "mrelbp-clbp", "var", "lbp:channels=3"])
def test_show(run, descriptor):
    Image.fromarray(np.dstack([texture("bark", 64)] * 3)).save("bark.png")
    assert run(f"show bark.png -d {descriptor} -o figure.png")[0] == 0
    assert fl.read_image("figure.png").std() > 10


def test_extract_keeps_the_row_of_an_unreadable_file(run):
    status, _, err = run("extract set/cloud missing.png set/spots/*.png -d lbp:8,1,u2 -o out.npz")
    saved = fl.load_features("out.npz")
    assert (status, saved.ok.tolist()) == (1, [True] * 5 + [False] + [True] * 5)
    assert "missing.png" in err
    assert np.isnan(saved.features[5]).all()
    assert list(saved.names) == fl.LBP(8, 1, "u2").feature_names()
    np.testing.assert_array_equal(
        saved.features[saved.ok], fl.extract(np.array(saved.paths)[saved.ok], "lbp:8,1,u2")
    )


def test_extract_takes_a_fitted_descriptor_from_a_model(run):
    assert "--model" in run("extract set -d var -o out.npy")[2]
    run("train set -d var -o model.npz")
    assert run("extract set --model model.npz -o out.npy")[0] == 0
    np.testing.assert_array_equal(np.load("out.npy"), fl.TextureClassifier.load("model.npz").features_)


def test_extract_windows_of_a_tiled_tiff(run):
    image = np.tile(texture("bark", 256), (17, 17))[:4200, :4300]
    mask = np.broadcast_to(np.arange(4300) % 700 < 500, image.shape)
    tifffile.imwrite("large.tif", image, tile=(256, 256))
    tifffile.imwrite("mask.tif", mask.astype(np.uint8), tile=(256, 256), compression="zlib")
    status, _, err = run(
        "extract large.tif set/cloud/0.png -d lbpv --window 300 --step 250x200 --mask mask.tif -o out.npz"
    )
    saved = fl.load_features("out.npz")
    expected = fl.window_histograms(image, "lbpv", 300, step=(250, 200), mask=mask)
    np.testing.assert_array_equal(saved.features[:-1], expected.reshape(-1, 10))
    np.testing.assert_array_equal(
        saved.boxes[:-1], fl.window_boxes(image.shape, 300, step=(250, 200)).reshape(-1, 4)
    )
    assert (status, saved.ok[-1]) == (1, False)
    assert "0.png" in err


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL] if sys.platform != "win32" else [])
@pytest.mark.parametrize("options", ["", "--window 32 --step 16"])
def test_a_stopped_extraction_resumes_to_the_same_file(run, tmp_path, stop, options):
    (tmp_path / "list.txt").write_text("\n".join(fl.find_images("set") * (30 if options else 200)))
    line = f"extract list.txt {options} -d mrelbp -o out.npz"
    run(line)
    whole, journal = (tmp_path / "out.npz").read_bytes(), tmp_path / "out.npz.journal"
    # A background job's children would otherwise inherit its deafness to Ctrl-C.
    program = "import signal, runpy; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    program += "runpy.run_module('fastlbp', run_name='__main__')"
    with subprocess.Popen(
        [sys.executable, "-c", program, *line.split()], stderr=subprocess.DEVNULL
    ) as process:
        while process.poll() is None and not (journal.exists() and journal.stat().st_size > 500_000):
            time.sleep(0.001)
        process.send_signal(stop)
    assert process.returncode in (130, -signal.SIGKILL)
    assert (tmp_path / "out.npz").read_bytes() == whole
    assert "descriptor" in run(line.replace("mrelbp", "lbp") + " --resume")[2]
    assert "from an earlier run" in run(line + " --resume")[1]
    assert (tmp_path / "out.npz").read_bytes() == whole
    assert sorted(path.name for path in tmp_path.iterdir()) == ["list.txt", "out.npz", "set"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "COMMAND"),
        ("classify set", "invalid choice"),
        ("extract set", "--output"),
        ("extract set -o out.npz --window big", "positive size"),
        ("extract set -o out.npz --colour", "unrecognized"),
        ("extract set -o out.npz -d lbp -d mbp", "lbp+mbp"),
        ("train set -o model.npz -d multiscale -d lbp", "only once"),
        ("extract set -o out.npy --counts", "only the features"),
        ("extract set -o out.npz --page -1", "page"),
        ("extract set -o out.npz --labels none.png", "none.png"),
        ("extract set -o out.npz --window 8 --labels set/cloud/0.png", "not both"),
        ("extract set -o out.npz --labels a.png --labels b.png", "each of the 15 images"),
        ("train set -o model.npz --step 4", "--window"),
        ("train set -o model.npz --level 1", "--labels"),
        ("train set set -o model.npz", "one data set"),
        ("train set/cloud/0.png --labels set/cloud/1.png -o set/cloud/1.png", "also an input"),
        ("evaluate set -d lbp -d hog", "hog"),
        ("evaluate set --method deep", "invalid choice"),
        ("search features.csv set", "needs a .npz"),
        ("search set/cloud/0.png set", "features"),
        ("evaluate nowhere", "nowhere"),
        ("evaluate set -d lbp:0", "points"),
        ("evaluate set -d hog", "hog"),
        ("evaluate set -d lbp --metric exhaustive", "u2"),
        ("extract set -o out.txt", ".npz"),
        ("extract set -o out.npz --step 8", "window"),
        ("extract set -o out.npz --mask none.png", "none.png"),
        ("extract set -o out.npz --threads 0", "threads"),
        ("extract set -o out.npz -d lbph --window 4", "size must"),
        ("evaluate set -k 100", "k must"),
        ("evaluate set/cloud/0.png", "one image"),
        ("train set -o set/cloud/0.png", "also an input"),
        ("train set -o nowhere/model.npz", "folder"),
        ("predict set/cloud/0.png set", "model"),
        ("show set/cloud/0.png -o set/cloud/0.png", "also an input"),
    ],
)
def test_bad_input_gets_one_line_that_names_the_cause(run, line, cause):
    status, _, err = run(line)
    assert (status, err.count("\n")) == (2, 1)
    assert cause in err


def test_a_run_in_which_every_file_fails_keeps_the_earlier_output(run, tmp_path):
    run("extract set -d lbp -o out.npz")
    earlier = (tmp_path / "out.npz").read_bytes()
    assert run("extract set -d lbp:channels=3 -o out.npz")[0] == 2
    assert (tmp_path / "out.npz").read_bytes() == earlier
    assert not (tmp_path / "out.npz.journal").exists()


def test_images_that_cannot_be_read_are_not_left_out_silently(run, tmp_path):
    (tmp_path / "set/cloud/photo.HEIC").touch()
    assert "photo.HEIC" in run("train set -d lbp -o model.npz")[2]


def test_a_line_break_in_a_name_stays_inside_its_cell(run):
    run("train set -d lbp -o model.npz")
    assert main(["predict", "model.npz", "a\r=1+1.png"]) == 1
    assert '"a\r=1+1.png",\n' in run("info")[1]


def test_bands_narrower_than_a_row_of_windows(run, monkeypatch):
    run("train set -d lbp -o model.npz")
    model, image = fl.TextureClassifier.load("model.npz"), fl.read_image("set/spots/0.png")
    expected = model.segment(image, 16, 4)
    monkeypatch.setattr("fastlbp._extract.runner._BAND_ITEMS", 50)
    np.testing.assert_array_equal(model.segment(image, 16, 4), expected)
    run("extract set/spots/0.png -d lbp --window 16 --step 4 -o out.npy")
    np.testing.assert_array_equal(
        np.load("out.npy"), fl.window_histograms(image, "lbp", 16, step=4).reshape(-1, 10)
    )


def test_folders_that_would_be_misread(run, tmp_path):
    assert "has one class" in run("train . -d lbp -o model.npz")[2]
    shutil.copytree("set", "split/Training")
    shutil.copytree("set", "split/validation")
    assert "both train and test" in run("evaluate split -d lbp")[2]
    (tmp_path / "split/validation/cloud").rename("split/validation/Cloud")
    (tmp_path / "split/validation").rename("split/testing")
    assert "test classes ['Cloud']" in run("evaluate split -d lbp")[2]
