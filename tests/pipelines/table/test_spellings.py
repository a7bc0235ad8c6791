import numpy as np
import pytest

from tests.pipelines.table.support import groups, labels, run


@pytest.mark.parametrize(("first", "later"), [((True, False), (1, 0)), ((1, 0), ("yes", "no"))])
def test_another_spelling_of_truth_fails_no_gate_and_moves_no_row(tmp_path, first, later):
    table = groups()

    def spelled(pair):
        return table.assign(paid=np.where(table["id"].str[0] == "a", *pair))

    before = run(tmp_path, spelled(first), 0)
    assert before.model.assign(spelled(later)) == before.model.assign(spelled(first))
    assert labels(run(tmp_path, spelled(later), 1)).equals(labels(before))


def test_a_model_reads_text_with_its_own_decimal_mark(night):
    table = groups()
    commas = table.astype(str).replace(r"\.", ",", regex=True)
    result = night(commas, 0)
    for spelled in table.astype(str), commas, commas[:1]:
        found = result.model.assign(spelled)["cluster"].to_pylist()
        assert found == labels(result).tolist()[: len(spelled)]
