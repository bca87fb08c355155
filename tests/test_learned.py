"""The learned method, probabilities, and what else a classifier can be asked."""

import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter
from threadpoolctl import threadpool_info

import fastlbp as fl
from fastlbp._io.output.archive import read_archive, write_archive
from fastlbp._models import scorer, training_images, training_set, whitening
from fastlbp._models.cholesky import Cholesky
from fastlbp._models.copies import Picture, altered
from fastlbp.samples import texture, textures

KNOWN = ["canvas", "cloud", "spots"]


def samples(names, count, seed=0, size=64):
    pairs = [(texture(name, size, seed=seed + i), name) for name in names for i in range(count)]
    return [image for image, _ in pairs], [name for _, name in pairs]


NEW, TRUTH = samples(KNOWN, 5, seed=100)


@pytest.fixture(scope="module")
def model():
    return fl.TextureClassifier().fit(*samples(KNOWN, 8))


@pytest.mark.parametrize(
    ("arguments", "method"),
    [
        ({}, "learned"),
        ({"descriptor": "lbp+multiscale:grid=2x2"}, "learned"),
        ({"metric": "chi2"}, "nearest"),
        ({"k": 3}, "nearest"),
        ({"descriptor": "lbpv-gm"}, "nearest"),
        ({"descriptor": "lbpv-gm", "method": "learned"}, "learned"),
        ({"descriptor": "lbpvar+0.5*mbp-pyramid", "method": "learned"}, "learned"),
        ({"descriptor": "lbph", "method": "learned", "augment": False}, "learned"),
    ],
)
def test_which_method_is_used(arguments, method):
    model = fl.TextureClassifier(**arguments).fit(*samples(KNOWN, 4))
    assert model.method_ == method
    assert model.score(NEW, TRUTH) >= 0.8


def test_the_blocked_factorisation_solves_as_numpy_does():
    rows = np.random.default_rng(0).standard_normal((500, 450), np.float32)
    matrix = rows.T @ rows + 50 * np.eye(450, dtype=np.float32)
    factor = Cholesky(450, lambda some: matrix[some, : some.stop])
    assert_allclose(factor.solve(rows[:3].T), np.linalg.solve(matrix, rows[:3].T), atol=1e-6)


def test_the_scores_are_those_of_the_plain_recipe():
    model = fl.TextureClassifier("lbp:16,2+clbp", method="learned").fit(*samples(KNOWN, 6))
    learnt, queries = model._model(None), fl.extract(NEW, model.descriptor_)
    rows, copies = np.sqrt(model.features_, dtype=float), np.sqrt(learnt.training.copies, dtype=float)
    members = np.repeat([0, 1, 2], 6)
    within = rows - rows.reshape(3, 6, -1).mean(axis=1)[members]
    changes = (copies - rows[:, None]).reshape(90, -1)
    scatter = within.T @ within + 0.15**2 * changes.T @ changes + 3 * (within**2).sum() / 15 * np.eye(218)
    points, members = np.vstack([rows, copies.reshape(90, -1)]), np.r_[members, members.repeat(5)]

    def squared(a):
        differences = a[:, None] - points
        return np.einsum("qpi,qpi->qp", differences @ np.linalg.inv(scatter), differences)

    between, asked = squared(points), squared(np.sqrt(queries))
    targets = np.eye(3)[members] - 1 / 3
    coefficients = np.linalg.solve(np.exp(-between / between.mean()) + 0.1 * np.eye(108), targets)
    nearest = np.column_stack([asked[:, members == one].min(axis=1) for one in range(3)]) / between.mean()
    expected = np.exp(-asked / between.mean()) @ coefficients - np.log(nearest)
    assert_allclose(learnt.scores(queries, None), expected, atol=0.02)


def test_it_is_repeatable_whatever_the_threads_or_the_form_of_the_images(model):
    images, labels = samples(KNOWN, 8)
    before = threadpool_info()
    for given, threads in [(np.stack(images), 1), (iter(images), 3)]:
        other = fl.TextureClassifier(threads=threads).fit(given, labels)
        assert_array_equal(other.predict_proba(NEW), model.predict_proba(NEW))
    assert threadpool_info() == before


@pytest.mark.parametrize("augment", [True, False])
@pytest.mark.parametrize("counts", [(1, 1, 1), (1, 2, 20), (3,), (1,)])
def test_few_and_unequal_classes(counts, augment):
    names = KNOWN[: len(counts)]
    images = [
        texture(name, 64, seed=seed)
        for name, count in zip(names, counts, strict=True)
        for seed in range(count)
    ]
    model = fl.TextureClassifier(augment=augment).fit(images, np.repeat(names, counts))
    known = 5 * len(names)
    assert model.score(NEW[:known], TRUTH[:known]) == 1
    assert_allclose(model.predict_proba(NEW).sum(axis=1), 1)


