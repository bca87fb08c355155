"""Scores against hand-worked values, and experiments against a plain loop of classifiers."""

import json

import numpy as np
import pytest
from PIL import Image

import fastlbp as fl
from fastlbp import evaluation as ev
from fastlbp._io.datasets.loading import Dataset
from fastlbp.samples import textures

TRUE, PREDICTED = list("aaabbc"), list("abaddc")
LABELS = np.array(list("xyz") * 8)
# The classes overlap and the contrasts differ, so that the answers depend on what each fold learns.
_rng = np.random.default_rng(0)
IMAGES = (_rng.random((24, 20, 20)) ** _rng.uniform(0.3, 4, (24, 1, 1)) * 255).astype(np.uint8)
MASKS = _rng.random(IMAGES.shape) < 0.7


def test_accuracy():
    assert ev.accuracy(TRUE, PREDICTED) == 0.5


def test_confusion_matrix_has_a_row_for_each_true_class():
    expected = np.array([[2, 1, 0, 0], [0, 0, 0, 2], [0, 0, 1, 0], [0, 0, 0, 0]])
    np.testing.assert_array_equal(ev.confusion_matrix(TRUE, PREDICTED), expected)
    np.testing.assert_array_equal(ev.confusion_matrix(TRUE, PREDICTED, list("dcba")), expected[::-1, ::-1])


def test_per_class_rates_leave_out_classes_that_are_only_predicted():
    assert ev.per_class_rates(TRUE, PREDICTED) == {"a": 2 / 3, "b": 0, "c": 1}
    assert ev.per_class_rates([2, 2], [1, 2]) == {2: 0.5}


def test_share_of_nearest_weighs_classes_alike():
    neighbours = [list("aaa"), list("abb"), list("aab")]
    assert ev.share_of_nearest(list("aab"), neighbours) == pytest.approx((4 / 6 + 1 / 3) / 2)


@pytest.mark.parametrize(
    ("matrix", "gallery", "expected"),
    [
        ([[1, 6], [10, 3]], "ab", (8 - 2) / np.sqrt(1 + 4)),
        ([[1, 2], [2, 1]], "ab", np.inf),
        ([[1, 1], [1, 1]], "ab", 0),
        ([[1, 6], [10, 3]], "cd", np.nan),
    ],
)
def test_fisher_criterion(matrix, gallery, expected):
    assert ev.fisher_criterion(matrix, list("ab"), list(gallery)) == pytest.approx(expected, nan_ok=True)


def test_folds_spread_each_class_evenly_and_follow_the_seed():
    labels = np.repeat([0, 1, 2], [7, 11, 2])
    folds = ev.stratified_folds(labels, 4)
    for chosen in (labels == 0, labels == 1, labels == 2, labels >= 0):
        assert np.ptp(np.bincount(folds[chosen], minlength=4)) <= 1
    assert np.array_equal(folds, ev.stratified_folds(labels, 4))
    assert not np.array_equal(folds, ev.stratified_folds(labels, 4, seed=1))


def assert_matches_classifiers(report, tests, descriptor, metric="auto", k=1, masks=None):
    """`tests` marks the images of each test, for which a classifier learns from all the others."""
    predicted, neighbours = np.empty_like(LABELS), np.empty((len(LABELS), k), LABELS.dtype)
    for test in tests:
        train_masks, test_masks = (None, None) if masks is None else (masks[~test], masks[test])
        model = fl.TextureClassifier(descriptor, metric, k).fit(
            IMAGES[~test], LABELS[~test], masks=train_masks
        )
        predicted[test] = model.predict(IMAGES[test], masks=test_masks)
        neighbours[test] = model.labels_[model.kneighbors(IMAGES[test], masks=test_masks)[1]]
    tested = np.any(tests, axis=0)
    np.testing.assert_array_equal(report.predicted, predicted[tested])
    np.testing.assert_array_equal(report.neighbours, neighbours[tested])
    assert report.accuracy == np.mean((predicted == LABELS)[tested])


def fold_tests(folds):
    return ev.stratified_folds(LABELS, folds) == np.arange(folds)[:, None]


