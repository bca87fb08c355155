import numpy as np
import pytest
from matplotlib.figure import Figure

import fastlbp as fl
from fastlbp import plot
from fastlbp.samples import texture


def axes(**options):
    return Figure().add_subplot(**options)


def test_code_map_shows_the_labels():
    image = texture("bark", 40)
    shown = plot.code_map(image, "lbpv:16,2,u2", ax=axes()).images[0].get_array()
    np.testing.assert_array_equal(shown, fl.lbp(image, 16, 2, "u2"))


def test_histogram_draws_each_bin_and_its_pattern():
    values = np.arange(10, 0, -1)
    ax = plot.histogram(values, "lbp:8,1", ax=axes())
    assert [bar.get_height() for bar in ax.patches] == values.tolist()
    whites = [(icon.collections[0].get_facecolors()[:, 0] == 1).sum() for icon in ax.child_axes[:9]]
    assert whites == list(range(9))


@pytest.mark.parametrize(("turns", "degrees"), [(0, 0), (1, 90), (2, 180), (3, 270)])
def test_the_rose_points_to_the_light(turns, degrees):
    ramp = np.rot90(np.tile(np.arange(30), (30, 1)), turns)
    ax = plot.orientation_rose(fl.histogram(ramp, "lbp:8,1,u2"), "lbp:8,1,u2", ax=axes(projection="polar"))
    assert [bar.get_height() for bar in ax.patches] == [45 * p == degrees for p in range(8)]


def test_confusion_matrix_writes_the_counts_and_treats_labels_as_text(tmp_path):
    ax = plot.confusion_matrix(["$a^$", "b", "b", "b"], ["$a^$", "$a^$", "b", "b"], ax=axes())
    plot.save(ax.figure, tmp_path / "matrix.png")
    assert [text.get_text() for text in ax.texts] == ["1", "1", "2"]


def test_segmentation_leaves_unlabelled_pixels_clear():
    indices = np.tile([-1, 0, 2], (3, 1))
    ax = plot.segmentation(np.zeros((3, 3)), indices, ["a", "b", "c"], ax=axes())
    np.testing.assert_array_equal(ax.images[1].get_array()[..., 3] > 0, indices >= 0)
    assert [text.get_text() for text in ax.get_legend().texts] == ["a", "c"]


@pytest.mark.parametrize("draw", [plot.histogram, plot.orientation_rose])
def test_a_vector_of_another_descriptor_is_refused(draw):
    with pytest.raises(ValueError, match="shape"):
        draw(np.ones(10), "lbp:8,1,u2", ax=axes())