def test_tiny_flat_and_repeated_images():
    images = [
        np.zeros((1, 1), np.uint8),
        np.ones((2, 30), bool),
        *[texture("maze", 40)] * 2,
        texture("sand", 9) / 255,
    ]
    labels = ["flat", "flat", "maze", "maze", "sand"]
    assert fl.TextureClassifier().fit(images, labels).predict(images).tolist() == labels
    same = fl.TextureClassifier(augment=False).fit([images[2]] * 4, list("aabb"))
    assert_allclose(same.predict_proba([images[2]]), 0.5, atol=0.01)
    too_small_to_turn = fl.TextureClassifier("mrelbp", method="learned").fit(*samples(KNOWN, 3, size=18))
    assert too_small_to_turn.score(*samples(KNOWN, 3, size=18)) == 1


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i8", "f4", "f8"])
@pytest.mark.parametrize("channels", [(), (3,)])
def test_copies_keep_the_pixels_kind_and_what_is_missing(dtype, channels):
    pixels = np.random.default_rng(0).integers(20, 100, (40, 60, *channels)).astype(dtype)
    missing = np.zeros(pixels.shape, bool)
    missing[:, :30], pixels[:, :30] = True, 127
    mask = np.indices((40, 60))[0] < 20
    blurred, noisy, speckled, shrunk, turned = altered(Picture(np.ma.MaskedArray(pixels, missing), mask))
    assert (shrunk.pixels.shape[:2], shrunk.mask.shape) == ((30, 45),) * 2
    assert turned.pixels.shape[:2] == turned.mask.shape == (25, 38)
    assert_array_equal(speckled.pixels.mask, missing)
    assert 0.15 < (noisy.pixels - pixels.astype(float)).std() / pixels[:, 30:].std() < 0.25
    for copy in (blurred, shrunk, turned):
        assert copy.pixels.dtype == ("f8" if dtype == "i8" else dtype)
        assert 20 <= copy.pixels.min() < copy.pixels.max() < 100


def test_masks_and_missing_pixels_keep_the_surroundings_out_of_training():
    images, labels = samples(KNOWN, 4)
    left = np.indices((64, 128))[1] < 56
    misleading = [np.hstack([image, images[(number + 4) % 12]]) for number, image in enumerate(images)]
    assert fl.TextureClassifier().fit(misleading, labels, masks=left).score(NEW, TRUTH) == 1
    with_nan = [np.where(left, image, np.nan) for image in misleading]
    assert fl.TextureClassifier().fit(with_nan, labels, masks=left).score(NEW, TRUTH) == 1


def test_colour_tells_apart_what_grey_cannot():
    def tinted(seeds):
        tints = np.array([[1, 0.49, 0], [0, 0.8, 1]])
        images = [
            (texture("canvas", 48, seed=seed)[..., None] * tint).astype("u1")
            for tint in tints
            for seed in seeds
        ]
        return images, np.repeat(["orange", "blue"], len(seeds))

    assert fl.TextureClassifier("multiscale-colour").fit(*tinted(range(3))).score(*tinted(range(3, 9))) == 1


def test_a_kind_of_copy_that_is_another_class_is_dropped():
    def sharp_and_blurred(seed):
        images = textures(8, 64, seed=seed)[0]
        images[1::2] = np.rint(gaussian_filter(images[1::2].astype(float), (0, 0.7, 0.7)))
        return images, np.arange(len(images)) % 2

    model = fl.TextureClassifier().fit(*sharp_and_blurred(0))
    assert "blurred" not in model._model(None).kinds_of_copy
    assert model.score(*sharp_and_blurred(1)) >= 0.96  # with every kind, it is 0.77


def test_samples_stand_in_for_a_training_set_past_the_limits(monkeypatch):
    for module, name, value in [
        (training_images, "MOST_COPIED", 9), (training_set, "MOST_COPIED", 9), (scorer, "_MOST_CENTRES", 20),
        (whitening, "_MOST_SAMPLED", 30), (whitening, "_BLOCK_ITEMS", 7 * 1800), (whitening, "_DIRECTIONS", 10),
    ]:  # fmt: skip
        monkeypatch.setattr(module, name, value)
    model = fl.TextureClassifier().fit(*samples(KNOWN[:2], 12)).partial_fit(*samples(KNOWN[2:], 12))
    training = model._model(None).training
    assert np.bincount(training.members[training.copied]).tolist() == [3, 3, 3]
    assert model.score(NEW, TRUTH) == 1
    monkeypatch.setattr(scorer, "_MOST_REGRESSED", 2)
    assert fl.TextureClassifier().fit(*samples(KNOWN, 4)).score(NEW, TRUTH) == 1


