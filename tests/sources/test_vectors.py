"""Vectors as files, frames and databases hold them."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from dendroflow.sources.tables import read_table
from dendroflow.sources.vectors import read_vectors


@pytest.mark.parametrize(
    ("cell", "kind"),
    [
        ([3, -4], pa.list_(pa.int8())),
        ([3e200, -4e200], pa.large_list(pa.float64())),
        (np.array([3, -4], np.float16), pa.list_(pa.float16(), 2)),
        (["0.3", "-0.4"], pa.list_(pa.string())),
        *(
            (text, pa.string())
            for text in ["[3,-4]", " [ 3e-9\n -4.e-9 ] ", "{3, -4}", "(+3, -4,)"]
        ),
        ("[0,3; -0,4]", pa.string()),
        ('["3", "-4"]', pa.string()),
    ],
)
def test_each_spelling_gives_the_unit_vector(cell, kind):
    values, faults = read_vectors(pa.chunked_array([[cell, None, cell]], kind)[1:], 2)
    assert values == pytest.approx(np.array([[0, 0], [0.6, -0.8]]))
    assert faults == {0: "no vector"}


def test_a_column_of_texts_is_not_cut_at_their_punctuation(tmp_path):
    texts = ["my card, please", "where is it"] * 15 + ["one thing; and another", "this | that"]
    pd.DataFrame({"text": texts}).to_csv(tmp_path / "texts.csv", index=False)
    assert read_table(str(tmp_path / "texts.csv")).to_pydict() == {"text": texts}


def test_each_fault_is_named_in_its_own_row():
    unsound = "a vector with a value that is no finite number"
    expected = {
        "[1, 2, 3]": "a vector of length 3, not 2",
        "[]": "an empty vector",
        "n/a": "no vector",
        "[0, 0.0]": "a vector of zeros",
        "timeout": "'timeout', which is no vector",
        **dict.fromkeys(["[1, NaN]", "[null, 1]", "[1, -inf]", "[1, x]"], unsound),
    }
    values, faults = read_vectors(pa.chunked_array([["[1, 0]"] * 3000, list(expected)]), 2)
    assert faults == dict(enumerate(expected.values(), 3000))
    assert values.sum() == 3000