@pytest.mark.parametrize("masks", [None, MASKS], ids=["whole", "masked"])
@pytest.mark.parametrize("k", [1, 3])
@pytest.mark.parametrize(
    ("descriptor", "metric"),
    [
        (fl.LBP(), "l1"),
        (fl.VAR(bins=16), "auto"),
        (fl.LBPV(16, 2, "u2", keep_rows=7), "pd2"),
        (fl.LBPVAR(bins=4) + 0.5 * fl.LBP(8, 1, "u2", keep_rows=3), "auto"),
        (fl.Pyramid(fl.MBP(), levels=2), "auto"),
    ],
    ids=str,
)
def test_cross_validation_equals_a_classifier_for_each_fold(descriptor, metric, k, masks):
    report = ev.cross_validate(IMAGES, LABELS, descriptor, metric, k, folds=3, masks=masks)
    assert_matches_classifiers(report, fold_tests(3), descriptor, metric, k, masks)


@pytest.mark.parametrize("descriptor", [fl.VAR(bins=16), fl.LBP(16, 2, "u2", keep_rows=7)], ids=str)
def test_learning_from_the_test_folds_would_show(descriptor):
    honest, leaky = (
        ev.cross_validate(IMAGES, LABELS, given, k=3, folds=3).fisher
        for given in (descriptor, fl.fit_descriptor(descriptor, IMAGES))
    )
    assert honest != leaky


@pytest.mark.parametrize("descriptor", [fl.LBP(), fl.VAR(bins=16)], ids=str)
def test_generators_serve_for_images_and_masks(descriptor):
    report = ev.cross_validate(iter(IMAGES), LABELS, descriptor, folds=4, masks=iter(MASKS))
    assert_matches_classifiers(report, fold_tests(4), descriptor, masks=MASKS)


@pytest.fixture
def paths(tmp_path):
    paths = [str(tmp_path / f"{number}.png") for number in range(len(IMAGES))]
    for path, image in zip(paths, IMAGES, strict=True):
        Image.fromarray(image).save(path)
    return paths


def test_a_data_set_keeps_its_split_and_its_order_of_classes(paths):
    train = np.arange(len(paths)) < 15
    report = ev.evaluate(Dataset(paths, LABELS, train, tuple("zxy")), fl.VAR(bins=16))
    assert_matches_classifiers(report, [~train], fl.VAR(bins=16))
    features = fl.extract(IMAGES, fl.fit_descriptor(fl.VAR(bins=16), IMAGES[train]))
    matrix = fl.distances(features[~train], features[train])
    assert report.fisher == pytest.approx(ev.fisher_criterion(matrix, LABELS[~train], LABELS[train]))
    scores = json.loads(json.dumps(report.to_dict()))
    assert (scores["folds"], scores["tested"], list(scores["per_class"])) == (None, 9, list("zxy"))
    assert scores["confusion"] == ev.confusion_matrix(report.true, report.predicted, list("zxy")).tolist()