def test_kneighbors_names_training_images_and_never_copies(model):
    distances, indices = model.kneighbors(NEW, 24)
    assert_array_equal(np.sort(indices), np.tile(np.arange(24), (15, 1)))
    assert_array_equal(distances, np.sort(fl.distances(fl.extract(NEW, "multiscale"), model.features_)))
    with pytest.raises(ValueError, match="k must"):
        model.kneighbors(NEW, 25)


@pytest.mark.parametrize("arguments", [{}, {"descriptor": "lbp"}, {"descriptor": "lbp", "k": 5}], ids=str)
def test_confidence_is_about_the_accuracy(arguments):
    model = fl.TextureClassifier(**arguments).fit(*textures(25, 12))
    images, labels = textures(80, 12, seed=1)
    probabilities = model.predict_proba(images)
    assert_array_equal(model.classes_[probabilities.argmax(axis=1)], model.predict(images))
    assert_allclose(probabilities.sum(axis=1), 1)
    assert model.score(images, labels) < 0.95
    assert probabilities.max(axis=1).mean() == pytest.approx(model.score(images, labels), abs=0.06)


def test_no_held_out_mistake_does_not_mean_certainty(model):
    assert 0.8 < model.predict_proba(NEW).max(axis=1).mean() < 0.9999


def test_confidence_beside_the_label(model):
    features = np.vstack([fl.extract(NEW, "multiscale"), np.full(1800, np.nan)])
    labels, confidence = model.predict_features(features, max_distance=99, return_confidence=True)
    assert labels.tolist() == [*TRUTH, "unknown"]
    assert_allclose(confidence, [*model.predict_proba(NEW).max(axis=1), np.nan], rtol=1e-4)


@pytest.mark.parametrize("descriptor", ["multiscale", "clbp"])
def test_fit_features_is_fit_without_copies(descriptor):
    images, labels = samples(KNOWN, 4)
    features = fl.extract(images, descriptor)
    model = fl.TextureClassifier(descriptor).fit_features(features, labels)
    features[:] = 0
    expected = fl.TextureClassifier(descriptor, augment=False).fit(images, labels)
    assert_array_equal(model.predict_proba(NEW), expected.predict_proba(NEW))


@pytest.mark.parametrize("descriptor", ["multiscale", "clbp"])
def test_forgetting_a_class_is_never_having_seen_it(descriptor):
    model = fl.TextureClassifier(descriptor).fit(*samples(["bark", *KNOWN], 4)).forget("bark")
    expected = fl.TextureClassifier(descriptor).fit(*samples(KNOWN, 4))
    assert model.classes_.tolist() == KNOWN
    assert_array_equal(model.predict_proba(NEW), expected.predict_proba(NEW))


@pytest.mark.parametrize(
    ("act", "cause"),
    [
        (lambda model: model.forget("bark"), "one of the classes"),
        (lambda _: fl.TextureClassifier().fit(NEW[:1], ["a"]).forget("a"), "only class"),
        (lambda _: fl.TextureClassifier(method="forest"), "method"),
        (lambda model: model.predict_features(np.zeros(1800)), "no pixel"),
        (lambda model: model.predict_features(np.full(1800, np.nan)), "no pixel"),
        (lambda model: model.predict_features(-model.features_), "not negative"),
        (lambda model: model.predict_features(model.features_[:, :99]), "1800 features"),
        (lambda model: model.predict_features(fl.extract(NEW, "multiscale", normalize=False)), "normalize"),
        (lambda model: model.predict(NEW, max_distance=-1), "max_distance"),
        (lambda _: fl.TextureClassifier("lbp").fit_features(np.zeros((2, 10)), [1, 2]), "no pixel"),
        (lambda _: fl.TextureClassifier("lbp").fit_features(np.eye(2, 10), [1]), "one entry for each"),
        (lambda _: fl.TextureClassifier("var").fit_features(np.eye(2, 128), [1, 2]), "not fitted"),
    ],
)
def test_bad_input(model, act, cause):
    with pytest.raises(ValueError, match=cause):
        act(model)


