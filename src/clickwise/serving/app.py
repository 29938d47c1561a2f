"""The HTTP service."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Any

import numpy as np
from fastapi import FastAPI, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic_core import to_json
from starlette.types import Receive, Scope, Send

from clickwise.data.encoder import Chunk
from clickwise.pipeline.engine import REQUEST_ROWS
from clickwise.pipeline.notices import scoring_notices
from clickwise.serving.access import PAGES, admit
from clickwise.serving.batching import Batcher
from clickwise.serving.metrics import Metrics
from clickwise.serving.openapi import describe
from clickwise.serving.requests import Question, Reader, Refusal
from clickwise.serving.served import Watcher

_QUESTIONS = {"/predict": Reader.predict, "/rank": Reader.rank}
_SMALL_BODY = 1 << 16


class Service(FastAPI):
    """Small requests are scored on the event loop. Large ones take turns on one other thread."""

    def __init__(self, watcher: Watcher, token: str | None = None) -> None:
        super().__init__(title="clickwise", redoc_url=None, redirect_slashes=False, lifespan=self._running)
        self.watcher, self.token = watcher, None if token is None else token.encode()
        self.metrics, self.batcher, self.worker = Metrics(watcher), Batcher(), ThreadPoolExecutor(1)
        self.add_api_route("/health", self._health)
        self.add_api_route("/metrics", self._metrics)
        for path in _QUESTIONS:
            self.add_route(path, self._score, methods=["POST"])

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            try:
                admit(scope["path"], dict(scope["headers"]), self.token)
            except Refusal as refusal:
                path = scope["path"]
                self.metrics.requests.labels(path if path in _QUESTIONS else "other", refusal.status).inc()
                challenge = {"WWW-Authenticate": 'Basic realm="clickwise"' if path in PAGES else "Bearer"}
                await _json(refusal.body, refusal.status, challenge)(scope, receive, send)
                return
            if scope["method"] == "POST" and scope["path"] in _QUESTIONS:
                # Past the framework's layers of middleware, which take as long as encoding a row.
                response = await self._score(Request(scope, receive))
                await response(scope, receive, send)
                return
        await super().__call__(scope, receive, send)

    def openapi(self) -> dict[str, Any]:
        return describe(self.watcher.current.model.encoder, self.watcher.limits, token=self.token is not None)

    @asynccontextmanager
    async def _running(self, app: FastAPI) -> AsyncIterator[None]:
        with self.watcher.watching():
            yield

    async def _health(self) -> Response:
        return _json({"status": "ok", "model": self.watcher.current.version, "stale": self.watcher.stale})

    async def _metrics(self) -> Response:
        return Response(self.metrics.text(), media_type=CONTENT_TYPE_LATEST)

    async def _score(self, request: Request) -> Response:
        started, path = time.perf_counter(), request.scope["path"]
        try:
            body = await _read_body(request, self.watcher.limits.body_bytes)
            response = await self._answer(_QUESTIONS[path], body)
        except Refusal as refusal:
            response = _json(refusal.body, refusal.status)
        self.metrics.observe(path, response.status_code, time.perf_counter() - started)
        return response

    async def _answer(self, read: Callable[[Reader, bytes], Question], body: bytes) -> Response:
        served = self.watcher.current
        question = read(served.reader, body) if len(body) <= _SMALL_BODY else None
        if question is not None and len(question.records) <= REQUEST_ROWS:
            chunk = served.encode(question)
            answer = _worded(question, chunk, await self.batcher.score(served.model, chunk.rows))
        else:

            def work() -> tuple[Chunk, dict[str, Any]]:
                asked = question or read(served.reader, body)
                chunk = served.encode(asked)
                return chunk, _worded(asked, chunk, served.model.score(chunk.rows))

            chunk, answer = await asyncio.get_running_loop().run_in_executor(self.worker, work)
        served.count(chunk)
        return _json(answer, headers={"X-Model-Version": served.version})


async def _read_body(request: Request, limit: int) -> bytes:
    headers = dict(request.scope["headers"])
    # A web page can post other types to any address without the server's consent.
    if headers.get(b"content-type", b"").partition(b";")[0].strip().lower() != b"application/json":
        raise Refusal(415, "Send the body with the header 'Content-Type: application/json'.")
    declared, parts, size = headers.get(b"content-length", b"0"), [], 0
    while size <= limit and not (declared.isdigit() and float(declared) > limit):
        message = await request.receive()
        parts.append(message.get("body", b""))
        size += len(parts[-1])
        if size <= limit and not message.get("more_body"):
            return b"".join(parts)
    raise Refusal(413, f"The body is over the limit of {limit:,} bytes. Send fewer rows at a time.")


def _worded(question: Question, chunk: Chunk, scores: np.ndarray) -> dict[str, Any]:
    answer: dict[str, Any]
    if question.candidates is None:
        answer = {"ctr": scores.tolist()}
    else:
        order = np.argsort(-scores, kind="stable")[: min(question.top or len(scores), len(scores))]
        pairs = zip(order.tolist(), scores[order].tolist(), strict=True)
        answer = {"ranking": [{"index": index, "ctr": ctr} for index, ctr in pairs]}
    if chunk.stray:
        answer["notices"] = [notice.text for notice in scoring_notices({}, chunk.stray, len(scores))]
    return answer


def _json(content: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(to_json(content), status, headers, "application/json")