def test_a_data_set_without_a_split_is_cross_validated(paths):
    report = ev.evaluate(Dataset(paths, LABELS), fl.LBP(), folds=2)
    assert report.folds == 2
    assert_matches_classifiers(report, fold_tests(2), fl.LBP())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ev.accuracy(TRUE, PREDICTED[1:]), "one prediction for each label"),
        (lambda: ev.accuracy([], []), "one prediction for each label"),
        (lambda: ev.confusion_matrix(TRUE, PREDICTED, list("abc")), "lacks 'd'"),
        (lambda: ev.fisher_criterion(np.ones((2, 3)), [0, 1], [0, 1]), "shape"),
        (lambda: ev.stratified_folds(TRUE, 1), "folds"),
        (lambda: ev.stratified_folds(TRUE, 7), "at most the 6 images"),
        (lambda: ev.cross_validate(IMAGES[1:], LABELS, fl.VAR()), "labels"),
        (lambda: ev.cross_validate(iter(IMAGES), LABELS[1:], fl.LBP()), "labels"),
        (lambda: ev.cross_validate(IMAGES, LABELS, fl.VAR(), masks=MASKS[1:]), "masks"),
        (lambda: ev.cross_validate(IMAGES, LABELS, fl.LBP(), masks=np.zeros_like(MASKS)), "no pixel"),
        (lambda: ev.cross_validate(IMAGES, LABELS, fl.LBP(), "nonsense"), "metric"),
        (lambda: ev.cross_validate(IMAGES, LABELS, fl.LBP(), k=24), "k must"),
        (lambda: ev.evaluate(Dataset(["a.png"], LABELS[:1], np.array([True]))), "both training and test"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_the_learned_method_is_tested_without_the_test_images_copies():
    report = ev.cross_validate(IMAGES, LABELS, folds=3)
    assert report.method == "learned"
    assert_matches_classifiers(report, fold_tests(3), "multiscale")
    assert report.accuracy < 0.7  # the labels mean nothing


def test_a_group_never_lies_on_both_sides():
    parts = textures(2, 48)[0]
    noise = np.random.default_rng(0).integers(0, 3, (72, 48, 48), np.uint8)
    images, groups = parts.repeat(3, axis=0) // 2 + noise, np.arange(24).repeat(3)
    with pytest.warns(UserWarning, match="identical or nearly"):
        flattered = ev.cross_validate(images, groups % 2, "clbp:16,2")
    honest = ev.cross_validate(images, groups % 2, "clbp:16,2", groups=groups)
    assert honest.accuracy < 0.6 < 0.9 < flattered.accuracy
    assert honest.duplicates == []
    folds = ev.stratified_folds(groups % 2, 4, groups=groups)
    assert (folds.reshape(24, 3) == folds[::3, None]).all()
    assert np.bincount(2 * folds + groups % 2).tolist() == [9] * 8


def test_repeats_across_a_split_are_named(tmp_path):
    images, labels = textures(2, 96)
    names = [str(tmp_path / name) for name in [*(f"{n}.png" for n in range(24)), "again.jpg", "mirrored.png"]]
    for name, image in zip(names, [*images, images[0] // 2 + 9, images[2, ::-1]], strict=True):
        Image.fromarray(image).save(name)
    train = np.r_[np.arange(24) % 2 == 0, False, False]
    with pytest.warns(UserWarning, match="2 pairs"):
        report = ev.evaluate(Dataset(names, np.r_[labels, labels[[0, 2]]], train), "multiscale", "chi2")
    assert report.duplicates == [(names[24], names[0]), (names[25], names[2])]


def test_balanced_accuracy_and_the_misclassified(paths):
    labels = np.array(["common"] * 20 + ["rare"] * 4)
    report = ev.evaluate(Dataset(paths, labels), "lbp", folds=2)
    right = report.predicted == labels
    assert report.balanced_accuracy == pytest.approx((right[:20].mean() + right[20:].mean()) / 2)
    assert report.misclassified == [
        (paths[i], labels[i], report.predicted[i]) for i in np.flatnonzero(~right)
    ]
    assert not report.ignores_colour


def test_colour_files_read_as_grey_are_noticed(paths):
    for path, image in zip(paths, IMAGES, strict=True):
        Image.fromarray(np.dstack([image, image // 2, image])).save(path)
    assert ev.evaluate(Dataset(paths, LABELS), "lbp", folds=2).ignores_colour
    assert not ev.evaluate(Dataset(paths, LABELS), "lbp+colour", folds=2).ignores_colour


def test_a_report_of_very_many_classes_has_no_square_matrix():
    labels = np.arange(2100).repeat(2)
    images = np.random.default_rng(0).integers(0, 256, (4200, 12, 12), np.uint8)
    scores = ev.cross_validate(images, labels, "lbp:8,1,u2", folds=2).to_dict()
    assert scores["confusion"] is None
    assert len(scores["misclassified"]) == round(4200 * (1 - scores["accuracy"]))


def test_a_class_that_is_one_group_is_told_of():
    images, labels = textures(2, 32)
    with pytest.warns(UserWarning, match="12 classes.*one group"):
        assert ev.cross_validate(images, labels, "lbp", folds=2, groups=labels).accuracy == 0