@pytest.mark.parametrize(
    "act",
    [
        lambda model: model.fit({"a.png", "b.png"}, [1, 2]),
        lambda model: model.fit(NEW[:2], {0: "a", 1: "b"}),
        lambda model: model.fit(NEW[:2], {"a", "b"}),
        lambda model: model.fit(["a.png", "b.png"], [1, 2], masks={"m.png", "n.png"}),
        lambda model: model.fit(NEW[:2], ["a", "b"]).score({"a.png", "b.png"}, ["a", "b"]),
        lambda _: fl.extract({"a.png", "b.png"}, "lbp", masks=["m.png", "n.png"]),
        lambda _: fl.evaluation.cross_validate({"a.png", "b.png"}, [1, 2], "var", folds=2),
    ],
)
def test_nothing_unordered_is_paired(act):
    with pytest.raises(TypeError, match="order"):
        act(fl.TextureClassifier("lbp"))


def test_a_saved_model_is_the_same_and_goes_on_learning(model, tmp_path):
    model.save(tmp_path / "model.npz")
    with np.load(tmp_path / "model.npz", allow_pickle=False) as file:
        assert file["version"] == 2
    expected = fl.TextureClassifier().fit(*samples([*KNOWN, "wood"], 8))
    for copy in (fl.TextureClassifier.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.predict_proba(NEW), model.predict_proba(NEW))
        assert_array_equal(copy.predict(NEW, reject=0.3), model.predict(NEW, reject=0.3))
        copy.partial_fit(*samples(["wood"], 8))
        assert_array_equal(copy.predict_proba(NEW), expected.predict_proba(NEW))


def test_a_version_2_file_opens_whole():
    model = fl.TextureClassifier.load(Path(__file__).with_name("model_v2.npz"))
    assert (str(model.descriptor_), model.method_) == ("lbp:8,1,riu2+lbp:16,2,riu2", "learned")
    assert model.labels_.tolist() == np.repeat(KNOWN, 4).tolist()
    queries = [texture(name, 64, seed=50) for name in [*KNOWN, "corduroy"]]
    assert model.predict(queries, reject=0.01).tolist() == [*KNOWN, "unknown"]
    assert_allclose(model.predict_proba(queries).max(axis=1), [0.9915, 0.9296, 0.8893, 0.3916], atol=1e-3)
    assert model.partial_fit(queries[3:], ["corduroy"]).predict(queries[3:]).tolist() == ["corduroy"]


@pytest.mark.parametrize(
    ("header", "arrays"),
    [
        ({"method": "forest"}, {}),
        ({"kinds_of_copy": ["melted"]}, {}),
        ({"sharpness": "high"}, {}),
        ({}, {"matrix": np.zeros((3, 3), np.float32)}),
        ({}, {"centres": np.full(144, 10**6)}),
        ({}, {"copied": np.full(24, 99)}),
        ({}, {"coefficients": np.full((144, 3), np.nan, np.float32)}),
    ],
)
def test_a_damaged_file(model, tmp_path, header, arrays):
    model.save(path := tmp_path / "model.npz")
    _, good_header, good_arrays = read_archive(path, "model", 2)
    write_archive(path, "model", 2, good_header | header, good_arrays | arrays)
    with pytest.raises(ValueError, match="damaged"):
        fl.TextureClassifier.load(path)


def test_threads_that_add_images_lose_none():
    model, image = fl.TextureClassifier("lbp"), texture("sand", 16)

    def add(number):
        model.partial_fit([image], [number % 7])
        return model.predict([image]) if number % 10 == 0 else None

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(add, range(3000)))
    finally:
        sys.setswitchinterval(interval)
    assert np.bincount(model.labels_).tolist() == np.bincount(np.arange(3000) % 7).tolist()


@pytest.mark.skipif(os.name != "posix", reason="needs fork")
def test_a_fork_while_another_thread_updates_the_model():
    script = """
import os, signal, threading, time, fastlbp as fl
from fastlbp.samples import textures
images, labels = textures(1, 32)
model, done = fl.TextureClassifier().fit(images, labels), threading.Event()
def update():
    while not done.is_set():
        model.partial_fit(images[:1], labels[:1]).predict(images[:1])
threading.Thread(target=update).start()
for _ in range(5):
    time.sleep(0.03)
    if os.fork() == 0:
        signal.alarm(30)
        os._exit(int(model.partial_fit(images[:1], labels[:1]).score(images, labels) < 1))
    print(os.wait()[1])
done.set()
"""
    assert (
        subprocess.check_output([sys.executable, "-c", script], text=True, timeout=100).split() == ["0"] * 5
    )
