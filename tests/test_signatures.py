"""A stage that misuses its kernel is an error when the graph is built, never a wrong count."""

import dataclasses

import numpy as np
import pytest
from skimage import data

import fastlbp as fl
from fastlbp._core import stages
from fastlbp._core.kernels.definitions import PixelType
from fastlbp._core.plan.graph import Plane, Reduction
from fastlbp._core.plan.rings import Ring
from fastlbp.descriptors.local import Histogram, OnRing

IMAGE = stages.pixels(PixelType.UINT8, "valid")
WORDS, BYTES = stages.signs(IMAGE, Ring(8, 1, "bilinear")), stages.nearby_signs(IMAGE, Ring(8, 1, "bilinear"))


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: Plane.of("join_labels", BYTES, WORDS, second_bins=2), "first to be LABEL32, got LABEL8"),
        (lambda: Plane.of("join_labels", WORDS, second_bins=2), "reads the planes"),
        (lambda: Plane.of("join_labels", WORDS, WORDS), "takes the parameters"),
        (lambda: Plane.of("join_labels", WORDS, WORDS, second_bins=2, more=1), "takes the parameters"),
        (lambda: Plane.of("join_lables", WORDS), "no kernel"),
        (lambda: Plane.of("count_labels", WORDS, bins=2), "is a sink"),
        (lambda: Reduction.of("widen_labels", BYTES, width=1, margin=0), "not a sink"),
        (lambda: Plane.of("read_magnitude", stages.labels(WORDS, 8, "riu2")), "must be sample_ring"),
        (lambda: stages.count(stages.signs(IMAGE, Ring(40, 5, "bilinear")), 2, 0), "got CODE_WORDS"),
        (lambda: stages.joint(WORDS, stages.pixels(PixelType.INT16, "valid"), 2), "UINT8 pixels"),
    ],
)
def test_misuse_is_refused(build, cause):
    with pytest.raises(TypeError, match=cause):
        build()


@dataclasses.dataclass(frozen=True)
class Joined(OnRing):
    size = 20

    def bin_names(self):
        return list(map(str, range(20)))

    def histograms(self, pixel_type):
        bright = stages.at_least_mean(self.pixels(pixel_type), margin=0)
        both = stages.joint(self.labels(pixel_type, "riu2", alone=True), bright, 2)
        return [Histogram(stages.count(both, 20, 1))]


def test_labels_in_bytes_can_be_joined():
    image = data.camera()
    expected = 2 * fl.lbp(image, mapping="riu2") + (image >= image.mean())[1:-1, 1:-1]
    assert np.array_equal(fl.histogram(image, Joined(), normalize=False), np.bincount(expected.ravel()))


def test_a_descriptor_must_say_how_far_it_reads():
    @dataclasses.dataclass(frozen=True)
    class OnMedians(OnRing):
        kind, size = "onmedians", 256

        def bin_names(self):
            return list(map(str, range(256)))

        def histograms(self, pixel_type):
            codes = stages.signs(stages.median(self.pixels(pixel_type), 5), self.ring)
            return [Histogram(stages.count(codes, 256, self.needs.margins))]

    with pytest.raises(TypeError, match="reads 3 pixels away"):
        fl.histogram(data.camera(), OnMedians())
