import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import pairwise
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import fastlbp as fl
from fastlbp.sklearn import LBPClassifier, LBPTransformer, chi2_kernel

NOISE = np.random.default_rng(0).integers(0, 256, (12, 32, 32), np.uint8)
IMAGES = np.concatenate([NOISE[:6], np.sort(NOISE[6:], axis=2)])
LABELS = ["noise"] * 6 + ["ramp"] * 6


def test_fit_learns_cut_points_even_from_a_generator():
    expected = fl.extract(IMAGES, fl.fit_descriptor(fl.VAR(bins=8), IMAGES))
    assert np.array_equal(LBPTransformer(fl.VAR(bins=8)).fit_transform(iter(IMAGES)), expected)


def test_a_series_of_paths_gives_a_frame_with_its_index(tmp_path):
    paths = pd.Series([tmp_path / f"{i}.png" for i in range(3)], index=[7, 5, 9])
    for path, image in zip(paths, IMAGES, strict=False):
        Image.fromarray(image).save(path)
    frame = LBPTransformer("lbp:8,1").set_output(transform="pandas").fit_transform(paths)
    assert list(frame.columns) == list(fl.LBP().feature_names())
    assert list(frame.index) == [7, 5, 9]
    assert np.array_equal(frame, fl.extract(IMAGES[:3], "lbp:8,1"))


@pytest.mark.parametrize(("kind", "method"), [(LBPTransformer, "transform"), (LBPClassifier, "predict")])
def test_pickles_are_fitted_and_clones_are_not(kind, method):
    model = kind(fl.LBPVAR()).fit(IMAGES, LABELS)
    copy = pickle.loads(pickle.dumps(model))
    assert np.array_equal(getattr(copy, method)(IMAGES), getattr(model, method)(IMAGES))
    assert clone(model).get_params() == model.get_params()
    with pytest.raises(NotFittedError):
        getattr(clone(model), method)(IMAGES)


def test_grid_search_over_the_descriptors_of_an_svm():
    pipeline = make_pipeline(LBPTransformer(), SVC(kernel=partial(chi2_kernel, gamma=2)))
    grid = {"lbptransformer__descriptor": ["lbp:8,1", fl.LBPV(8, 1)]}
    assert GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(IMAGES, LABELS).best_score_ == 1


def test_cross_validation_in_two_processes_on_images_of_any_size():
    images = [image[i:] for i, image in enumerate(IMAGES)]
    assert cross_val_score(LBPClassifier("lbp:8,1"), images, LABELS, cv=2, n_jobs=2).tolist() == [1, 1]


def test_the_kernel_is_scikit_learns():
    rows = fl.extract(IMAGES, "lbp:8,1")
    np.testing.assert_allclose(chi2_kernel(rows, gamma=3), pairwise.chi2_kernel(rows, gamma=3), rtol=1e-4)


def test_probabilities_serve_scikit_learns_scores():
    assert cross_val_score(LBPClassifier(), IMAGES, LABELS, cv=2, scoring="roc_auc").tolist() == [1, 1]


def test_a_mask_for_each_image_is_split_with_it():
    left = np.indices((32, 64))[1] < 30
    images = [
        np.hstack([image, other][:: 1 - 2 * (i % 2)])
        for i, (image, other) in enumerate(zip(IMAGES, IMAGES[::-1], strict=True))
    ]
    masks = [left[:, :: 1 - 2 * (i % 2)] for i in range(12)]
    pairs = list(zip(images, masks, strict=True))
    for table in (pairs, pd.DataFrame({"image": images, "mask": masks})):
        assert cross_val_score(LBPClassifier("lbp"), table, LABELS, cv=2).tolist() == [1, 1]
        assert np.array_equal(
            LBPTransformer("lbp").fit_transform(table), fl.extract(images, "lbp", masks=masks)
        )
    assert (
        LBPClassifier("lbp").fit(images, LABELS, masks=masks).predict(images, masks=masks).tolist() == LABELS
    )


def test_score_takes_masks_and_fit_takes_groups():
    masks = IMAGES > 20
    model = LBPClassifier("lbp").fit(IMAGES, LABELS, masks=masks, groups=np.arange(12) // 2)
    assert model.score(IMAGES, LABELS, masks=masks) == 1
    model.model_.classes_[:] = "lost"
    assert model.score(IMAGES, LABELS, masks=masks) == 1


def test_a_volume_is_not_a_pair_of_image_and_mask():
    volumes = [fl.Volume(NOISE, (2, 1, 1))] * 2
    assert np.array_equal(LBPTransformer("lbp-top").fit_transform(volumes), fl.extract(volumes, "lbp-top"))
