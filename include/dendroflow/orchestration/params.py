"""Turns validated settings into a DAG's Params, and so into its trigger form."""

from collections.abc import Sequence

from airflow.sdk import Param

from dendroflow.settings import Settings


def params_for(defaults: Settings, basic: Sequence[str] = ()) -> dict[str, Param]:
    """The form opens with the `basic` settings, if any are named, and folds the rest away."""
    values, schemas = defaults.model_dump(mode="json"), defaults.model_json_schema()["properties"]
    params = {}
    for name in dict.fromkeys([*basic, *schemas]):
        schema = schemas[name] | ({"section": "Advanced"} if basic and name not in basic else {})
        schema.pop("default", None)
        if choices := schema.pop("anyOf", None):
            # Airflow's form knows an optional field by a list of types.
            schema |= choices[0] | {"type": [choice["type"] for choice in choices]}
        params[name] = Param(values[name], **schema | {"title": name})
    return params
