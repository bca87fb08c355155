import numpy as np
import pytest
from PIL import Image


def test_a_shuffled_frame_keeps_each_image_in_its_row(tmp_path):
    pandas, compose = pytest.importorskip("pandas"), pytest.importorskip("sklearn.compose")
    from fastlbp.sklearn import LBPTransformer

    paths = [str(tmp_path / f"{i}.png") for i in range(5)]
    for i, path in enumerate(paths):
        Image.fromarray(np.random.default_rng(i).integers(0, 256, (32, 32), np.uint8)).save(path)
    frame = pandas.DataFrame({"path": paths, "number": range(5)}).iloc[[3, 1, 4, 0, 2]]
    columns = compose.ColumnTransformer([("lbp", LBPTransformer("lbp:8,1"), "path")], remainder="passthrough")
    table = columns.set_output(transform="pandas").fit_transform(frame)
    assert table.iloc[:, -1].tolist() == [3, 1, 4, 0, 2]
    np.testing.assert_array_equal(
        table.iloc[:, :-1], LBPTransformer("lbp:8,1").fit_transform(list(frame.path))
    )
