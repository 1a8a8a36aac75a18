"""The service that a team would write for itself, and the floor under any Python server."""

import os
from operator import attrgetter

import numpy as np
import onnxruntime
from fastapi import FastAPI
from pydantic import BaseModel, create_model
from starlette.types import ASGIApp, Receive, Scope, Send

NAMES = [f"x{index:02}" for index in range(20)]

Row = create_model("Row", **dict.fromkeys(NAMES, float))


class Question(BaseModel):
    rows: list[Row]


class Answer(BaseModel):
    predictions: list[int]
    probabilities: list[list[float]]


def onnx_app() -> FastAPI:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    app, session = FastAPI(), onnxruntime.InferenceSession(os.environ["TREE"], options)
    cells_of = attrgetter(*NAMES)

    @app.post("/predict")
    async def predict(question: Question) -> Answer:
        matrix = np.array(list(map(cells_of, question.rows)), np.float32)
        labels, probabilities = session.run(None, {"X": matrix})
        return Answer(predictions=labels.tolist(), probabilities=probabilities.tolist())

    return app


def constant_app() -> ASGIApp:
    headers = [(b"content-type", b"application/json"), (b"content-length", b"2")]

    async def app(_: Scope, receive: Receive, send: Send) -> None:
        while (await receive()).get("more_body"):
            pass
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": b"{}"})

    return app
