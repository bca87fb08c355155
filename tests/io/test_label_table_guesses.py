"""A table's rows, labels and split are never dropped or made up without a word."""

from pathlib import Path

import pytest

from fastlbp import load_dataset


@pytest.fixture
def load(tmp_path):
    def load(text):
        for name in "abc":
            Path(tmp_path, f"{name}.png").touch()
        Path(tmp_path, "t.csv").write_text(text)
        return load_dataset(tmp_path / "t.csv")

    return load


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("first,wool\nb.png,bark\nc.png,wool", "line 1: first is not an image file"),
        ("path,seg\na.png,c.png\nb.png,c.png", "no columns could hold the label"),
        ("path,score\na.png,0.31\nb.png,0.77", "no columns could hold the label"),
        ("image_id,img\n1,a.png\n1,b.png", "no columns could hold the label"),
        ("path,is_train\na.png,1\nb.png,1\nc.png,0", "no columns could hold the label"),
        ("path,label,set\na.png,bark,val\nb.png,wool,val", "split must be train or test"),
    ],
)
def test_errors(load, text, cause):
    with pytest.raises(ValueError, match=cause):
        load(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path,label,is_train\na.png,bark,1\nb.png,wool,0", "'is_train' is not used"),
        ("path,label,Test\na.png,bark,no\nb.png,wool,yes", "'Test' is not used"),
        ("path,label\na.png,bark\na.png,wool", "1 images are listed again"),
        ("path,label,split\na.png,bark,train\n./a.png,bark,test", "1 images are listed again"),
    ],
)
def test_warnings(load, text, message):
    with pytest.warns(UserWarning, match=message):
        assert len(load(text)) == 2


@pytest.mark.filterwarnings("error")
def test_one_image_may_have_a_label_under_each_mask(load):
    assert load("path,label,mask\na.png,bark,b.png\na.png,wool,c.png").classes == ["bark", "wool"]


def test_longer_headings_for_groups_and_masks(load):
    data = load("path,label,Group_ID,mask_filename\na.png,x,1,c.png\nb.png,y,1,c.png")
    assert data.groups.tolist() == ["1", "1"] and Path(data.masks[0]).name == "c.png"


@pytest.mark.parametrize(
    ("heading", "cells", "warning"),
    [
        ("patient_id", "7,7", "head it group"),
        ("roi", "c.png,c.png", "head it mask"),
        ("set", "trainval,holdout", "headed split"),
        ("train_test", "0,1", "headed split"),
        ("group", "P0,p0", "look alike"),
    ],
)
def test_a_column_that_may_be_misunderstood_is_named(load, heading, cells, warning):
    with pytest.warns(UserWarning, match=warning):
        load("path,label,{}\na.png,x,{}\nb.png,y,{}".format(heading, *cells.split(",")))


def test_patients_and_missing_values_are_not_quietly_classes(load):
    with pytest.raises(ValueError, match="no columns could hold the label"):
        load("path,group,patient\na.png,benign,p1\nb.png,benign,p2")
    with pytest.warns(UserWarning, match="'NA'"):
        load("path,label\na.png,x\nb.png,NA")
