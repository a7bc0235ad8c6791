import numpy as np
import pytest

from dendroflow.errors import InputError
from dendroflow.pipelines.experiment.labelled import (
    LabelledTable,
    count_distinct_centres,
    read_labelled,
)
from dendroflow.sources.files import find_tables
from dendroflow.sources.generator import Blobs


def read(tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    return read_labelled(tmp_path / "t.csv")


def test_labels_and_row_numbers_are_never_features(tmp_path):
    table = read(tmp_path, ",ID,x,Label,y,label_2\n0,7,1,Cat,2,1\n1,8,3,dog,4,1\n2,9,5,cat,6,2\n")
    assert table.points.tolist() == [[1, 2], [3, 4], [5, 6]]
    assert table.labels.tolist() == [0, 1, 0]


def test_numeric_labels_compare_as_numbers(tmp_path):
    assert read(tmp_path, "x,label\n1,1\n2,1.0\n3,2\n").labels.tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,class\n1,2\n", "t.csv: exactly one column must be named 'label'.*'class'"),
        ("x,label\n", "no rows"),
        ("id,label\n1,2\n", "no column to cluster"),
        ("x,label\n1,a\n2,\n", "data row 2 has no label"),
        ("x,y,label\n1,2,a\n3,NA,b\n", "column 'y', data row 2: the value is missing"),
        ("x,label\n1,a\n1e999,b\n", "infinite"),
        ("x,label\n" + "".join(f"1,{n}\n" for n in range(1001)), "1,001 different labels"),
    ],
    ids=range(7),
)
def test_a_fault_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_finding_tables(tmp_path):
    with pytest.raises(InputError, match="is not a folder"):
        find_tables(tmp_path / "absent")
    for name in ("README.txt", "._a.csv", "notes.md"):
        (tmp_path / name).touch()
    with pytest.raises(InputError, match="holds no table"):
        find_tables(tmp_path)
    for name in ("a.CSV", "b.v2.tsv.gz"):
        (tmp_path / name).touch()
    assert list(find_tables(tmp_path)) == ["a", "b.v2"]
    (tmp_path / "a.parquet").touch()
    with pytest.raises(InputError, match="would both be named a"):
        find_tables(tmp_path)


@pytest.mark.parametrize("seed", range(5))
def test_the_rows_show_which_centres_coincide(seed):
    blobs = Blobs(7, 20, seed)
    points, labels = blobs.block(0)
    centres, errors = LabelledTable(points, labels[None]).centres()
    for d in range(1, 21):
        truth = len(np.unique(blobs.centres()[:, :d], axis=0))
        assert count_distinct_centres(centres[:, :d], errors[:, :d]) == truth
