"""Rejection keeps its stated rate, under both methods."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastlbp as fl
from fastlbp.samples import texture, textures

NEW = textures(30, 64, seed=9)[0]
pytestmark = pytest.mark.parametrize("descriptor", ["multiscale", "mrelbp-clbp"])


def rate(model, reject):
    return np.mean(model.predict(NEW, reject=reject) == "unknown")


@pytest.mark.parametrize(("per_class", "most"), [(5, 0.11), (20, 0.09)])
def test_the_stated_rate(descriptor, per_class, most):
    model = fl.TextureClassifier(descriptor, augment=False).fit(*textures(per_class, 64))
    assert 0.01 <= rate(model, 0.05) <= most
    assert rate(model, 0) == 0 <= rate(model, 0.001) < 0.01 < 0.1 < rate(model, 0.25) < 0.35


@pytest.mark.parametrize("change", [lambda x: x, lambda x: x[:, ::-1], lambda x: np.rot90(x, axes=(1, 2))])
def test_repeated_mirrored_and_turned_training_images_change_nothing(descriptor, change):
    images, labels = textures(6, 64)
    plain = fl.TextureClassifier(descriptor, augment=False).fit(images, labels)
    doubled = fl.TextureClassifier(descriptor, augment=False).fit(
        [*images, *change(images)], [*labels, *labels]
    )
    assert rate(doubled, 0.05) == pytest.approx(rate(plain, 0.05), abs=0.01)


def test_an_empty_mask_is_unknown_and_the_rest_go_on(descriptor):
    model = fl.TextureClassifier(descriptor).fit(*textures(3, 64))
    images, masks = [texture("maze", 64)] * 2, [np.zeros((64, 64), bool), None]
    assert model.predict(images, masks=masks, reject=0.001).tolist() == ["unknown", "maze"]
    features = fl.extract(images, descriptor, masks=masks)
    assert model.predict_features(features, reject=0.001).tolist() == ["unknown", "maze"]


def test_max_distance_is_a_limit_on_the_nearest_neighbour(descriptor):
    model = fl.TextureClassifier(descriptor).fit(*textures(1, 64))
    first = model.kneighbors(NEW)[0][:, 0]
    limit = float(np.sort(first)[100])
    assert_array_equal(
        model.predict(NEW, max_distance=limit), np.where(first > limit, "unknown", model.predict(NEW))
    )


def test_windows_of_another_size_are_refused(descriptor):
    model = fl.TextureClassifier(descriptor, augment=False).fit(*textures(2))
    with pytest.raises(ValueError, match="fit_windows"):
        model.segment(texture("maze", 256), 64, reject=0.05)


def test_padded_training_images_cannot_stand_for_windows(descriptor):
    model = fl.TextureClassifier(descriptor, augment=False).fit(*textures(10, 64))
    image = texture("maze", 512)
    if descriptor == "multiscale":
        with pytest.raises(ValueError, match="fit_windows"):
            model.segment(image, reject=0.05)
    else:
        assert np.mean(model.segment(image, reject=0.05) == -1) < 0.1


@pytest.mark.parametrize("per_class", [1, 4])
def test_a_model_of_windows_keeps_the_rate_on_windows(descriptor, per_class):
    names = ["canvas", "maze", "sand"]
    whole = [texture(name, 512, seed=1) for name in names]
    parts = [image[:256, :256] for image in whole] if per_class == 1 else [
        image[:128, left : left + 128] for image in whole for left in range(0, 512, 128)
    ]  # fmt: skip
    model = fl.TextureClassifier(descriptor).fit_windows(parts, np.repeat(names, per_class), step=16)
    rejected = [model.segment(image[256:], step=16, reject=0.05) == -1 for image in whole]
    assert 0.01 < np.mean(rejected) < 0.1
    assert np.mean(model.segment(texture("corduroy", 128), reject=0.05) == -1) > 0.95


def test_several_exposures_of_each_part_are_one_group(descriptor):
    parts, labels = textures(6, 64)
    images = parts.repeat(3, axis=0) + np.random.default_rng(0).normal(0, 0.5, (216, 64, 64))
    images = images.round().clip(0, 255).astype(np.uint8)
    model = fl.TextureClassifier(descriptor, augment=False)
    assert rate(model.fit(images, labels.repeat(3)), 0.05) > 0.9
    assert rate(model.fit(images, labels.repeat(3), groups=np.arange(216) // 3), 0.05) < 0.11


def test_a_group_keeps_its_name_across_partial_fit_and_files(descriptor, tmp_path):
    images, labels = textures(5, 66)
    first, second, parts = images[:, 2:, 2:], images[:, 1:-1, 1:-1], [f"part{n}" for n in range(len(labels))]
    fl.TextureClassifier(descriptor).fit(first, labels, groups=parts).save(tmp_path / "model.npz")
    model = fl.TextureClassifier.load(tmp_path / "model.npz").partial_fit(second, labels, groups=parts)
    assert rate(model, 0.05) < 0.15


def test_one_group_a_class_sets_no_limit(descriptor):
    images, labels = textures(2, 64)
    with pytest.raises(ValueError, match="different groups"):
        rate(fl.TextureClassifier(descriptor).fit(images, labels, groups=labels), 0.05)


def test_windows_of_one_group_set_no_limit_for_each_other(descriptor):
    images, labels = textures(3, 66)
    shots, parts = [*images[:, 2:, 2:], *images[:, 1:-1, 1:-1]], [*range(len(labels))] * 2
    model = fl.TextureClassifier(descriptor).fit_windows(shots, [*labels, *labels], 48, step=16, groups=parts)
    assert np.mean([model.segment(image, reject=0.05, per_window=True) < 0 for image in NEW[::9]]) < 0.3
