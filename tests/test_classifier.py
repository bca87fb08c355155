import pickle
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import fastlbp as fl
from fastlbp._io.output.archive import read_archive, write_archive
from fastlbp.samples import texture, textures

KNOWN = ["canvas", "cloud", "spots"]


def samples(names, count, seed=0, size=64):
    pairs = [(texture(name, size, seed=seed + i), name) for name in names for i in range(count)]
    return [image for image, _ in pairs], [name for _, name in pairs]


@pytest.fixture(scope="module")
def model():
    return fl.TextureClassifier("clbp:8,1").fit(*samples(KNOWN, 20))


def test_the_default_classifies_turned_textures():
    model = fl.TextureClassifier().fit(*textures(5, seed=1))
    assert model.descriptor == fl.MultiScaleLBP()
    assert model.score(*textures(5, turned=True, seed=2)) > 0.85


@pytest.mark.parametrize(
    ("nearest_first", "winner"), [("abb", "b"), ("abc", "a"), ("cabba", "a"), ("ba", "b"), ("cbaab", "b")]
)
def test_the_majority_wins_and_the_nearest_breaks_a_tie(nearest_first, winner):
    query = texture("cloud", 64)
    noise = np.random.default_rng(0).integers(0, 256, query.shape, np.uint8)
    gallery = [np.vstack([noise[: 8 * rank], query[8 * rank :]]) for rank in range(len(nearest_first))]
    model = fl.TextureClassifier("lbp", k=len(gallery)).fit(gallery[::-1], list(nearest_first[::-1]))
    assert model.kneighbors([query])[1].tolist() == [list(range(len(gallery)))[::-1]]
    assert model.predict([query]).tolist() == [winner]


def test_a_generator_serves_a_descriptor_that_needs_two_passes():
    images, labels = samples(KNOWN, 3)
    from_list = fl.TextureClassifier("lbpvar").fit(images, labels)
    from_generator = fl.TextureClassifier("lbpvar").fit(iter(images), iter(labels))
    np.testing.assert_array_equal(from_generator.features_, from_list.features_)
    assert from_generator.descriptor_ == fl.fit_descriptor("lbpvar", images)


def test_partial_fit_adds_classes_and_keeps_their_indices():
    model = fl.TextureClassifier("clbp:8,1").partial_fit(*samples(["spots", "cloud"], 3))
    model.partial_fit(*samples(["canvas", "cloud"], 3, seed=9))
    assert model.classes_.tolist() == ["cloud", "spots", "canvas"]
    assert model.score(*samples(KNOWN, 3, seed=50)) == 1
    assert model.fit(*samples(["maze"], 2)).classes_.tolist() == ["maze"]


def test_a_failed_partial_fit_loses_nothing(model):
    before = model.features_.copy()
    with pytest.raises(ValueError, match=r"images\[1\]"):
        model.partial_fit([texture("maze", 64), np.zeros((2, 2))], ["maze", "maze"])
    np.testing.assert_array_equal(model.features_, before)
    assert model.classes_.tolist() == KNOWN


def test_masks(model):
    image = np.hstack([texture("canvas", 64, seed=70), texture("cloud", 64, seed=70)])
    left = np.zeros((64, 128), bool)
    left[:, :62] = True
    assert model.predict([image, image], masks=[left, left[:, ::-1]]).tolist() == ["canvas", "cloud"]
    with pytest.raises(ValueError, match=r"images\[0\].*no pixel"):
        model.predict([image], masks=[left & False])


def test_reject_answers_unknown_for_unseen_classes(model):
    images, labels = samples(KNOWN, 20, seed=100)
    assert np.mean(model.predict(images, reject=0.05) == labels) > 0.85
    unseen, _ = samples(["maze", "corduroy"], 10)
    assert set(model.predict(unseen, reject=0.05)) == {"unknown"}
    assert model.predict(unseen[:1], reject=0.05, unknown=None).tolist() == [None]


def test_reject_keeps_integer_labels_as_they_are():
    images, _ = samples(KNOWN[:2], 4)
    model = fl.TextureClassifier("clbp:8,1").fit(images, [7] * 4 + [8] * 4)
    assert model.predict([images[0], texture("maze", 64)], reject=0.1).tolist() == [7, "unknown"]


