from pathlib import Path

import numpy as np
import pytest

from fastlbp._io.datasets.label_table import read_path_table
from fastlbp._io.datasets.loading import load_dataset


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(files, text=""):
    for name in files.split():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(text.encode())


def rows(data):
    return [(Path(path).as_posix(), label) for path, label in zip(data.paths, data.labels, strict=True)]


def test_folder_per_class():
    write("d/wool/1.png d/bark/x/2.PNG d/bark/Thumbs.db d/.cache/3.png d/docs/a.md d/README")
    data = load_dataset("d")
    assert rows(data) == [("d/bark/x/2.PNG", "bark"), ("d/wool/1.png", "wool")]
    assert (len(data), data.classes, data.is_train) == (2, ["bark", "wool"], None)
    with pytest.raises(ValueError, match="no train/test split"):
        _ = data.train


def test_train_and_test_folders():
    write("d/Train/a/1.png d/Train/b/2.png d/test/a/3.png")
    data = load_dataset("d")
    assert rows(data.train) == [("d/Train/a/1.png", "a"), ("d/Train/b/2.png", "b")]
    assert rows(data.test) == [("d/test/a/3.png", "a")]
    assert data.test.is_train is None


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ("d/1.png", "no class folders"),
        ("d/train/a/1.png d/val/a/2.png", "both train and test"),
        ("d/images/1.png d/labels.csv", r"load d.labels\.csv"),
    ],
)
def test_misleading_folders(files, message):
    write(files)
    with pytest.raises(ValueError, match=message):
        load_dataset("d")


@pytest.mark.parametrize(
    "text",
    [
        "path,label,split\ni/1.png,é,train\ni/2.png,007,test\n",
        "i/1.png,e\u0301,train\ni/2.png,007\xa0,test",
        "\ufeffFile Name;CLASS;Split\r\ni\\1.png;é;TRAIN\r\n;;\r\ni\\2.png;007;Test\r\n\r\n",
        "sep=;\nTextures, 2024;;\n\nBild;Klasse;Teil\ni/1.png;é;train\ni/2.png;007;test\n",
        "id\tset\tlabel\tnote\tpath\n1\ttrain\té\ta, b\ti/1.png\n2\ttest\t007\t\ti/2.png\n",
        ',"path", "label", "split",\r,"i/1.png", "é" , train,\r,"i/2.png", "007", test,\r',
        'path,label,split,note\ni/1.png,é,train,"two\nlines"\ni/2.png,007,test\n',
    ],
)
def test_csv_however_it_is_saved(text):
    write("d/i/1.png d/i/2.png")
    write("d/set.csv", text)
    data = load_dataset("d/set.csv")
    assert rows(data) == [("d/i/1.png", "é"), ("d/i/2.png", "007")]
    assert data.is_train.tolist() == [True, False]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path,label\n", "names no image files"),
        ("1.png\n2.png\n", "no columns could hold the label"),
        ("id,path\n1,1.png\n", "no columns could hold the label"),
        ("id,img\n1,1.png\n2,2.png\n", "no columns could hold the label"),
        ("1.pgn,a\n2.png,b\n", r"line 1: 1\.pgn is not an image"),
        ("1.png,a,x\n2.png,b,y\n", "2 columns could hold the label"),
        ("path,label\n1.png,a\n2.png,\n", "line 3: the label is empty"),
        ("path,label\n1.png,wool, grey\n", "line 2: too many cells"),
        ('path,label\n1.png,"a\n2.png,b\n', "line 2: a quote is not closed"),
        ("path,label,split\n1.png,a,val\n", "line 2: the split must be train or test, got 'val'"),
        ("path,label\n1.png,a\n3.png,b\n", r"line 3: 3\.png does not exist"),
        ("path,label\n1.pgn,a\n2.png,b\n", r"line 2: 1\.pgn does not exist"),
    ],
)
def test_csv_errors_name_the_cause(text, message):
    write("1.png 2.png")
    write("set.csv", text)
    with pytest.raises((ValueError, FileNotFoundError), match=message):
        load_dataset("set.csv")


def test_labels_that_differ_only_in_case():
    write("1.png 2.png")
    write("set.csv", "1.png,Bark\n2.png,bark\n")
    with pytest.warns(UserWarning, match="look alike"):
        data = load_dataset("set.csv")
    assert (data.classes, data.is_train) == (["Bark", "bark"], None)


def write_outex(suffix="ras"):
    write(" ".join(f"s/images/{n}.{suffix}" for n in range(3)))
    write("s/problems.txt", "3\n000\n001\n002\n")
    write("s/001/classes.txt s/002/classes.txt", "2\r\ntile005 0 1\r\ncanvas001\t1\t1\r\n\r\n")
    write("s/001/train.txt s/002/test.txt", "2\n0.ras 1\n1.ras 0\n")
    write("s/001/test.txt s/002/train.txt", "1\n2.ras 1\n")


@pytest.mark.parametrize("suffix", ["ras", "bmp"])
def test_outex(suffix):
    write_outex(suffix)
    data = load_dataset("s")
    assert data.classes == data.train.classes == ["tile005", "canvas001"]
    assert rows(data.test) == [(f"s/images/2.{suffix}", "canvas001")]
    assert rows(load_dataset("s", problem=2).train) == rows(data.test)
    assert rows(load_dataset("s", problem="001")) == rows(data)


def test_outex_errors():
    write_outex()
    with pytest.raises(ValueError, match="one of 001, 002 for s, got 0"):
        load_dataset("s", problem=0)
    with pytest.raises(ValueError, match="for Outex suites"):
        load_dataset("s/images", problem=0)
    for text, message in [("2\n2.ras 1", "announces 2"), ("1\n2.ras 7", "class 7"), ("1\n2.ras", "line 2")]:
        write("s/001/test.txt", text)
        with pytest.raises(ValueError, match=message):
            load_dataset("s")


@pytest.mark.parametrize("heading", ["split", "set", "fold"])
def test_validation_rows_groups_and_masks(heading):
    write("1.png 2.png 3.png m.png")
    write(
        "t.csv", f"path,label,{heading},group,mask\n1.png,a,train,p,m.png\n2.png,a,val,q,\n3.png,a,test,r,\n"
    )
    with pytest.warns(UserWarning, match="left out 1 validation"):
        data = load_dataset("t.csv")
    assert (data.train.masks, data.test.masks, data.test.groups.tolist()) == (["m.png"], [None], ["r"])
    assert read_path_table("t.csv") == (["1.png", "2.png", "3.png"], ["m.png", None, None])


def test_a_table_of_paths_alone():
    write("t.csv", "path\n1.png\n2.png\n")
    assert read_path_table("t.csv") == (["1.png", "2.png"], None)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ("d/a/1.png d/b/2.png d/3.png", "left out 1 images"),
        ("d/train/a/1.png d/test/a/2.png d/val/a/3.png d/val/a/4.png", "left out 2 images"),
        ("d/train/Bark/1.png d/test/bark/2.png", "two classes, of 1 and 1"),
    ],
)
def test_doubtful_folders_are_told_with_counts(files, message):
    write(files)
    with pytest.warns(UserWarning, match=message):
        assert len(load_dataset("d")) == 2


def test_a_feature_matrix_is_not_an_image():
    write("d/a/1.png d/b/2.png")
    values = np.random.default_rng(0).random((9, 10), np.float32)
    np.save("d/a/image.npy", values)
    np.save("d/a/features.npy", values / values.sum(axis=1, keepdims=True))
    with pytest.warns(UserWarning, match="look like features"):
        assert [Path(path).name for path in load_dataset("d").paths] == ["1.png", "image.npy", "2.png"]
