import pytest

from dendroflow.errors import InputError
from dendroflow.pipelines.experiment.study_settings import StudyConfig
from dendroflow.pipelines.form_text import as_text, from_text
from dendroflow.pipelines.table.form import TableForm


@pytest.mark.parametrize("text", ["[3, 4]", "3,4", "3 4", " 3..4 ", "[3..4]", "3\n4", [3, 4]])
def test_a_list_may_be_typed_in_any_usual_way(text):
    assert from_text(StudyConfig, {"true_ks": text}) == {"true_ks": [3, 4]}


@pytest.mark.parametrize("text", ["ignore: [a b, No]", '{"ignore": ["a b", "No"]}'])
def test_a_mapping_may_be_lines_or_json(text):
    assert from_text(TableForm, {"preparation": text})["preparation"] == {"ignore": ["a b", "No"]}


def test_what_a_field_shows_is_read_back():
    values = {"split": [1, 2, 3, 4], "gates": {"spike": None, "flipped": False}, "tree": {}}
    assert from_text(TableForm, {key: as_text(each) for key, each in values.items()}) == values


@pytest.mark.parametrize(
    "values",
    [{"split": "two"}, {"split": "5..1"}, {"gates": "a: [1"}, {"gates": "a: &a [1]\nb: *a"}],
)
def test_other_text_is_refused_by_its_fields_name(values):
    with pytest.raises(InputError, match=f"^{next(iter(values))}: "):
        from_text(TableForm, values)
