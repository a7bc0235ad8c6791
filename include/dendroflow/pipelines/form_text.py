"""Lists and nested settings as text that a person can type into a form."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import yaml

from dendroflow.errors import InputError
from dendroflow.settings import Settings

NUMBERS = r"^[\s,\[]*(\d{1,5}(\.\.\d{1,5})?([\s,\]]+|$))*$"
"""Whole numbers and ranges, such as `3, 5` or `[1..20]`."""


def field_schemas(model: type[Settings]) -> dict[str, dict[str, Any]]:
    """Each field's JSON schema, in which `type` is always a list."""
    whole, fields = model.model_json_schema(), {}
    for name, schema in whole["properties"].items():
        choices = [
            whole["$defs"][each["$ref"].rpartition("/")[2]] if "$ref" in each else each
            for each in schema.pop("anyOf", [schema])
        ]
        types = schema.get("type") or [each["type"] for each in choices]
        fields[name] = choices[0] | schema | {"type": types if isinstance(types, list) else [types]}
    return fields


def from_text(model: type[Settings], values: Mapping[str, Any]) -> dict[str, Any]:
    """`values`, with each list or mapping that was typed as text read into one.

    Example:
        >>> from dendroflow.pipelines.table.form import TableForm
        >>> from_text(TableForm, {"split": "1, 4..6", "names": "0: Regulars"})
        {'split': [1, 4, 5, 6], 'names': {'0': 'Regulars'}}
    """
    read = dict(values)
    for name, schema in field_schemas(model).items():
        value = read.get(name, False)
        if "object" in schema["type"] and (value is None or isinstance(value, str)):
            read[name] = _mapping(name, value or "")
        elif "array" in schema["type"] and isinstance(value, str):
            is_blank = not value.strip() and "null" in schema["type"]
            read[name] = None if is_blank else _list(name, value, schema)
    return read


def as_text(value: Any) -> str:
    """What a field shows, and `from_text` reads back.

    Example:
        >>> as_text([2, 3, 4, 5]), as_text([3, 5]), as_text({"ignore": ["age"]})
        ('2..5', '3, 5', '{"ignore": ["age"]}')
    """
    if value is None or value == {}:
        return ""
    if isinstance(value, list) and all(isinstance(each, int) for each in value):
        is_range = len(value) > 3 and value == list(range(value[0], value[0] + len(value)))
        return f"{value[0]}..{value[-1]}" if is_range else ", ".join(map(str, value))
    if isinstance(value, list) and not any("," in str(each) for each in value):
        return ", ".join(map(str, value))
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _list(name: str, text: str, schema: dict[str, Any]) -> list[Any]:
    with suppress(ValueError):
        if isinstance(listed := json.loads(text), list):
            return listed
    if schema.get("items", {}).get("type") != "integer":
        return [each.strip() for each in re.split(r"[,\n]", text) if each.strip()]
    if not re.fullmatch(NUMBERS, text):
        raise InputError(f"{name}: {text!r} is not a list of whole numbers, such as 3, 5 or 1..20")
    spans = re.findall(r"(\d+)(?:\.\.(\d+))?", text)
    if any(high and int(high) < int(low) for low, high in spans):
        raise InputError(f"{name}: a range must rise, as 1..20 does")
    return [each for low, high in spans for each in range(int(low), int(high or low) + 1)]


def _mapping(name: str, text: str) -> Any:
    with suppress(ValueError):
        return json.loads(text)
    try:
        # An alias would let a few lines stand for gigabytes.
        if not any(isinstance(each, yaml.AliasEvent) for each in yaml.parse(text)):
            found = yaml.load(text, yaml.BaseLoader) or {}
            if isinstance(found, dict):
                return _with_json_scalars(found)
    except yaml.YAMLError:
        pass
    raise InputError(f"{name}: write a `key: value` on each line, or JSON")


def _with_json_scalars(value: Any) -> Any:
    """YAML's own rules would read the name No as false, and 007 as 7."""
    if isinstance(value, dict):
        return {key: _with_json_scalars(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_with_json_scalars, value))
    with suppress(ValueError):
        return json.loads(value)
    return value
