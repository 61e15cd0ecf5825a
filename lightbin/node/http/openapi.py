"""The table of endpoints, and the OpenAPI document that is made from it."""

from importlib.metadata import version
from typing import Any

from msgspec.json import schema_components

from lightbin.node.http import group, scoring
from lightbin.node.http.endpoints import Endpoint
from lightbin.node.http.event_types import EVENTS_PATH, NAMES
from lightbin.node.http.messages import Failure

Json = dict[str, Any]

ENDPOINTS: list[Endpoint[Any, Any]] = [
    each for part in (scoring, group) for each in vars(part).values() if isinstance(each, Endpoint)
]


def document() -> Json:
    types = [Failure, *NAMES, *(kind for each in ENDPOINTS for kind in (each.request, each.reply))]
    references, schemas = schema_components(types, ref_template="#/components/schemas/{name}")
    reference_to = dict(zip(types, references, strict=True))

    def content(kind: type) -> Json:
        return {"content": {"application/json": {"schema": reference_to[kind]}}}

    refusal = {"description": "Refused", **content(Failure)}
    events = [{"title": name, "allOf": [reference_to[kind]]} for kind, name in NAMES.items()]
    paths: dict[str, Json] = {EVENTS_PATH: {"get": _event_stream(events, refusal)}}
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
                "default": refusal,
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


def _event_stream(events: list[Json], refusal: Json) -> Json:
    stream = {
        "description": "Each event's name is one of the titles, and its data is JSON of that type",
        "content": {"text/event-stream": {"schema": {"anyOf": events}}},
    }
    return {
        "operationId": "events",
        "summary": "Server-sent events: what is sealed, and what is to be read again.",
        "parameters": [{"name": "Last-Event-ID", "in": "header", "schema": {"type": "string"}}],
        "responses": {"200": stream, "default": refusal},
    }


def _parameters(query: Json) -> list[Json]:
    return [
        {"name": name, "in": "query", "required": name in query["required"], "schema": schema}
        for name, schema in query["properties"].items()
    ]
