"""Volumes and video from the command line."""

from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from command_line import rows_of, run_fixture  # noqa: F401

import fastlbp as fl
from fastlbp._io.output.feature_files import FeatureWriter

VOLUME = np.random.default_rng(0).integers(0, 256, (24, 20, 28), np.uint8)
LESIONS = (VOLUME // 86).astype(np.uint8)


def save_scan(path, voxels, spacing=(1, 1, 2)):
    image = sitk.GetImageFromArray(voxels)
    image.SetSpacing(spacing)
    sitk.WriteImage(image, path)


def test_classify_a_folder_of_scans(run):
    for axis, name in enumerate(["down", "across"]):
        Path("scans", name).mkdir(parents=True)
        for number in range(4):
            drifting = np.stack([np.roll(VOLUME[number], t, axis) for t in range(10)])
            save_scan(f"scans/{name}/{number}.nii.gz", drifting)
    assert "100.00%" in run("evaluate scans -d lbp-top --folds 2")[1]
    assert run("train scans -d lbp-top --method learned -o model.npz")[0] == 0
    assert [row["label"] for row in rows_of(run("predict model.npz scans")[1])] == ["across"] * 4 + [
        "down"
    ] * 4
    run("extract scans -d lbp-top -o gallery.npz")
    (found,) = rows_of(run("search gallery.npz scans/down/1.nii.gz -k 1")[1])
    assert found["path"] == found["query"]


def test_masks_and_labels_keep_their_grid(run):
    save_scan("ct.nii.gz", VOLUME)
    save_scan("lesions.nii.gz", LESIONS)
    save_scan("other.nii.gz", LESIONS, spacing=(1, 1, 3))
    Path("cohort.csv").write_text("path,mask\nct.nii.gz,lesions.nii.gz\n")
    top, line = fl.TOP("lbp:8,2", spacing=(2, 1, 1)), "-d lbp:8,2,top=file -o out.npz"
    for inputs, expected in [
        ("ct.nii.gz --mask lesions.nii.gz", [fl.histogram(VOLUME, top, mask=LESIONS)]),
        ("cohort.csv", [fl.histogram(VOLUME, top, mask=LESIONS)]),
        ("ct.nii.gz --labels lesions.nii.gz", fl.region_histograms(VOLUME, top, LESIONS)[1:]),
    ]:
        assert run(f"extract {inputs} {line}")[0] == 0
        np.testing.assert_array_equal(fl.load_features("out.npz").features, expected)
    for option in ("--mask", "--labels"):
        status, _, errors = run(f"extract ct.nii.gz {option} other.nii.gz {line}")
        assert status and "does not lie on the volume's grid" in errors


@pytest.mark.parametrize(
    ("options", "size", "step"),
    [
        ("8xALLxall --step 4", (8, None, None), 4),
        ("10", 10, None),
        ("6x10x12 --step 3x5x7", (6, 10, 12), (3, 5, 7)),
    ],
)
def test_windows(run, options, size, step):
    np.save("clip.npy", VOLUME)
    assert run(f"extract clip.npy missing.npy -d lbp-top --window {options} -o out.npz")[0] == 1
    saved, expected = fl.load_features("out.npz"), fl.window_histograms(VOLUME, "lbp-top", size, step=step)
    np.testing.assert_array_equal(saved.features[:-1], expected.reshape(-1, 177))
    boxes = fl.window_boxes(VOLUME.shape, (size,) * 3 if size == 10 else size, step=step)
    np.testing.assert_array_equal(saved.boxes, [*boxes.reshape(-1, 6), [0] * 6])
    run(f"extract clip.npy -d lbp-top --window {options} -o out.csv")
    assert list(rows_of(Path("out.csv").read_text())[0])[2:8] == [
        "front",
        "top",
        "left",
        "back",
        "bottom",
        "right",
    ]
    assert "back" in rows_of(run("search out.npz clip.npy")[1])[0]


def test_windows_resume_in_the_middle_of_a_slice(tmp_path, monkeypatch):
    np.save(tmp_path / "clip.npy", VOLUME)
    monkeypatch.setattr("fastlbp._extract.export._APPENDED_ROWS", 5)
    append = FeatureWriter.append

    def append_then_stop(*arguments):
        append(*arguments)
        raise KeyboardInterrupt

    job = (tmp_path / "clip.npy", "lbp-top", tmp_path / "out.npz")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(FeatureWriter, "append", append_then_stop)
        fl.extract_to_file(*job, window=8)
    assert fl.extract_to_file(*job, window=8, resume=True).resumed == 5
    expected = fl.window_histograms(VOLUME, "lbp-top", 8).reshape(-1, 177)
    np.testing.assert_array_equal(fl.load_features(job[2]).features, expected)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("extract clip.npy -d lbp-top --page 1 -o out.npz", "TOP describes the whole volume"),
        ("extract clip.npy -d lbp-top --window 8x8 -o out.npz", "one integer or three"),
        ("extract set --window 8x8x8 -o out.npz", "one integer or two"),
        ("extract set --window 8xall -o out.npz", "positive size"),
        ("evaluate set -d lbp -d lbp-top", "cannot be compared"),
        ("train clip.npy --labels clip.npy -d lbp-top -o out.npz", "volume"),
        ("show clip.npy -d lbp-top -o out.png", "describes volumes"),
    ],
)
def test_refusals(run, line, cause):
    np.save("clip.npy", VOLUME)
    status, _, errors = run(line)
    assert status == 2 and cause in errors
