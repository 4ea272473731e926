"""The page of routes and answers, from the API's OpenAPI schema."""

from collections.abc import Iterator
from typing import Any
from unittest.mock import MagicMock

from d3cas_services.api.app import create_app
from d3cas_services.common.access import Access
from d3cas_services.common.settings import UpSettings

from .markdown import page, prose, table

Schema = dict[str, Any]

_INTRODUCTION = """\
[The HTTP API](../using/http.md) explains how to use these routes, and which bodies they take. Times in
answers are epoch seconds, and lengths are in the data's own units."""
_BOUNDS = {"minimum": "at least", "maximum": "at most", "maxLength": "length at most", "default": "default"}


def http_page() -> str:
    schema = _openapi()
    routes = {
        f"{method.upper()} {path}": route
        for path, methods in schema["paths"].items()
        for method, route in methods.items()
    }
    first, *others = (route["responses"] for route in routes.values())
    common = {
        code: one for code, one in first.items() if code >= "400" and all(code in own for own in others)
    }
    errors = table(["status", "cause"], [[code, prose(one["description"])] for code, one in common.items()])
    blocks = [_INTRODUCTION, "## Errors", "Any route may answer with one of these.", errors, "## Routes"]
    group = next(one for one in routes["GET /v1/clusters"]["parameters"] if one["name"] == "group")
    blocks += ["Every route under `/v1` takes this, besides its own parameters:", _parameters([group])]
    for name, route in routes.items():
        blocks += _route(name, route, common)
    blocks.append("## Answers")
    for name, answer in schema["components"]["schemas"].items():
        blocks += _answer(name, answer)
    return page("HTTP routes and answers", blocks)


def _openapi() -> Schema:
    """No request is served, so nothing needs to stand behind the routes."""
    settings = UpSettings.model_construct(fields=("x", "y"))
    app = create_app(MagicMock(), MagicMock(), MagicMock(), settings.layout(), Access(settings))
    return dict(app.openapi())


def _route(name: str, route: Schema, common: Schema) -> Iterator[str]:
    yield f"### `{name}`"
    yield from map(prose, route["description"].split("\n\n"))
    yield _parameters([one for one in route.get("parameters", ()) if one["name"] != "group"])
    own = {code: one for code, one in sorted(route["responses"].items()) if code not in common}
    yield "Answers: " + "; ".join(_response(code, one) for code, one in own.items()) + "."


def _parameters(parameters: list[Schema]) -> str:
    rows = [
        [f"`{one['name']}`", _parameter_type(one), prose(one.get("description", ""))] for one in parameters
    ]
    return table(["parameter", "type", "meaning"], rows)


def _parameter_type(parameter: Schema) -> str:
    schema = parameter["schema"]
    schema = schema | schema.get("anyOf", [{}])[0]  # the other choice is null, which means not given
    schema.pop("anyOf", None)
    words = [_type(schema)]
    words += [f"{word} {_value(schema[key])}" for key, word in _BOUNDS.items() if schema.get(key, "") != ""]
    if parameter["in"] != "query":
        words.append(f"in the {parameter['in']}")
    elif parameter["required"]:
        words.append("required")
    return ", ".join(words)


def _response(code: str, response: Schema) -> str:
    if code >= "300":
        return code
    bodies = response.get("content", {}).items()
    kinds = [_type(body["schema"]) if kind == "application/json" else f"`{kind}`" for kind, body in bodies]
    return " with ".join(filter(None, [code, " or ".join(kinds)]))


def _answer(name: str, schema: Schema) -> Iterator[str]:
    yield f"### {name}"
    yield from map(prose, schema.get("description", "").split("\n\n"))
    fields = schema["properties"].items()
    rows = [[f"`{key}`", _type(field), prose(field.get("description", ""))] for key, field in fields]
    if any(meaning for *_, meaning in rows):
        yield table(["field", "type", "meaning"], rows)
    else:
        yield table(["field", "type"], [row[:2] for row in rows])


def _type(schema: Schema) -> str:
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        return f"[{name}](#{name.lower()})"
    if "anyOf" in schema:
        return ", or ".join(map(_type, schema["anyOf"]))
    if "enum" in schema:
        return " or ".join(map(_value, schema["enum"]))
    if "items" in schema:
        inner = _type(schema["items"])
        return f"list of ({inner})" if " or " in inner else f"list of {inner}"
    return str(schema.get("type", "any"))


def _value(value: object) -> str:
    return f"{value:g}" if isinstance(value, int | float) else f"`{value}`"
