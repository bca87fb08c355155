"""Whole jobs from the command line: classify, evaluate, segment and search."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
from command_line import rows_of, run_fixture  # noqa: F401
from PIL import Image

import fastlbp as fl
from fastlbp.samples import texture

LEFT = np.tile(np.arange(64) < 32, (64, 1))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", ("learned", True)),
        ("--no-augment", ("learned", False)),
        ("-d lbp --method learned", ("learned", True)),
        ("--method nearest", ("nearest", True)),
    ],
)
def test_methods(run, options, expected):
    run(f"train set {options} -o model.npz")
    model = fl.TextureClassifier.load("model.npz")
    assert (model.method_, model.augment) == expected
    assert json.loads(run(f"evaluate set {options} --folds 2 --json")[1])["method"] == expected[0]


def test_confidence(run):
    run("train set -o model.npz")
    expected = fl.TextureClassifier.load("model.npz").predict_proba(["set/spots/0.png"]).max()
    line = "predict model.npz set/spots/0.png none.png"
    known, missing = rows_of(run(f"{line} --confidence")[1])
    assert (float(known["confidence"]), missing["confidence"]) == (pytest.approx(expected, abs=1e-4), "")
    assert [one["confidence"] for one in json.loads(run(f"{line} --json")[1])] == [
        pytest.approx(expected),
        None,
    ]
    assert list(rows_of(run(line)[1])[0]) == ["path", "label"]


def test_max_distance_and_an_empty_mask(run):
    run("train set -d lbp -o model.npz")
    Image.fromarray(texture("spots", 64, seed=9)).save("new.png")
    np.save("empty.npy", LEFT & False)

    def answers(options):
        status, out, _ = run(f"predict model.npz set/spots/0.png new.png {options}")
        return status, [row["label"] for row in rows_of(out)]

    assert answers("--max-distance 1e-9") == (0, ["spots", "unknown"])
    assert answers("--max-distance 2") == (0, ["spots", "spots"])
    assert answers("--mask empty.npy") == (1, ["", ""])
    assert answers("--mask empty.npy --reject 0.05") == (0, ["unknown", "unknown"])


def test_a_flat_image_has_a_class_though_its_features_are_zeros(run):
    run("train set -d lbpv -o model.npz")
    np.save("flat.npy", np.zeros((64, 64), np.uint8))
    [expected] = fl.TextureClassifier.load("model.npz").predict(["flat.npy"])
    assert json.loads(run("predict model.npz flat.npy --json")[1])[0]["label"] == expected


def test_the_mask_column_in_train_evaluate_and_predict(run):
    """Each image is half one texture and half the other, so only its mask tells its class."""
    np.save("spots.npy", LEFT)
    np.save("cloud.npy", ~LEFT)
    labels, lines = ["spots", "cloud"] * 5, ["path,label,mask"]
    for seed, label in enumerate(labels):
        np.save(
            f"{seed}.npy", np.where(LEFT, texture("spots", 64, seed=seed), texture("cloud", 64, seed=seed))
        )
        lines.append(f"{seed}.npy,{label},{label}.npy")
    Path("cohort.csv").write_text("\n".join(lines))
    run("train cohort.csv -d lbp -o model.npz")
    run("extract cohort.csv -d lbp -o masked.npy")
    assert np.array_equal(fl.TextureClassifier.load("model.npz").features_, np.load("masked.npy"))
    assert [row["label"] for row in rows_of(run("predict model.npz cohort.csv")[1])] == labels
    assert json.loads(run("evaluate cohort.csv -d lbp:8,1+lbp:16,2 --json")[1])["accuracy"] == 1


def test_groups_keep_copies_on_one_side(run):
    shutil.copytree("set", "again")
    paths = [Path(path) for path in fl.find_images(["set", "again"])]
    lines = [f"{path},{path.parent.name},{path.parent.name}{path.stem}" for path in paths]
    Path("plain.csv").write_text("\n".join(["path,label,note", *lines]))
    Path("groups.csv").write_text("\n".join(["path,label,group", *lines]))
    assert re.search(r"Identical or nearly so.*\n  set\S+ and again", run("evaluate plain.csv -d lbp")[1])
    assert "Identical" not in run("evaluate groups.csv -d lbp")[1]


def test_descriptors_side_by_side_with_their_mistakes(run):
    Path("set/cloud/4.png").rename("set/spots/stray.png")
    both = json.loads(run("evaluate set -d lbp -d clbp --json")[1])
    for descriptor, scores in zip(("lbp", "clbp"), both, strict=True):
        alone = json.loads(run(f"evaluate set -d {descriptor} --json")[1])
        assert alone | {"seconds": 0} == scores | {"seconds": 0}
    out = run("evaluate set -d lbp -d clbp")[1]
    assert re.search(rf"\nclbp +nearest +{both[1]['accuracy']:.2%} +{both[1]['balanced_accuracy']:.2%}", out)
    for printed in (out, single := run("evaluate set -d clbp")[1]):
        assert "stray.png: spots, taken for cloud" in printed
    assert f"balanced accuracy {both[1]['balanced_accuracy']:.2%}" in single


def test_colour_read_as_grey_names_the_preset(run):
    assert "multiscale-colour" not in run("evaluate set -d lbp")[1]
    for path in fl.find_images("set"):
        Image.fromarray(fl.read_image(path)[..., None] // np.uint8([1, 2, 3])).save(path)
    assert "-d multiscale-colour" in run("evaluate set -d lbp")[1]
    assert "read as grey" not in run("evaluate set -d lbp -d lbp:channels=3")[1]


@pytest.fixture
def scene(run):
    """Writes scene.png and strokes.png, and gives the true index of each pixel."""
    strokes = np.zeros((128, 256), np.uint8)
    strokes[20:110, 60], strokes[20:110, 190] = 3, 7
    Image.fromarray(np.hstack([texture("cloud"), texture("spots")])).save("scene.png")
    Image.fromarray(strokes).save("strokes.png")
    return np.tile(np.arange(256) // 128, (128, 1))


@pytest.mark.parametrize(("options", "size"), [("", 32), ("--window 24", 24)])
def test_segment_from_strokes(run, scene, options, size):
    assert "windows in 2 classes" in run(f"train scene.png --labels strokes.png {options} -o model.npz")[1]
    assert run("segment model.npz scene.png -o classes.npy")[1] == "index,label\n0,3\n1,7\n"
    assert (np.load("classes.npy") == scene).mean() > 0.95
    run("segment model.npz scene.png --per-window -o windows.npy")
    assert np.load("windows.npy").shape == fl.window_boxes(scene.shape, size, step=size // 4).shape[:2]


def test_segment_from_a_data_set_under_a_coarse_mask(run, scene):
    run("train set --window 32 -o model.npz")
    np.save("upper.npy", np.tile(np.arange(16)[:, None] < 8, 32))
    assert run("segment model.npz scene.png --mask upper.npy -o classes.npy")[0] == 0
    classes = np.load("classes.npy")
    assert (classes[64:] == -1).all() and (classes[:64] == scene[:64] + 1).mean() > 0.9


def test_every_job_can_read_a_page(run, scene):
    image = fl.read_image("scene.png")
    tifffile.imwrite("pages.tif", np.stack([image[:, ::-1], image]), photometric="minisblack")
    results = []
    for source in ("scene.png", "pages.tif --page 1"):
        run(f"train {source} --labels strokes.png -d lbp -o model.npz")
        run(f"segment model.npz {source} -o classes.npy")
        [answer] = json.loads(run(f"predict model.npz {source} --json")[1])
        results.append((np.load("classes.npy").tobytes(), answer["label"], answer["confidence"]))
    assert results[0] == results[1]


@pytest.mark.parametrize(
    ("descriptor", "metric"), [("multiscale", "auto"), ("lbpv-gm", "auto"), ("lbp", "l1")]
)
def test_search(run, descriptor, metric):
    run(f"extract none.png set -d {descriptor} -o all.npz")
    paths, queries = fl.find_images("set"), ["set/spots/1.png", "set/cloud/2.png"]
    option = f"--metric {metric}" * (metric != "auto")
    status, out, err = run(f"search all.npz {queries[0]} lost.png {queries[1]} -k 3 {option}")
    features = fl.extract(queries, descriptor), fl.extract(paths, descriptor)
    distances, indices = fl.nearest(*features, 3, metric, descriptor=descriptor)
    assert (status, out.split()[0], "lost.png" in err) == (1, "query,rank,path,distance", True)
    assert [
        (row["query"], int(row["rank"]), row["path"], np.float32(row["distance"])) for row in rows_of(out)
    ] == [
        (query, rank + 1, paths[indices[number, rank]], distances[number, rank])
        for number, query in enumerate(queries)
        for rank in range(3)
    ]
    assert len(rows_of(run(f"search all.npz {queries[0]} -k 99")[1])) == 15


def test_search_says_which_window_or_region_and_finds_no_empty_one(run, scene):
    np.save("labels.npy", np.vstack([scene[:64] + 1, scene[64:] + 3]))
    np.save("upper.npy", np.load("labels.npy") < 3)
    run("extract scene.png --window 64 --mask upper.npy -o windows.npz")
    found = rows_of(run("search windows.npz set/spots/0.png")[1])
    assert [(row["top"], int(row["left"]) >= 128) for row in found] == [("0", True)] * 2 + [("0", False)] * 2
    run("extract scene.png --labels labels.npy --mask upper.npy -o regions.npz")
    assert [row["region"] for row in rows_of(run("search regions.npz set/spots/0.png")[1])] == ["2", "1"]


def test_search_with_nothing_to_find(run):
    run("extract none.png -o none.npz")
    status, out, err = run("search none.npz set")
    assert (status, out, "nothing to find" in err) == (2, "", True)
