"""Settings as the Params of Airflow's trigger form, in fields that can be typed in."""

from collections.abc import Mapping, Sequence
from typing import Any

from airflow.sdk import Param

from dendroflow.pipelines.form_text import NUMBERS, as_text, field_schemas
from dendroflow.settings import Settings


def params_of(
    defaults: Settings, basic: Sequence[str], changes: Mapping[str, dict[str, Any]]
) -> dict[str, Param]:
    """The form opens with the `basic` settings, if any are named, with the rest under Advanced.

    `changes` go into the fields' schemas.
    """
    values, schemas = defaults.model_dump(mode="json"), field_schemas(type(defaults))
    params = {}
    for name in dict.fromkeys([*basic, *schemas]):
        # A dump leaves out some settings that are empty.
        value = values.get(name, schemas[name].get("default"))
        schema = _typed_as_text(schemas[name] | {"default": value, "title": name})
        if basic and name not in basic:
            schema["section"] = "Advanced"
        if len(schema["type"]) == 1:
            (schema["type"],) = schema["type"]
        params[name] = Param(**schema | changes.get(name, {}))
    return params


def _typed_as_text(schema: dict[str, Any]) -> dict[str, Any]:
    """Airflow gives a mapping or a list of numbers a JSON editor, which garbles what is typed.

    A field of several types gets a text box instead, of one line if it has examples. The API still
    takes the JSON types.
    """
    types, value = schema["type"], schema["default"]
    if "object" in types:
        return schema | {"type": ["string", "object", "null"], "default": value or None}
    if "array" in types and schema.get("items", {}).get("type") == "integer":
        text = {"type": ["string", *types], "default": as_text(value) or None, "pattern": NUMBERS}
        return schema | text | {"examples": [], "minLength": schema.get("minItems", 0)}
    if len(set(types) - {"null"}) > 1:
        return {"examples": []} | schema
    return schema
