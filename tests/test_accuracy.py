"""The default classifier on real textures. One recipe serves them all."""

import pytest

import fastlbp as fl
from bench import accuracy, datasets


@pytest.mark.parametrize(
    ("name", "least"), [("Outex tl84", 0.999), ("Outex TC10", 0.999), ("EuroSAT, grey", 0.86)]
)
def test_per_cent_correct(data, name, least):
    train, test = datasets.load(data, name)
    assert fl.TextureClassifier().fit(*train).score(*test) >= least


def test_kth_tips_clean_and_altered(data):
    train, test = datasets.load(data, "KTH-TIPS")
    model = fl.TextureClassifier().fit(*train)
    assert model.score(*test) >= 0.995
    for how, least in zip(datasets.ALTERATIONS, [0.973, 0.861, 0.97, 0.96], strict=True):
        assert model.score(datasets.altered(test.images, how), test.labels) >= least, how


def test_colour_and_confidence(data):
    confidence, right = accuracy.confidence(data)
    assert right >= 0.905
    assert confidence == pytest.approx(right, abs=0.03)


def test_focus_as_the_class(data):
    assert accuracy.focus(data) >= 0.98


def test_rejection(data):
    known, new = accuracy.rejection(data)
    assert 0.02 <= known <= 0.07
    assert new >= 0.75
    assert accuracy.rejection(data, per_class=5)[0] <= 0.11


def test_mosaics_from_strokes(data):
    assert accuracy.segmentation(data) >= 0.95
