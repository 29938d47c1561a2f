"""The OpenAPI description of the service, with one model's columns. It holds no training value."""

from typing import Any

from clickwise import __version__
from clickwise.data.encoder import Encoder
from clickwise.serving.limits import Limits

Schema = dict[str, Any]

_CELL = ["string", "number", "boolean", "null"]
_LIST = {"type": ["array", "string", "null"], "items": {"type": _CELL}}
_KINDS: dict[str, Schema] = {
    "categorical": {
        "type": _CELL,
        "description": "An id. Send one of over 15 digits as text.",
        "examples": ["id"],
    },
    "numeric": {"type": ["number", "string", "null"], "description": "A quantity.", "examples": [1.0]},
    "time": {
        "type": ["string", "number", "null"],
        "description": "A time, as in the training log or in ISO 8601.",
        "examples": ["2025-01-31T12:00:00Z"],
    },
    "list": {**_LIST, "description": "Items, oldest first.", "examples": [[]]},
    "vector": {**_LIST, "description": "The numbers of a vector.", "examples": [[]]},
}
_REFUSALS = {
    "401": "The server has a token, and the request does not carry it.",
    "403": "The server has no token, and the Host header is not a loopback name.",
    "413": "The body or the number of rows is over the limit.",
    "415": "The content type is not application/json.",
    "422": "The body cannot be scored.",
}


def describe(encoder: Encoder, limits: Limits, *, token: bool) -> Schema:
    columns = {column.name: _KINDS[column.kind] for column in encoder.columns}
    probability = {"type": "number", "minimum": 0, "maximum": 1}
    notices = {
        "type": "array",
        "items": {"type": "string"},
        "description": "Cells that were read as missing.",
    }

    def rows(schema: str) -> Schema:
        return {"type": "array", "items": _named(schema), "maxItems": limits.rows}

    predict = _post(
        "The click probability of each row, in order",
        _object(["rows"], rows=rows("Row")),
        _object(["ctr"], ctr={"type": "array", "items": probability}, notices=notices),
    )
    ranked = _object(["index", "ctr"], index={"type": "integer", "minimum": 0}, ctr=probability)
    top = {"type": ["integer", "null"], "minimum": 1, "description": "Return only this many."}
    rank = _post(
        "Candidates, best first. Each one and the context must have every column between them",
        _object(["candidates"], context=_named("SomeColumns"), candidates=rows("SomeColumns"), top=top),
        _object(["ranking"], ranking={"type": "array", "items": ranked}, notices=notices),
    )
    text, stale = (
        {"type": "string"},
        {"type": "boolean", "description": "The saved model could not be loaded."},
    )
    health = _json("The service is up.", _object(["status", "model"], status=text, model=text, stale=stale))
    metrics = {"description": "Prometheus text.", "content": {"text/plain": {"schema": text}}}
    row = {"type": ["integer", "null"], "description": "Its place in the request's list, from 0."}
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "clickwise",
            "version": __version__,
            "description": f"A body may have {limits.body_bytes:,} bytes. null is a missing value.",
        },
        "security": [{"bearer": []}] if token else [],
        "paths": {
            "/predict": predict,
            "/rank": rank,
            "/health": {"get": {"summary": "Health", "security": [], "responses": _responses(health, "403")}},
            "/metrics": {"get": {"summary": "Metrics", "responses": _responses(metrics, "401", "403")}},
        },
        "components": {
            "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}},
            "schemas": {
                "Row": {"type": "object", "properties": columns, "required": list(columns)},
                "SomeColumns": {"type": "object", "properties": columns},
                "Refusal": _object(["detail"], detail=text, row=row, column={"type": ["string", "null"]}),
            },
        },
    }


def _named(schema: str) -> Schema:
    return {"$ref": f"#/components/schemas/{schema}"}


def _object(required: list[str], **properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def _json(description: str, schema: Schema) -> Schema:
    return {"description": description, "content": {"application/json": {"schema": schema}}}


def _responses(success: Schema, *refusals: str) -> Schema:
    return {"200": success} | {status: _json(_REFUSALS[status], _named("Refusal")) for status in refusals}


def _post(summary: str, request: Schema, answer: Schema) -> Schema:
    body = _json("Raw values.", request) | {"required": True}
    responses = _responses(_json("The scores.", answer), *_REFUSALS)
    return {"post": {"summary": summary, "requestBody": body, "responses": responses}}
