"""The table of endpoints, and the OpenAPI document that is made from it."""

from importlib.metadata import version
from typing import Any

from msgspec.json import schema_components

from lightbin.node.http import group, scoring
from lightbin.node.http.endpoints import Endpoint
from lightbin.node.http.messages import Failure

Json = dict[str, Any]

ENDPOINTS: list[Endpoint[Any, Any]] = [
    each for part in (scoring, group) for each in vars(part).values() if isinstance(each, Endpoint)
]


def document() -> Json:
    types = [Failure, *(kind for each in ENDPOINTS for kind in (each.request, each.reply))]
    references, schemas = schema_components(types, ref_template="#/components/schemas/{name}")
    reference_to = dict(zip(types, references, strict=True))

    def content(kind: type) -> Json:
        return {"content": {"application/json": {"schema": reference_to[kind]}}}

    paths: dict[str, Json] = {}
    for each in ENDPOINTS:
        takes: Json = (
            {"parameters": _parameters(schemas[each.request.__name__])}
            if each.method == "GET"
            else {"requestBody": {"required": True, **content(each.request)}}
        )
        paths.setdefault(each.path, {})[each.method.lower()] = {
            "operationId": each.operation.__name__,
            "summary": each.summary,
            **takes,
            "responses": {
                "200": {"description": "Done", **content(each.reply)},
                "default": {"description": "Refused", **content(Failure)},
            },
        }
    return {
        "openapi": "3.1.0",
        "info": {"title": "lightbin", "version": version("lightbin")},
        "paths": paths,
        "security": [{"token": []}],
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _parameters(query: Json) -> list[Json]:
    return [
        {"name": name, "in": "query", "required": name in query["required"], "schema": schema}
        for name, schema in query["properties"].items()
    ]