@pytest.mark.parametrize(
    ("act", "cause"),
    [
        (lambda images: fl.TextureClassifier().predict(images), "not fitted"),
        (lambda images: fl.TextureClassifier("lbp").fit(images, ["a"]), "one entry for each"),
        (lambda images: fl.TextureClassifier("lbp").fit(iter(images), ["a", "b", "c"]), "one entry for each"),
        (lambda images: fl.TextureClassifier("lbp").fit([], []), "at least one"),
        (lambda images: fl.TextureClassifier("lbp").fit(images, [1, np.nan]), "NaN"),
        (lambda images: fl.TextureClassifier("lbp", "pd1"), "u2"),
        (lambda images: fl.TextureClassifier(k=0), "k must"),
        (
            lambda images: fl.TextureClassifier("lbp").fit(images, [1, 2]).predict(images, reject=0.1),
            "at least two",
        ),
        (
            lambda images: fl.TextureClassifier("lbp").fit(images, [1, 1]).predict(images, reject=5),
            "reject must",
        ),
        (
            lambda images: (
                fl.TextureClassifier("lbp").fit(images, ["unknown"] * 2).predict(images, reject=0.1)
            ),
            "unknown=",
        ),
    ],
)
def test_bad_input(act, cause):
    with pytest.raises(ValueError, match=cause):
        act(samples(["cloud"], 2)[0])


def test_no_images_give_no_labels(model):
    assert model.predict([]).shape == (0,)


def test_kneighbors_names_the_files(tmp_path):
    images, labels = samples(KNOWN, 1)
    paths = [tmp_path / f"{label}.png" for label in labels]
    for path, image in zip(paths, images, strict=True):
        Image.fromarray(image).save(path)
    fl.TextureClassifier("lbp").fit(iter(paths), labels).save(tmp_path / "model")
    distances, indices, names = fl.TextureClassifier.load(tmp_path / "model").kneighbors(
        images[1:], 2, return_names=True
    )
    assert distances[:, 0].tolist() == [0, 0]
    assert indices[:, 0].tolist() == [1, 2]
    assert names[:, 0].tolist() == [str(path) for path in paths[1:]]


def test_segment_centres_windows_on_the_pixels_that_they_label(model):
    image = np.hstack([texture("canvas", 128), texture("spots", 128)])[:, :250]
    classes = model.segment(image, 64, 8)
    windows = model.predict_features(
        fl.window_histograms(image, model.descriptor_, 64, step=8).reshape(-1, 200)
    )
    assert classes.shape == image.shape
    np.testing.assert_array_equal(model.classes_[classes[32:97:8, 32:217:8]].ravel(), windows)
    assert (classes[:, :96] == 0).all()
    assert (classes[:, 160:] == 2).all()


def test_segment_gives_no_label_where_the_mask_leaves_too_little(model, tmp_path):
    image, mask = texture("cloud", 128), np.zeros((128, 128), bool)
    mask[:64, :50], mask[100:104, 100:104] = True, True
    expected = np.where(mask, 1, -1)
    expected[64:] = -1
    np.testing.assert_array_equal(model.segment(image, mask=mask), expected)
    for name in ("classes.npy", "classes.png"):
        model.segment_to_file(image, tmp_path / name, mask=mask)
    np.testing.assert_array_equal(np.load(tmp_path / "classes.npy"), expected)
    np.testing.assert_array_equal(Image.open(tmp_path / "classes.png"), expected.astype(np.uint8))


