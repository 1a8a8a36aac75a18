"""The routes of the Open Inference Protocol, for clients of KServe, Triton and MLServer."""

import asyncio
import io
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from importlib.metadata import version as installed
from typing import Any

import msgspec
import orjson
from fastapi import Response

from espalier.api.bodies import receive_body, too_large
from espalier.api.call import Call, ThisCall
from espalier.api.parameters import NO_OTHER_OPTIONS, Name, Reference
from espalier.api.replies import Reply, heading_headers, json_reply
from espalier.api.router import Router
from espalier.api.routes import health
from espalier.api.scoring import SMALL_BODY, score
from espalier.contract.limits import limits
from espalier.contract.options import ScoreOptions
from espalier.contract.parsing import validate
from espalier.contract.problems import Problem
from espalier.operations.scoring import inference
from espalier.operations.scoring.score import Routed
from espalier.tables.submission import JSON

_SHAPE = {"type": "object", "properties": {"error": {"type": "string"}}, "required": ["error"]}
_ERROR = {
    "description": "The protocol's own shape of error.",
    "content": {JSON: {"schema": _SHAPE}},
}
_SPLIT, _BINARY = "Inference-Header-Content-Length", "application/octet-stream"
_OPTIONS = ("absent", "strict", "record", "subject", "id", "times")
_MODEL, _VERSION = "/models/{model}", "/models/{model}/versions/{version}"
_, SCHEMAS = msgspec.json.schema_components(
    [inference.Inference], ref_template="#/components/schemas/{name}"
)
_BODY = {"schema": {"$ref": "#/components/schemas/Inference"}, "example": inference.EXAMPLE}
_INFER: dict[str, Any] = {
    "response_model": dict[str, Any],
    "responses": {200: {"content": {_BINARY: {}}}},
    "openapi_extra": {"requestBody": {"required": True, "content": {JSON: _BODY}}},
}

router = Router(
    prefix="/v2",
    tags=["Open Inference Protocol"],
    dependencies=NO_OTHER_OPTIONS,
    responses={"4XX": _ERROR, "5XX": _ERROR},
)


@router.get("")
async def server_metadata() -> dict[str, Any]:
    """The server's name, version and extensions."""
    version = installed("espalier-server")
    return {"name": "espalier", "version": version, "extensions": ["binary_tensor_data"]}


@router.get("/health/live", openapi_extra=health.OPEN)
async def server_live() -> dict[str, bool]:
    """As /health/live."""
    return {"live": True}


@router.get("/health/ready", openapi_extra=health.OPEN)
async def server_ready(call: ThisCall) -> dict[str, bool]:
    """As /health/ready."""
    await health.ready(call)
    return {"ready": True}


@router.get(_MODEL)
async def model_metadata(call: ThisCall, model: Name) -> dict[str, Any]:
    """The inputs and outputs of the champion."""
    return await _metadata(call, model, None)


@router.get(_VERSION)
async def version_metadata(call: ThisCall, model: Name, version: Reference) -> dict[str, Any]:
    """The inputs and outputs of a version."""
    return await _metadata(call, model, version)


@router.get(f"{_MODEL}/ready")
async def model_ready(call: ThisCall, model: Name) -> dict[str, Any]:
    """The champion is loaded."""
    await call.services.serving.find(model, None)
    return {"name": model, "ready": True}


@router.get(f"{_VERSION}/ready")
async def version_ready(call: ThisCall, model: Name, version: Reference) -> dict[str, Any]:
    """A version is loaded."""
    await call.services.serving.find(model, version)
    return {"name": model, "ready": True}


@router.post(f"{_MODEL}/infer", **_INFER)
async def model_infer(call: ThisCall, model: Name) -> Response:
    """Predict with the champion, from a tensor for each feature or from one matrix."""
    return await _infer(call, model, None)


@router.post(f"{_VERSION}/infer", **_INFER)
async def version_infer(call: ThisCall, model: Name, version: Reference) -> Response:
    """Predict with a version, from a tensor for each feature or from one matrix."""
    return await _infer(call, model, version)


async def _metadata(call: Call, model: str, reference: str | None) -> dict[str, Any]:
    version, _ = await call.services.serving.find(model, reference)
    history = call.services.store.cached_history(model)
    events = history.versions() if history else []
    return inference.metadata_of(version, [event["version"] for event in events])


async def _infer(call: Call, model: str, reference: str | None) -> Response:
    body, end = await _receive(call)
    text, binary, is_small = body[:end], memoryview(body)[end:], len(body) <= SMALL_BODY
    parse = inference.read_inference
    request = parse(text) if is_small else await asyncio.to_thread(parse, text)
    given = {n: v for n, v in (request.parameters or {}).items() if n in _OPTIONS}
    if isinstance(given.get("times"), str):  # Some clients take only scalars as parameters.
        with suppress(ValueError):
            given["times"] = orjson.loads(given["times"])
    options = validate({"model": model, "version": reference, **given}, ScoreOptions)

    def render(batches: Iterator[Routed], _: ScoreOptions) -> Response:
        (routed,) = batches
        answered, tensors = inference.answer_to(request, routed)
        headers = heading_headers(routed.version.heading, routed.notices)
        if not tensors:
            return json_reply(answered, headers=headers)
        head = orjson.dumps(answered)
        return Reply(b"".join([head, *tensors]), _BINARY, 200, headers | {_SPLIT: str(len(head))})

    begin = partial(inference.scoring_of, request, binary)
    return await score(call, options, body, is_small, begin, render)


async def _receive(call: Call) -> tuple[bytes, int]:
    """Return the body, and where its JSON ends. Triton's client names no Content-Type."""
    split = call.header(_SPLIT.lower().encode())
    if split and not (split.isascii() and split.isdigit() and len(split) < 20):
        raise Problem("invalid_body", f"{_SPLIT} should be the length of the JSON, in bytes.")
    await receive_body(call, (received := io.BytesIO()).write, is_binary=bool(split))
    body = received.getvalue()
    if (end := int(split or len(body))) > limits().max_json_bytes:
        raise too_large("max_json_bytes")
    return body, end
