"""Turns validated settings into a DAG's Params, and so into its trigger form."""

from airflow.sdk import Param

from dendroflow.config.base import Settings


def params_for(defaults: Settings) -> dict[str, Param]:
    values = defaults.model_dump(mode="json")
    params = {}
    for name, schema in defaults.model_json_schema()["properties"].items():
        schema.pop("default", None)
        if choices := schema.pop("anyOf", None):
            # Airflow's form knows an optional field by a list of types.
            schema |= choices[0] | {"type": [choice["type"] for choice in choices]}
        params[name] = Param(values[name], **schema | {"title": name})
    return params