@pytest.mark.parametrize("descriptor", ["mrelbp-clbp", "lbpv-gm"])
def test_windows_of_a_real_mosaic_are_classified_like_crops(data, descriptor):
    files = sorted((data / "brodatz-rotated").glob("*.000.tiff"))[:12]

    def cut(image):
        return image.reshape(len(image) // 64, 64, -1, 64).swapaxes(1, 2).reshape(-1, 64, 64)

    crops = np.concatenate([cut(fl.read_image(path)) for path in files])
    model = fl.TextureClassifier(descriptor).fit(crops, np.repeat(np.arange(12), 64))
    parts = [fl.read_image(str(path).replace(".000.", ".060."))[128:384, 128:384] for path in files]
    mosaic = np.block([parts[:4], parts[4:8], parts[8:]])
    truth = np.arange(12).reshape(3, 4).repeat(4, axis=0).repeat(4, axis=1).ravel()
    as_windows = np.mean(model.segment(mosaic, 64)[32::64, 32::64].ravel() == truth)
    assert as_windows == pytest.approx(model.score(cut(mosaic), truth), abs=0.03)
    assert as_windows > 0.8


@pytest.mark.parametrize(
    "labels",
    [
        ["é", "=1", ""], [3, -1, 2**70], [0.5, 1.5, -np.inf], [True, False, True], [b"\xff", b"a\0", b"b"],
        [1, "1", None], [(1, "a"), (2, "b"), (1, "b")], np.array([1, 2, 3], np.uint8),
        np.array([0.1, 2, 3], np.float32),
    ],
)  # fmt: skip
def test_labels_of_any_ordinary_type_survive_a_file(tmp_path, labels):
    images, _ = samples(KNOWN, 1)
    model = fl.TextureClassifier("lbp").fit(images, labels)
    model.save(tmp_path / "model.npz")
    predicted = fl.TextureClassifier.load(tmp_path / "model.npz").predict(images)
    expected = labels.tolist() if isinstance(labels, np.ndarray) else labels
    assert [(type(label), label) for label in predicted.tolist()] == [
        (type(label), label) for label in expected
    ]
    assert predicted.dtype == model.classes_.dtype


def rich_model():
    descriptor = "lbpv:8,1,u2,keep_rows=3,channels=3+0.5*lbpvar:8,1,bins=4,channels=3"
    images, labels = samples(KNOWN, 3, size=32)
    return fl.TextureClassifier(descriptor, "pd2", k=3).fit(
        [np.dstack([image] * 3) for image in images], labels
    )


def test_a_loaded_or_pickled_model_is_the_same(tmp_path):
    model, queries = rich_model(), np.stack([np.dstack([image] * 3) for image in textures(1, 32)[0]])
    model.save(tmp_path / "model.npz")
    for copy in (fl.TextureClassifier.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model))):
        assert (copy.descriptor_, copy.metric, copy.k) == (model.descriptor_, "pd2", 3)
        np.testing.assert_array_equal(copy.kneighbors(queries), model.kneighbors(queries))
        np.testing.assert_array_equal(copy.predict(queries, reject=0.2), model.predict(queries, reject=0.2))
    with np.load(tmp_path / "model.npz", allow_pickle=False) as file:
        assert not any(file[name].dtype.hasobject for name in file)


def test_a_version_1_file_opens_whole():
    model = fl.TextureClassifier.load(Path(__file__).with_name("model_v1.npz"))
    assert (
        str(model.descriptor_) == "lbpv:8,1,u2,keep_rows=3,channels=3+0.5*lbpvar:8,1,riu2,bins=4,channels=3"
    )
    assert (model.metric, model.k, model.labels_.tolist()) == ("pd2", 3, np.repeat(KNOWN, 3).tolist())
    queries = [np.dstack([texture(name, 32)] * 3) for name in [*KNOWN, "corduroy"]]
    assert model.predict(queries, reject=0.05).tolist() == [*KNOWN, "unknown"]


@pytest.mark.parametrize(
    ("version", "header", "arrays", "cause"),
    [
        (3, {}, {}, "newer"),
        (1, {"metric": "cosine"}, {}, "damaged"),
        (1, {"descriptor": {"kind": "lbp", "points": 10**9}}, {}, "damaged"),
        (1, {"descriptor": {"kind": "lbp"}}, {}, "damaged"),
        (1, {"classes": ["one"]}, {}, "damaged"),
        (1, {}, {"members": np.full(60, 99)}, "damaged"),
        (1, {}, {"features": np.full((60, 200), np.nan, np.float32)}, "damaged"),
    ],
)
def test_a_damaged_or_newer_file(model, tmp_path, version, header, arrays, cause):
    model.save(path := tmp_path / "model.npz")
    _, good_header, good_arrays = read_archive(path, "model", 1)
    write_archive(path, "model", version, good_header | header, good_arrays | arrays)
    with pytest.raises(ValueError, match=cause):
        fl.TextureClassifier.load(path)


def test_each_method_takes_its_own_threads(model):
    images, labels = samples(KNOWN, 2)
    other = (
        fl.TextureClassifier("clbp:8,1").fit(images, labels, threads=1).partial_fit(images, labels, threads=2)
    )
    assert other.score(images, labels, threads=2) == 1
    np.testing.assert_array_equal(model.kneighbors(images, threads=1), model.kneighbors(images, threads=2))
    with pytest.raises(ValueError, match="threads"):
        model.segment(images[0], threads=0)
